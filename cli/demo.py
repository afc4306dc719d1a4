"""`demo`: the whole path from a CSV file to answers and verified exports, on pictures of shapes."""

from pathlib import Path

import vqa_tf
from vqa_tf.data_prep.easy_vqa_data import write_easy_vqa
from vqa_tf.evaluation.summary_text import summary_text
from vqa_tf.files import write_text
from vqa_tf.progress import say
from vqa_tf.settings.fitting import RUNS
from vqa_tf.settings.toml_files import SETTINGS_FILE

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
    say(f'\nNext: cd {folder} && vqa-tf ask test/1.png "What color is the shape?"')
