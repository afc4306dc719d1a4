"""The ready model with its real backbone, as the README's first command uses it."""

import json
import subprocess
import sys

import easy_vqa
import pytest

import vqa_tf

COLOUR, SHAPE = "What color is the shape?", "What shape is this?"
RED_TRIANGLE, BLUE_TRIANGLE = (easy_vqa.get_test_image_paths()[index] for index in (0, 2))


def test_the_command_gives_the_known_answers():
    command = [sys.executable, "-m", "vqa_tf.cli", "ask", BLUE_TRIANGLE, COLOUR, SHAPE, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    replies = json.loads(result.stdout)
    assert "using the ready model" in result.stderr and [reply["answer"] for reply in replies] == ["blue", "triangle"]
    # The backbone is rounded to int8 on each machine, which moves the scores a little.
    assert [reply["score"] for reply in replies] == pytest.approx([0.72, 0.66], abs=0.15)


def test_it_ranks_choices_that_it_was_never_given():
    (reply,) = vqa_tf.ask(RED_TRIANGLE, SHAPE, "ready", choice=["a round blue disc", "a red triangle"])
    assert reply.answer == "a red triangle"


def test_it_says_that_an_absent_thing_is_not_there():
    assert vqa_tf.ask(RED_TRIANGLE, "Is there a dog?", "ready")[0].answer == "no"
