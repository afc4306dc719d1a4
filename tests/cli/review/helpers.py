"""A small table of answers, and two ways to review it: directly, and over HTTP."""

import contextlib
import time
from pathlib import Path

import httpx
from PIL import Image

from vqa_tf.cli.review.decisions import Review
from vqa_tf.cli.review.serving import running
from vqa_tf.cli.review.table_file import ChangedMeanwhile, TableFile
from vqa_tf.data.answer_table import write_table
from vqa_tf.settings.data import DataSettings

COLOUR, COUNT = "What colour is it?", "How many are there?"
FORMATS = ("csv", "xlsx", "jsonl")


def row(image, question=COLOUR, answer="red", score=0.5, others=(("blue", 0.25), ("green", 0.12)), checked=False):
    alternatives = [{"answer": answer, "score": score} for answer, score in others]
    cells = {"image": image, "question": question, "answer": answer, "score": score, "model": "blip"}
    return cells | {"checked": checked, "alternatives": alternatives}


def table(kind="csv", rows=None):
    """Writes a.png, b.png, c.png and a table, by default with one row about each."""
    for name, colour in zip("abc", ("red", "green", "blue"), strict=True):
        Image.new("RGB", (40, 30), colour).save(f"{name}.png")
    path = Path(f"answers.{kind}")
    write_table(path, rows or [row(f"{name}.png") for name in "abc"])
    return path


def opened(path, **settings):
    """A review with no thread, which reads and writes the file only when told to."""
    return Review(TableFile(Path(path), DataSettings.of(settings)))


def decide(review, id, **choice):
    return review.decide(id, shown(review, id)["revision"], **choice)


def undo(review, id):
    return review.undo(id, shown(review, id)["revision"])


def shown(review, id):
    return next(row for row in review.contents()["rows"] if row["id"] == id)


def saved(path):
    """What the file itself says, with no journal."""
    try:
        rows = TableFile(Path(path), DataSettings()).read().rows
    except ChangedMeanwhile:  # the server saved during the read
        return saved(path)
    return [(row.identity.image, row.state.answer, row.state.score, row.state.checked) for row in rows]


def notices(review):
    return " ".join(review.status()["notices"])


@contextlib.contextmanager
def client_at(address):
    with httpx.Client(base_url=address, trust_env=False, verify=False, timeout=30) as client:
        client.headers["Review-Token"] = client.get("/status").json()["token"]
        yield client


@contextlib.contextmanager
def client_of(path, **options):
    with running(path, port=0, **options) as address, client_at(address) as client:
        yield client


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
