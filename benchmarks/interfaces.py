"""Seconds for each job through each interface that users call, on a small and a large input. These have no peer."""

import base64
import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import requests

import vqa_tf
from benchmarks.inputs import Inputs, write_photos, write_questions
from benchmarks.race import ROUNDS
from vqa_tf.answering.exports import MODEL_NAME
from vqa_tf.cli.server.serving import running

QUESTION = "What color is the table?"


def command(*arguments: object) -> None:
    subprocess.run([Path(sys.executable).with_name("vqa-tf"), *map(str, arguments)], check=True, capture_output=True)


def timed(name: str, job: Callable, *cases: object, rounds: int = ROUNDS) -> None:
    """Prints the median and range for each case."""
    cells = []
    for case in cases:
        seconds = []
        for _ in range(rounds):
            started = time.perf_counter()
            job(case)
            seconds.append(time.perf_counter() - started)
        cells.append(f"{statistics.median(seconds):8.3f} ({min(seconds):.3f} to {max(seconds):.3f})")
    print(f"  {name:36}" + "".join(f"{cell:30}" for cell in cells), flush=True)


def interfaces(inputs: Inputs) -> None:
    """Architecture 1 on MobileNet. Files: 30 and 3,000 questions, three to a photo. Photos: 0.3 and 12 megapixels."""
    folder = inputs.scratch / "interfaces"
    images, examples = write_photos(folder, 1000), inputs.examples(6000)
    files = [write_questions(folder / f"{n}.jsonl", examples[:n], images[: n // 3]) for n in (30, 3000)]
    unseen = [write_questions(folder / f"unseen-{n}.jsonl", examples[-n:], images[: n // 3]) for n in (30, 3000)]
    photos = images[0], write_photos(folder / "large", 1, (4000, 3000))[0]
    vqa_tf.store_features(write_questions(folder / "first.jsonl", examples[:1], [photos[1]]), features="mobilenet")
    models = {name: folder / name for name in ("folder", "savedmodel", "tflite")}

    timed("command: --help", command, "--help", rounds=9)
    timed("command: check", functools.partial(command, "check"), *files)
    timed("command: features", lambda file: command("features", file, "--features", "mobilenet"), *files, rounds=1)
    timed(
        "command: train",
        lambda file: command("train", file, "--features", "mobilenet", "--out", folder / file.stem),
        *files,
        rounds=1,
    )
    (folder / files[1].stem).rename(models["folder"])
    timed("command: evaluate", lambda file: command("evaluate", file, "--model", models["folder"]), *unseen)
    for kind in ("savedmodel", "tflite"):
        timed(
            f"command: export {kind}",
            functools.partial(command, "export", "--format", kind, "--out", models[kind]),
            models["folder"],
            rounds=1,
        )
    for kind, path in models.items():
        _answering(kind, path, photos, unseen)
    vqa_tf.ask(photos[0], QUESTION, "ready")  # converts it
    timed("command: ask, ready model", lambda photo: command("ask", photo, QUESTION, "--model", "ready"), *photos)


def _answering(kind: str, path: Path, photos: tuple[Path, Path], files: list[Path]) -> None:
    model = vqa_tf.load_model(path)
    vqa_tf.ask(photos[0], QUESTION, model)  # converts a folder
    timed(f"command: ask, {kind}", lambda photo: command("ask", photo, QUESTION, "--model", path), *photos)
    timed(f"Python: ask, {kind}", lambda photo: vqa_tf.ask(photo, QUESTION, model), *photos, rounds=9)
    timed(f"Python: predict, {kind}", lambda file: vqa_tf.predict(file, model), *files)
    with running(path, port=0) as address, requests.Session() as session:
        session.trust_env = False

        def post(photo: Path) -> None:
            row = {"image_bytes": {"b64": base64.b64encode(photo.read_bytes()).decode()}, "question": QUESTION}
            url = f"{address.rstrip('/')}/v1/models/{MODEL_NAME}:predict"
            session.post(url, json={"instances": [row]}).raise_for_status()

        timed(f"HTTP: predict, {kind}", post, *photos, rounds=9)
