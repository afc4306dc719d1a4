"""The `demo` command, which goes from a CSV file to answers and verified exports on pictures of shapes."""

import csv
import io
import shutil
from pathlib import Path

import easy_vqa

import vqa_tf
from vqa_tf.core.console import log
from vqa_tf.core.outputs import atomic, write_text
from vqa_tf.evaluation.summary_text import summary_text
from vqa_tf.settings.toml_files import SETTINGS_FILE
from vqa_tf.settings.training import RUNS

_FEATURES = "mobilenet"
_SETTINGS = f"""\
# Settings for vqa-tf commands run in this folder. Flags override them.
features = "{_FEATURES}"

[train]
data = "train.csv"

[evaluate]
data = "test.csv"

[pretrain-ae]
corpus = ["corpus.txt"]
"""
_QUESTIONS = ("What shape is in the image?", "What color is the shape?", "Is there a red shape?")


def run_demo(folder: Path) -> None:
    """Write the easy-VQA data to `folder`, then train, evaluate, ask and export there."""
    write_easy_vqa(folder)
    if not (folder / SETTINGS_FILE).exists():  # the user may have changed it
        write_text(folder / SETTINGS_FILE, _SETTINGS)
    trained = vqa_tf.train(folder / "train.csv", features=_FEATURES, out=folder / RUNS / "demo")
    model = vqa_tf.load_model(trained)
    print(summary_text(vqa_tf.evaluate(folder / "test.csv", model), question_types=0))
    picture = folder / "test" / "0.png"
    print(f"\n{picture}", *vqa_tf.ask(picture, _QUESTIONS, model, top=2), sep="\n")
    for kind in ("savedmodel", "tflite"):
        print(f"\n{vqa_tf.export(trained, format=kind, out=folder / kind, data=folder / 'test.csv')}")
    log(f'\nNext: cd {folder} && vqa-tf ask test/1.png "What color is the shape?"')


def write_easy_vqa(folder: Path) -> None:
    """Write train.csv, test.csv, their pictures, and corpus.txt with the training questions as text."""
    splits = {
        "train": (easy_vqa.get_train_questions(), easy_vqa.get_train_image_paths()),
        "test": (easy_vqa.get_test_questions(), easy_vqa.get_test_image_paths()),
    }
    for split, (columns, pictures) in splits.items():
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(("image", "question", "answer"))
        for question, answer, picture in zip(*columns, strict=True):
            writer.writerow((f"{split}/{Path(pictures[picture]).name}", question, answer))
        write_text(folder / f"{split}.csv", table.getvalue())
        if not (folder / split).exists():
            with atomic(folder / split) as scratch:
                shutil.copytree(Path(pictures[0]).parent, scratch)
    write_text(folder / "corpus.txt", "\n".join(splits["train"][0][0][:10_000]) + "\n")
