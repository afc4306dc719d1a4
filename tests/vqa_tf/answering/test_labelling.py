import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from filelock import FileLock
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import vqa_tf
from tests import toy
from tests.tiny_english import TinyEnglish
from vqa_tf.answering.answerer import Answerer, Candidate, Ranking
from vqa_tf.core.errors import UserError
from vqa_tf.data.answer_table import COLUMNS, FORMATS, parse_alternatives
from vqa_tf.data.images import open_photo
from vqa_tf.data.reading import read_questions
from vqa_tf.evaluation.summary_text import summary_text

COLOUR, SIDE = QUESTIONS = ["What colour is the band?", "Where is the band?"]
KILLED_AT = """
import os, sys, vqa_tf
from tests.vqa_tf.answering.test_labelling import QUESTIONS, Looker
class Killed(Looker):
    def answer(self, queries, top, *, explain=False):
        if len(self.asked) >= 4:
            os.kill(os.getpid(), 9)
        return super().answer(queries, top)
vqa_tf.ask("photos", QUESTIONS, Killed(), out="answers.csv")
"""


class Looker(Answerer):
    """Reads the toy pictures without any training, and notes what it was asked."""

    name, photos_per_batch = "looker", 2

    def __init__(self, stop_after=None, score=0.75, text=None):
        self.asked, self.stop_after, self.score, self.text = [], stop_after, score, text

    def answer(self, queries, top, *, explain=False):
        if self.stop_after is not None and len(self.asked) >= self.stop_after:
            raise KeyboardInterrupt
        rankings = []
        for query in queries:
            pixels = np.asarray(open_photo(query.photo), int)
            side = int(pixels[-1, 0].sum() < pixels[0, 0].sum())
            answer = list(toy.COLOURS)[pixels[-side, 0].argmax()] if "colour" in query.question else toy.SIDES[side]
            runners_up = [Candidate("grey", 0.125)] if self.score else []
            rankings.append(Ranking([Candidate(self.text or answer, self.score), *runners_up]))
        self.asked += [(query.photo, query.question) for query in queries]
        return rankings


@pytest.fixture
def photos(data):
    return Path(shutil.copytree(data / "test", "photos"))


def rows_of(path):
    return [(row.image.name, row.question, *row.answers) for row in read_questions(Path(path)).examples]


@pytest.mark.parametrize("ending", FORMATS)
def test_a_folder_becomes_a_table_that_reads_as_data_from_anywhere(ending, photos, data, monkeypatch, capsys):
    (photos / "notes.txt").write_text("no photo")
    (photos / "._test0.png").write_text("a Mac's litter")
    (photos / "cut.png").write_bytes((photos / "test0.png").read_bytes()[:200])
    replies = vqa_tf.ask(photos, QUESTIONS, Looker(), out=f"tables/answers{ending}")
    messages = capsys.readouterr().err
    assert "notes.txt" in messages and "cut.png is cut off" in messages and "left out 1 of the 13 photos" in messages
    assert [reply.image for reply in replies[:3]] == ["photos/test0.png", "photos/test0.png", "photos/test1.png"]
    monkeypatch.chdir("tables")
    assert [file.name for file in Path().iterdir()] == [f"answers{ending}"]
    assert rows_of(f"answers{ending}") == rows_of(data / "test.csv")
    assert vqa_tf.check(f"answers{ending}").problems == []
    assert {row.model for row in read_questions(Path(f"answers{ending}")).examples} == {"looker"}


def test_the_table_has_the_documented_columns(photos):
    vqa_tf.ask(photos / "test0.png", COLOUR, Looker(), out="a.csv")
    vqa_tf.ask(photos / "test0.png", COLOUR, Looker(score=None), out="a.jsonl")
    header, row = csv.reader(Path("a.csv").read_text("utf-8-sig").splitlines())
    assert (header, row) == (list(COLUMNS), ["photos/test0.png", COLOUR, "red", "0.75", "looker", "", "grey (0.12)"])
    assert list(json.loads(Path("a.jsonl").read_text()).values())[2:] == ["red", None, "looker", False, []]
    assert parse_alternatives("a | b (0,50) | c (x) (0.10)") == [("a", None), ("b", 0.5), ("c (x)", 0.1)]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.text("a1=+-@',;\" \né", min_size=1).map(str.strip).filter(bool), st.sampled_from(FORMATS))
def test_any_answer_stays_text_and_reads_back(photos, text, ending):
    out = Path(f"answers{ending}")
    vqa_tf.ask(photos / "test0.png", f"{text} why", Looker(text=text), out=out, overwrite=True)
    assert rows_of(out) == [("test0.png", f"{text} why", text)]
    if ending == ".xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(out).active[2][:3]} == {"s"}
    elif ending == ".csv":
        cells = list(csv.reader(io.StringIO(out.read_text("utf-8-sig"), newline="")))[1]
        assert not cells[1].startswith(tuple("=+-@"))


def test_a_job_that_is_killed_twice_asks_nothing_twice_and_gives_the_same_table(photos):
    vqa_tf.ask("photos", QUESTIONS, Looker(), out="unbroken.csv")
    for _ in range(2):
        killed = subprocess.run([sys.executable, "-c", KILLED_AT], env={"PYTHONPATH": Path(__file__).parents[3]})
        assert killed.returncode == -9 and not Path("answers.csv").exists()
        with Path(".answers.csv.progress").open("a") as journal:
            journal.write('["half a line')
    vqa_tf.ask("photos", QUESTIONS, model := Looker(), out="answers.csv")
    assert len(model.asked) == 24 - 8 and Path("answers.csv").read_bytes() == Path("unbroken.csv").read_bytes()
    assert sorted(file.name for file in Path().iterdir()) == ["answers.csv", "photos", "unbroken.csv"]


def test_a_resumed_job_asks_again_about_a_changed_photo_and_for_another_model(photos):
    def resume(model):
        with pytest.raises(KeyboardInterrupt):
            vqa_tf.ask(photos, COLOUR, Looker(stop_after=4), out="a.csv", overwrite=True)
        toy.picture("blue", "top", len(list(Path().iterdir()))).save(photos / "test0.png")
        vqa_tf.ask(photos, COLOUR, model, out="a.csv", overwrite=True)
        return len(model.asked), rows_of("a.csv")[0][2]

    assert resume(Looker()) == (12 - 4 + 1, "blue")
    other = Looker()
    other.name = "other"
    assert resume(other) == (12, "blue")


@pytest.mark.parametrize("out", ["results.xlsx", "results.json"])
def test_predict_resumes_and_its_results_can_be_scored(out, data):
    with pytest.raises(KeyboardInterrupt):
        vqa_tf.predict(data / "test.csv", Looker(stop_after=8), out=out)
    results = vqa_tf.predict(data / "test.csv", model := Looker(), out=out)
    assert len(model.asked) == 24 - 8 and results == vqa_tf.predict(data / "test.csv", Looker())
    assert vqa_tf.evaluate(data / "test.csv", results=out)["overall"] == 100


def test_predict_leaves_out_a_damaged_photo_but_refuses_a_missing_one(photos, capsys):
    (photos / "test1.png").write_text("rubbish")
    rows = [(f"photos/test{index}.png", COLOUR, "red|-blue") for index in (0, 1, 2, 99)]
    with pytest.raises(UserError, match=r"row 5: photos/test99\.png does not exist"):
        vqa_tf.predict(toy.write_csv(Path("q.csv"), rows, ("image", "question", "choices")), Looker(), out="a.csv")
    vqa_tf.predict(toy.write_csv(Path("q.csv"), rows[:3], ("image", "question", "choices")), Looker(), out="a.csv")
    assert "test1.png is not a picture" in capsys.readouterr().err
    assert [(row.id, row.choices) for row in read_questions(Path("a.csv")).examples] == [
        (0, ("red", "-blue")),
        (2, ("red", "-blue")),
    ]


def test_a_users_table_is_refused_before_anything_is_asked(photos):
    Path("mine.csv").write_text("corrections")
    model = Looker()
    for out, cause in (("mine.csv", "already exists"), ("a.json", r"must end in \.csv")):
        with pytest.raises(UserError, match=cause):
            vqa_tf.ask(photos, COLOUR, model, out=out)
    with FileLock(".a.csv.progress.lock"), pytest.raises(UserError, match="Another run is writing"):
        vqa_tf.ask(photos, COLOUR, model, out="a.csv")
    assert (model.asked, Path("mine.csv").read_text()) == ([], "corrections")


def test_an_unsure_answer_is_only_a_runner_up_and_is_not_trained_on(photos, capsys):
    vqa_tf.ask(photos, COLOUR, Looker(), out="a.jsonl", min_score=0.9)
    first, *rest = map(json.loads, Path("a.jsonl").read_text().splitlines())
    assert (first["answer"], first["alternatives"][0]["answer"]) == ("", "red")
    Path("a.jsonl").write_text("\n".join(map(json.dumps, [first | {"answer": "red", "checked": True}, *rest])))
    file = read_questions(Path("a.jsonl"), need_answers=True)
    assert (len(file.examples), file.problems) == (1, []) and "leaving out 11 rows" in capsys.readouterr().err
    with pytest.raises(UserError, match="gives no scores"):
        vqa_tf.ask(photos, COLOUR, Looker(score=None), min_score=0.5)


def test_photos_may_be_in_memory(photos, capsys):
    image, exif = toy.picture("green", "bottom"), Image.Exif()
    exif[0x0112] = 3
    image.rotate(180).save("turned.jpg", exif=exif)
    image.save("plain.png")
    pixels = np.asarray(image)
    with Path("plain.png").open("rb") as file:
        kinds = [image, Image.open("turned.jpg"), pixels, pixels / 255, pixels.astype(float), file, file.read()]
        replies = vqa_tf.ask([*kinds, b"rubbish", "plain.png"], QUESTIONS, Looker())
        assert [vqa_tf.ask(photo, SIDE, Looker())[0].answer for photo in kinds] == ["bottom"] * len(kinds)
    assert [reply.answer for reply in replies] == ["green", "bottom"] * 8
    assert [reply.image for reply in replies[::2]] == [*range(7), "plain.png"]
    assert "Position 7: The photo is not a picture" in capsys.readouterr().err
    assert len(vqa_tf.ask(np.stack([pixels] * 3), SIDE, Looker())) == 3


@pytest.mark.parametrize(
    ("photo", "cause"),
    [
        ("https://example.com/cat.jpg?key=secret", r"download https://example\.com/cat\.jpg and"),
        (["photos", "photos/gone.png"], r"photos/gone\.png does not exist"),
        ("empty", "no photos there"),
        ([b"rubbish"], "None of the photos"),
        (np.zeros((3, 40, 48)), "RGB or RGBA last"),
        (np.full((40, 48, 3), -1.0), "undo any normalisation"),
        (io.StringIO("text"), "mode 'rb'"),
        (None, "must be a path"),
    ],
)
def test_what_is_no_photo_gets_its_cause(photo, cause, photos):
    Path("empty").mkdir()
    with pytest.raises(UserError, match=cause):
        vqa_tf.ask(photo, COLOUR, model := Looker())
    assert model.asked == []


def test_a_linked_folder_is_followed_once(photos):
    Path("all").mkdir()
    for name, target in (("one", photos), ("loop", Path("all"))):
        Path("all", name).symlink_to(target.resolve())
    assert len(vqa_tf.ask(["all", "all/one/test0.png"], COLOUR, Looker())) == 12


def test_evaluating_on_unchecked_rows_says_that_it_is_agreement_even_after_a_split(photos):
    vqa_tf.ask(photos, QUESTIONS, Looker(), out="a.csv")
    assert "No person has checked these rows, so on them this measures agreement with looker, not" in summary_text(
        vqa_tf.evaluate("a.csv", Looker(score=None))
    )
    Path("a.csv").write_bytes(Path("a.csv").read_bytes().replace(b"red,0.75,looker,", b"blue,,looker,Yes"))
    summary = vqa_tf.evaluate("a.csv", Looker())
    assert summary["model_labelled"] == {"looker": 20} and "20 of these rows" in summary_text(summary)
    assert [summary["parts"][name]["score"] for name in ("a person's rows", "model-labelled rows")] == [0, 100]
    vqa_tf.split("a.csv", "split", random=True, english=TinyEnglish())
    examples = [row for file in Path("split").glob("*.jsonl") for row in read_questions(file).examples]
    assert sorted(bool(row.model) for row in examples) == [False] * 4 + [True] * 20


def test_a_model_column_of_the_users_own_marks_nothing():
    toy.write_csv(Path("cars.csv"), [("a.jpg", "Dented?", "'-no", "Corolla")], ("image", "question", "answer", "model"))
    (example,) = read_questions(Path("cars.csv")).examples
    assert (example.model, example.answers) == (None, ("'-no",))


def test_a_photo_is_found_again_from_the_table_or_refused_first(photos, monkeypatch):
    shutil.copytree("photos", " spaced")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    vqa_tf.ask("~/ spaced", COLOUR, Looker(), out="answers.csv")
    assert vqa_tf.check("answers.csv").problems == []
    toy.picture("red", "top").save("photos/back\\slash.png")
    with pytest.raises(UserError, match="rename it"):
        vqa_tf.ask("photos", COLOUR, Looker(stop_after=0), out="other.csv")


def test_evaluate_scores_a_persons_row_and_not_the_label_that_it_overrules():
    toy.picture("red", "top").save("a.png")
    rows = [("a.png", COLOUR, "green", "blip", ""), ("a.png", COLOUR, "red", "", "")]
    toy.write_csv(Path("q.csv"), rows, ("image", "question", "answer", "model", "checked"))
    summary = vqa_tf.evaluate("q.csv", Looker())
    assert (summary["questions"], summary["overall"]) == (1, 100)
