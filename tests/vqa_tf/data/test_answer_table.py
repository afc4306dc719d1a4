import json
from pathlib import Path

import pytest

from tests import toy
from vqa_tf.data.answer_table import COLUMNS, FORMATS, parse_alternatives, write_table
from vqa_tf.data.reading import read_questions
from vqa_tf.settings.data import DataSettings
from vqa_tf.text.answers import answer_key

ROW = dict(zip(COLUMNS, ("photos/_x0041_.png", "Colour?", "red", 0.5, "blip", False, []), strict=True))


def read_row(row):
    Path("q.jsonl").write_text(json.dumps(row))
    return read_questions(Path("q.jsonl"))


@pytest.mark.parametrize(
    ("cell", "model"), [("Yes", None), (1.0, None), ("WAHR", None), ("nein", "blip"), ("0,0", "blip"), (None, "blip")]
)
def test_checked_cells_as_spreadsheets_write_them(cell, model):
    assert read_row(ROW | {"checked": cell}).examples[0].model == model


def test_an_unclear_checked_cell_is_a_bad_row():
    assert "'checked' is 'todo'" in read_row(ROW | {"checked": "todo"}).problems[0]


@pytest.mark.parametrize(
    "listed", [{"answers": ["red", "red", "pink"]}, {"answer1": "red", "answer2": "red", "answer3": "pink"}]
)
def test_a_correction_replaces_listed_answers_and_a_confirmation_keeps_them(listed):
    assert read_row(ROW | listed | {"answer": "blue", "checked": True}).examples[0].answers == ("blue",)
    assert read_row(ROW | listed | {"checked": True}).examples[0].answers == ("red", "red", "pink")


def test_a_correction_replaces_numbered_answers_that_all_differ():
    row = ROW | {"answer1": "red", "answer2": "pink", "answer": "blue", "checked": True}
    assert read_row(row).examples[0].answers == ("blue",)


@pytest.mark.parametrize("ending", FORMATS)
def test_a_table_reads_back_under_the_settings_of_the_users_own_files(ending):
    Path("photos").mkdir()
    toy.picture("red", "top").save(ROW["image"])
    write_table(table := Path(f"answers{ending}"), [ROW])
    settings = DataSettings(images=Path("photos"), column=("answer=label", "image=file"))
    (example,) = read_questions(table, settings, need_answers=True).examples
    assert (example.image, example.answers) == (Path(ROW["image"]), ("red",))


def test_cells_as_pandas_writes_them():
    assert parse_alternatives("[{'answer': 'green', 'score': 0.04}]") == [("green", 0.04)]
    assert parse_alternatives("[]") == [] and answer_key("2,0") == answer_key("2.0") == "2"
