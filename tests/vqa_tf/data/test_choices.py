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


def test_a_choices_own_text_wins():
    assert answers(quiz("B", choices=["B", "A"])) == ["B"]
    assert answers(quiz(1, 2, choices=["2", "1", "many"])) == ["1", "2"]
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


@pytest.mark.parametrize(
    ("lines", "first", "expected"),
    [
        (["two|three|four,3", "two|three|four,2"], 1, ["four", "three"]),
        (["red|blue,red", "1 dog|2 dogs|none,0"], 0, ["red", "1 dog"]),
        (["red|blue,red", "red|blue,0", "a dog|no dogs,0"], 0, ["red", "red", "a dog"]),
        (["yes|no,1", "yes|no,0"], 0, ["no", "yes"]),
    ],
)
def test_a_number_that_may_be_the_answer_itself_is_asked_about(lines, first, expected):
    path = write("q.csv", "image,question,choices,answer" + "".join(f"\na.jpg,How?,{line}" for line in lines))
    with pytest.raises(UserError, match=r"may be the answer itself .* --first-index"):
        load(path)
    assert answers(path, first_index=first) == expected


def test_a_column_of_indices_is_named_as_such_if_some_are_choices_too():
    start = "image,question,choices,answer\na.jpg,Colour?,red|blue,0\na.jpg,How many?,"
    assert answers("q.csv", start + "one|two|three,1") == ["red", "two"]
    with pytest.raises(UserError, match=r"row 3: .* --column answer_index=answer"):
        load("q.csv", start + "1|2|3,1")
    assert answers("q.csv", column="answer_index=answer") == ["red", "2"]
    assert answers(quiz(0, 1, choices=["1", "2", "3"]), column="answer_index=answer") == ["1", "2"]


def test_a_letter_is_the_one_that_the_choices_carry():
    assert answers(quiz("A", "B", choices=["A. C", "B. A", "C. B"])) == ["A. C", "B. A"]
    assert answers(quiz("A", "x", choices=["B. x", "A. y"])) == ["A. y", "B. x"]


def test_a_column_of_indices_wins_over_a_label():
    assert answers(quiz(0, key="answer_idx", label="easy")) == ["cat"]
    assert answers("q.csv", "image,question,label,answer_idx\na.jpg,Who?,cat,0") == ["cat"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("L,a,b", "53,80,-67.5"),
        ("answer,options", "red,[draft] v2"),
        ("options", "[draft] v2"),
        ("options", '"{""crop"":true,""flip"":false}"'),
        ("answer,options", "1,sunroof"),
        ("answer,A,B", "red,red,red"),
    ],
)
def test_columns_that_are_not_choices_are_ignored(header, cells):
    file = load("q.csv", f"image,question,{header}\na.jpg,What?,{cells}")
    assert not file.problems and file.examples[0].choices == ()


@pytest.mark.parametrize(
    ("header", "cells", "names"),
    [("options", '"sunroof,heated seats"', "options"), ("a,b", "sunroof,heated seats", "a,b")],
)
def test_columns_that_may_be_choices_are_asked_about(header, cells, names):
    for answer in ("", "2"):
        with pytest.raises(UserError, match=f"--column choices={names} if it does, or --column choices=none"):
            load("q.csv", f"image,question,answer,{header}\na.jpg,How many doors?,{answer},{cells}")
    assert answers("q.csv", column="choices=none") == ["2"]
    assert answers("q.csv", column=f"choices={names}") == ["heated seats"]


def test_columns_that_are_plainly_choices_need_no_flag():
    item = {"image": "a.jpg", "question": "Who?", "options": PETS}
    assert answers("q.json", [item | {"answer": 0}]) == ["cat"]
    assert load("q.json", [item]).examples[0].choices == tuple(PETS)
    assert load("q.csv", "image,question,A,B,C\na.jpg,Who?,cat,dog,fish").examples[0].choices == tuple(PETS)
    file = load("q.csv", "image,question,answer,options\n" + "a.jpg,Who?,B,cat|dog\n" * 2 + "a.jpg,Who?,B,[cat")
    assert [row.answers for row in file.examples] == [("dog",)] * 2 and "row 4: its 'choices'" in file.problems[0]
