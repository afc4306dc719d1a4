import json
from pathlib import Path

import openpyxl
import pytest

from vqa_tf.core.errors import UserError
from vqa_tf.data.question_list import read_question_list

FIRST, SECOND = QUESTIONS = ["Is it red, or blue?", "¿Qué es esto?"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", f"{FIRST}\n{SECOND}"),
        ("windows.txt", f"\ufeff{FIRST} \r\n\r\n{SECOND}\r\n{FIRST}\r\n"),
        ("wide.txt", f"{FIRST}\n{SECOND}".encode("utf-16")),
        ("titled.md", f"# ours\nFor the shop:\n1. {FIRST}\n- {SECOND}"),
        ("heading.txt", f"Our list\nQuestions\n{FIRST}\n{SECOND}"),
        ("bare.csv", f'"{FIRST}"\n{SECOND},\n,\n'),
        ("excel.csv", f"sep=;\nOur list;\nNote;QUESTION\nx;{FIRST}\n;\ny;{SECOND}\n"),
        ("column.csv", f'questions\n"{FIRST}"\n{SECOND}\n'),
        ("unquoted.csv", f"question\r\n{FIRST}\r\n{SECOND}\r\n"),
        ("list.json", json.dumps(QUESTIONS)),
        ("rows.jsonl", "\n".join(json.dumps({"Question": question}) for question in QUESTIONS)),
    ],
)
def test_lists_of_questions_as_people_save_them(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert read_question_list(Path(name)) == QUESTIONS


def test_a_workbook_needs_its_heading():
    book = openpyxl.Workbook()
    for question in QUESTIONS:
        book.active.append([question])
    book.save("q.xlsx")
    with pytest.raises(UserError, match="write that heading"):
        read_question_list(Path("q.xlsx"))
    book.active.insert_rows(1)
    book.active["A1"] = "Question"
    book.save("q.xlsx")
    assert read_question_list(Path("q.xlsx")) == QUESTIONS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("q.txt", "\n# none", "holds no questions"), ("q.txt", "Why?\n???", "line 2"), ("q.csv", FIRST, "several cells")],
)
def test_an_unclear_list_gets_its_cause(name, content, cause):
    Path(name).write_text(content)
    with pytest.raises(UserError, match=cause):
        read_question_list(Path(name))


def test_only_a_first_line_can_be_a_title_and_it_is_named(capsys):
    Path("q.txt").write_text("Describe the photo\nThe crate's colour is:\nIs it full?")
    assert len(read_question_list(Path("q.txt"))) == 3
    Path("q.txt").write_text("For the shop:\nIs it full?")
    assert read_question_list(Path("q.txt")) == ["Is it full?"] and "For the shop" in capsys.readouterr().err
