import json
from pathlib import Path

import pytest

from tests.cli.review.helpers import FORMATS, decide, opened, row, saved, shown, table, undo
from vqa_tf.core.errors import UserError
from vqa_tf.data.answer_table import COLUMNS, write_table
from vqa_tf.data.reading import read_questions
from vqa_tf.settings.data import DataSettings


def own_table(kind, *rows):
    rows = [{"image": f"{number}.png", "question": "What colour?"} | cells for number, cells in enumerate(rows)]
    write_table(path := Path(f"t.{kind}"), rows, list(rows[0]))
    return path


def read(path):
    file = read_questions(path)
    assert not file.problems
    return [(example.answers, example.model) for example in file.examples]


@pytest.mark.parametrize("kind", FORMATS)
def test_the_rows_that_split_writes_show_their_answer_and_take_a_correction(kind):
    review = opened(path := own_table(kind, *[{"answers": ["blue"], "model": "blip", "checked": False}] * 3))
    assert shown(review, 0)["answer"] == "blue"
    assert decide(review, 0, typed="purple")["answer"] == "purple" and decide(review, 1)["answer"] == "blue"
    review.save()
    assert read(path) == [(("purple",), None), (("blue",), None), (("blue",), "blip")]
    assert undo(review, 0)["answer"] == "blue"
    review.save()
    assert read(path)[0] == (("blue",), "blip")


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "cells",
    [
        {"answers": ["pink", "red", "red"]},
        {"answers": "pink|red|red"},
        {"answer": "pink", "answers": ["pink", "red", "red"]},
        {"answer1": "pink", "answer2": "red", "answer3": "red"},
        {"answer": "pink", "answer1": "pink", "answer2": "red", "answer3": "red"},
    ],
)
def test_several_answers_stay_unless_they_are_corrected(kind, cells):
    review = opened(path := own_table(kind, cells, cells, cells))
    before = read(path)
    assert sorted(before[0][0]) == ["pink", "red", "red"] and shown(review, 0)["answer"] == "red"
    decide(review, 0)
    decide(review, 1, typed="blue")
    review.save()
    assert read(path) == [before[0], (("blue",), None), before[2]]
    rows = opened(path).contents()["rows"]
    assert [(each["answer"], each["checked"]) for each in rows] == [("red", True), ("blue", True), ("red", False)]


def test_accepting_is_refused_where_it_would_drop_an_answer():
    others = {"answer2": "red", "answer3": "red"}
    review = opened(path := own_table("csv", {"answer": "pink"} | others, {"answer": "red"} | others))
    with pytest.raises(UserError, match="number the 'answer' column"):
        decide(review, 0)
    assert not review.needs_saving
    decide(review, 1)
    review.save()
    assert read(path) == [(("pink", "red", "red"), None), (("red", "red", "red"), None)]


def test_a_list_that_cannot_be_read_shows_no_answer():
    assert shown(opened(own_table("csv", {"answers": "[red"})), 0)["answer"] == ""


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"model": "Golf"}, "'model' column"),
        ({"score": 0.5}, "'score' column"),
        ({"model": "Golf", "score": 87}, "'score' column holds '87' in row"),
        ({"model": "Golf", "score": "good"}, "'score' column holds 'good' in row"),
    ],
)
def test_a_table_with_its_own_model_or_score_column_is_refused(kind, cells, reason):
    with pytest.raises(UserError, match=f"{reason}.*; rename that column.$"):
        opened(own_table(kind, {"answer": "red"} | cells))


def test_a_number_out_of_range_among_scores_is_refused_but_a_note_is_not():
    with pytest.raises(UserError, match="holds '3' in row 3"):
        opened(table(rows=[row("a.png", score=1), row("b.png", score=3)]))
    assert shown(opened(table(rows=[row("a.png"), row("b.png", score="unsure")])), 0)["score"] == 0.5
    assert shown(opened(table(rows=[row("a.png", score="nan")])), 0)["score"] is None


def test_a_table_is_not_refused_for_what_a_review_added():
    review = opened(path := own_table("jsonl", {"alternatives": [{"answer": "blue", "score": 0.25}]}))
    decide(review, 0, pick=0)
    review.save()
    assert saved(path) == [("0.png", "blue", 0.25, True)]


@pytest.mark.parametrize("name", ["checked", "score", "model", "alternatives"])
def test_column_takes_only_the_names_that_the_readers_take(name):
    path, column = table(), [f"{name}=ok"]
    with pytest.raises(UserError) as reader:
        read_questions(path, DataSettings.of({"column": column}))
    with pytest.raises(UserError) as reviewer:
        opened(path, column=column)
    assert str(reviewer.value) == str(reader.value)


def test_column_cannot_take_a_heading_that_a_review_adds():
    with pytest.raises(UserError, match="needs the heading 'model'"):
        opened(own_table("csv", {"model": "Golf"}), column=["answer=model"])


def test_an_unclear_checked_cell_is_unchecked_until_it_is_decided():
    (path := Path("t.jsonl")).write_text(text := json.dumps(row("a.png", checked="todo")))
    review = opened(path)
    assert not shown(review, 0)["checked"]
    decide(review, 0)
    review.save()
    assert read(path) == [(("red",), None)]
    undo(review, 0)
    review.save()
    assert path.read_text() == text


@pytest.mark.parametrize("kind", FORMATS)
def test_a_table_from_ask_needs_no_renaming_under_the_users_column_setting(kind):
    cells = ("a.png", "Why?", "red", 0.5, "blip", False, [])
    write_table(path := Path(f"t.{kind}"), [dict(zip(COLUMNS, cells, strict=True))])
    review = opened(path, column=["answer=label"])
    assert shown(review, 0)["answer"] == "red"
    decide(review, 0, typed="blue")
    review.save()
    assert read(path) == [(("blue",), None)]


@pytest.mark.parametrize("kind", FORMATS)
def test_columns_under_their_usual_names_are_reviewed_in_place(kind):
    rows = [{"file_name": f"{number}.png", "query": "What colour?", "answer": "red"} for number in range(2)]
    write_table(path := Path(f"t.{kind}"), rows, list(rows[0]))
    review = opened(path)
    decide(review, 1, typed="blue")
    review.save()
    examples = read_questions(path).examples
    assert [(row.image.name, *row.answers) for row in examples] == [("0.png", "red"), ("1.png", "blue")]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("cells", "cure"),
    [
        ({"q1": "Why?", "q2": "Who?", "answer1": "so", "answer2": "me"}, "vqa-tf split"),
        ({"question": "Who?", "answer": "me", "id": 1, "annotation_id": 1, "lead_time": 2}, "vqa-tf split"),
        ({"question": "Who?", "answer": "B", "choices": ["cat", "dog"]}, "letter or index"),
        ({"question": "Who?", "label": "cat"}, "--column answer=label"),
    ],
)
def test_tables_that_a_decision_would_spoil_are_refused(kind, cells, cure):
    write_table(path := Path(f"t.{kind}"), [{"image": "a.png"} | cells] * 2, ["image", *cells])
    with pytest.raises(UserError, match=cure):
        opened(path)


def test_conversations_are_to_be_split_first():
    turns = [{"from": "human", "value": "<image>Who?"}, {"from": "gpt", "value": "me"}]
    (path := Path("t.jsonl")).write_text(json.dumps({"image": "a.png", "conversations": turns}))
    with pytest.raises(UserError, match="vqa-tf split"):
        opened(path)
