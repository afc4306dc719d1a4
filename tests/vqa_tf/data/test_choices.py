from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.vqa_tf.data.helpers import load, rows, write
from vqa_tf.core.errors import UserError
from vqa_tf.data.writing import examples_as_json_lines

PETS = ["cat", "dog", "fish"]


def quiz(*answers, choices=PETS, key="answer", **more):
    return write("q.json", [{"image": "a.jpg", "question": "Who?", "choices": choices, key: a} | more for a in answers])


def answers(path, content=None, **options):
    return [row[3] for row in rows(path, content, **options)]


@pytest.mark.parametrize("answer", ["B", "b", "(B)", "B.", "B) dog", "b: Dog"])
def test_a_letter_means_its_choice(answer):
    assert answers(quiz(answer)) == ["dog"]


def test_a_choices_own_text_wins(capsys):
    assert answers(quiz("B", choices=["B", "A"])) == ["B"]
    assert answers(quiz(1, 0, choices=["2", "1", "many"])) == ["1", "2"]
    assert "could also be an index" in capsys.readouterr().err
    assert answers(quiz(1, 0, choices=["1", "0"], key="answer_index")) == ["0", "1"]


def test_the_first_index_is_worked_out_or_asked_for():
    assert answers(quiz(0, 1)) == ["cat", "dog"]
    assert answers(quiz(3, "1.0")) == ["fish", "cat"]
    for unclear in ((1, 2), (0, 3)):
        with pytest.raises(UserError, match=r"item 1: .* give --first-index 0 or --first-index 1"):
            load(quiz(*unclear))
    assert answers(quiz(1, 2), first_index=0) == ["dog", "fish"]
    assert answers(quiz(1, 2), first_index=1) == ["cat", "dog"]
    assert len(load(quiz(1, "bird"), ignore_answers=True).examples) == 2


@pytest.mark.parametrize(
    ("answer", "choices"), [("bird", PETS), ("D", PETS), ("A. dog", PETS), (7, PETS), (-1, PETS), (0, ["2", "4"])]
)
def test_an_answer_outside_the_choices_is_a_bad_row(answer, choices):
    file = load(quiz(choices[0], answer, choices=choices))
    assert len(file.examples) == 1
    assert file.problems[0].startswith(f"q.json item 2: its answer '{answer}' is not among its choices")


@pytest.mark.parametrize(
    "header", ["choice1,choice2,choice3", "A,B,C", "option_a,option_b,option_c", "option1,option2,option3"]
)
def test_a_blank_choice_keeps_its_letter(header):
    (row,) = load("q.csv", f"image,question,answer,{header}\na.jpg,Who?,C,cat,,fish").examples
    assert (row.answers, row.choices) == (("fish",), ("cat", "fish"))


def test_choices_may_carry_their_letters():
    assert answers(quiz("B", choices={"B": "dog", "A": "cat"})) == ["dog"]
    assert answers(quiz("B", "cat", choices=["A. cat", "B. dog"])) == ["B. dog", "A. cat"]


def test_annotators_and_reviewers_may_answer_outside_the_choices():
    assert rows(quiz(["2", "cat", "kitten"], key="answers"))[0][3:] == ("2", "cat", "kitten")
    corrected = load(quiz("2", model="blip", checked=True)).examples
    assert corrected[0].answers == ("2",)
    assert answers("split.jsonl", examples_as_json_lines(corrected, Path())) == ["2"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.permutations(PETS), st.lists(st.integers(0, 2), min_size=1, max_size=4), st.integers(0, 1))
def test_an_index_is_read_rightly_or_asked_about(choices, picks, first):
    path, expected = quiz(*(pick + first for pick in picks), choices=choices), [choices[pick] for pick in picks]
    assert answers(path, first_index=first) == expected
    if 2 * first in picks:
        assert answers(path) == expected
    else:
        with pytest.raises(UserError, match="--first-index"):
            load(path)
