"""BLIP's real weights, as shipped, against what transformers 5.27 gives in float for one question at a time."""

import subprocess
import sys

import pytest
from PIL import Image, ImageDraw

import vqa_tf

KNOWN = {  # the answer, and the product of its tokens' probabilities, each divided by 0.9 for label smoothing
    "What color is the circle?": ("red", 0.99),
    "What color is the square?": ("blue", 0.94),
    "What shape is the red object?": ("circle", 0.80),
    "Is there a dog?": ("no", 0.94),
    "What colors are the shapes?": ("red and blue", 0.41),
}


@pytest.fixture(scope="module")
def model(private_cache):
    return vqa_tf.load_model("blip")


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    picture, path = Image.new("RGB", (480, 360), "white"), tmp_path_factory.mktemp("blip") / "shapes.png"
    pen = ImageDraw.Draw(picture)
    pen.ellipse((40, 100, 200, 260), fill="red")
    pen.rectangle((280, 100, 440, 260), fill="blue")
    picture.save(path)
    return path


def test_answers_match_the_original_whatever_else_is_asked(model, photo):
    replies = vqa_tf.ask(photo, list(KNOWN), model)
    assert [reply.answer for reply in replies] == [answer for answer, _ in KNOWN.values()]
    assert [reply.score for reply in replies] == pytest.approx([score for _, score in KNOWN.values()], abs=0.06)
    alone = [vqa_tf.ask(photo, question, model)[0] for question in KNOWN]
    assert [(each.answer, each.score) for each in alone] == [
        (reply.answer, pytest.approx(reply.score, abs=0.03)) for reply in replies
    ]


def test_choices_are_ranked(model, photo):
    [reply] = vqa_tf.ask(photo, "What color is the square?", model, choice=["pale green", "dark blue", "yellow"])
    assert reply.answer == "dark blue"
    assert sum(candidate.score for candidate in reply.top) == pytest.approx(1)


def test_later_uses_need_neither_tensorflow_nor_pytorch(model, photo):
    vqa_tf.ask(photo, "Why?", model)  # converts it
    script = (
        "import sys, vqa_tf;"
        "print(vqa_tf.ask(sys.argv[1], 'What color is the circle?', 'blip')[0].answer);"
        "print(sorted({'keras', 'tensorflow', 'torch'} & sys.modules.keys()))"
    )
    result = subprocess.run([sys.executable, "-c", script, photo], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("red\n[]\n", "")
