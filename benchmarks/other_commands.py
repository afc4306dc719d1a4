"""Seconds for the commands that prepare data or build on a model, on a small and a large input. Each runs once."""

import functools
from pathlib import Path

import vqa_tf
from benchmarks.inputs import Inputs, write_photos, write_questions, write_zipf_text
from benchmarks.interfaces import QUESTION, command, timed
from vqa_tf.core.errors import UserError
from vqa_tf.text.english import nltk_english

once = functools.partial(timed, rounds=1)
_NOUNS = ("table", "dog", "kite", "pizza")


def other_commands(inputs: Inputs) -> None:
    folder = inputs.scratch / "others"
    images = write_photos(folder, 200)
    _on_text(inputs, folder, images)
    _on_models(inputs, folder, images)


def _on_text(inputs: Inputs, folder: Path, images: list[Path]) -> None:
    """600 and 60,000 questions; 1,000 and 100,000 sentences."""
    examples = inputs.examples(60_000)
    files = [
        write_questions(folder / f"{n}.jsonl", examples[:n], [folder / f"absent-{i}.jpg" for i in range(n // 3)])
        for n in (600, 60_000)
    ]
    corpora = [write_zipf_text(folder / f"{n}.txt", 20_000, n) for n in (1000, 100_000)]
    for number, noun in enumerate(_NOUNS):
        (folder / "classes" / noun).mkdir(parents=True)
        (folder / "classes" / noun / "0.jpg").write_bytes(images[number].read_bytes())
    for corpus in corpora:
        corpus.write_text(corpus.read_text() + "".join(f"we all saw a {noun} there\n" for noun in _NOUNS))

    once("command: split --random", lambda file: command("split", file, "--random", "--out", f"{file}-random"), *files)
    once("command: vocab", lambda file: command("vocab", file, "--out", f"{file}.txt"), *files)
    once(
        "command: pretrain-ae, 100 steps",
        lambda corpus: command("pretrain-ae", "--corpus", corpus, "--steps", 100, "--out", f"{corpus}-ae"),
        *corpora,
    )
    try:
        nltk_english()
    except UserError:
        print("  split by nouns and pair need NLTK's data under NLTK_DATA")
        return
    once("command: split", lambda file: command("split", file, "--min-count", 2, "--out", f"{file}-novel"), *files)
    once(
        "command: pair",
        lambda text: command("pair", "--classes", folder / "classes", "--corpus", text, "--out", f"{text}.jsonl"),
        *corpora,
    )


def _on_models(inputs: Inputs, folder: Path, images: list[Path]) -> None:
    """10 and 200 photos with three questions each, on MobileNet; 1 and 200 new words."""
    examples, mobilenet = inputs.examples(1200), {"features": "mobilenet"}
    training = write_questions(folder / "train.jsonl", examples[600:], images)
    files = [write_questions(folder / f"val-{n}.jsonl", examples[: 3 * n], images[:n]) for n in (10, 200)]
    vqa_tf.store_features(training, **mobilenet, grid=True)
    models = [vqa_tf.train(training, **mobilenet, steps=20, seed=seed, runs=folder) for seed in (0, 1)]
    vqa_tf.export(models[0], format="tflite", out=folder / "bundle")
    labels = [folder / f"labels-{n}.csv" for n in (10, 200)]
    words = [folder / f"words-{n}.txt" for n in (1, 200)]
    for file, count in zip(labels, (10, 200), strict=True):
        file.write_text("image,labels\n" + "".join(f"{row}.jpg,{_NOUNS[row % 4]}\n" for row in range(count)))
    for file, count in zip(words, (1, 200), strict=True):
        file.write_text("".join(f"thing{count}x{row}\n" for row in range(count)))

    once(
        "command: train-attributes",
        lambda file: command("train-attributes", file, "--features", "mobilenet", "--out", f"{file}-out"),
        *labels,
    )
    once("command: fuse", lambda file: command("fuse", *models, "--val", file, "--out", f"{file}-fused"), *files)
    once("command: verify, tflite", functools.partial(command, "verify", folder / "bundle"), *files)
    once(
        "command: evaluate --report",
        lambda file: command("evaluate", file, "--model", models[0], "--report", f"{file}.html"),
        *files,
    )
    once("command: teach ready", lambda file: command("teach", "ready", file, "--out", f"{file}-taught"), *words)
    vqa_tf.ask(images[0], QUESTION, "ready")  # converts it
    once(
        "command: ask --explain, ready model",
        lambda photo: command("ask", photo, QUESTION, "--model", "ready", "--explain", f"{photo}.png"),
        images[0],
        *write_photos(folder / "large", 1, (4000, 3000)),
    )
