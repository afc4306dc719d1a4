"""Reading the list of questions that `ask --questions` names."""

import csv
import re
from pathlib import Path

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import WORKBOOKS, file_kind, read_text
from vqa_tf.data import tables
from vqa_tf.data.answer_table import unescape_formula
from vqa_tf.text.tokenizer import question_problem

_HEADING = re.compile(r"\W*questions?\W*", re.IGNORECASE)
_LONE_HEADING = re.compile(r'^ *"?questions?"? *\r?$', re.IGNORECASE | re.MULTILINE)
_HEADING_CELL = re.compile(r"(^|[,;\t|])\W*questions?\W*?([,;\t|]|$)", re.IGNORECASE | re.MULTILINE)
_NOT_A_QUESTION = re.compile(r"#.*|sep=.|[\s,;]*")  # a comment, Excel's hint or an empty row
_LIST_MARK = re.compile(r"^(\d+[.)]|[-*\N{BULLET}])\s+")
_TITLE_LINES = 3


def read_question_list(path: Path) -> list[str]:
    """Return the distinct questions of a text file with one on each line, a JSON list, or a table's column."""
    entries = _entries(path)
    for location, question in entries:
        if problem := question_problem(question):
            raise UserError(f"{path} {location}: {problem}.")
    if not entries:
        raise UserError(f"{path} holds no questions; write one on each line.")
    return list(dict.fromkeys(question for _, question in entries))


def _entries(path: Path) -> list[tuple[str, str]]:
    """Return each question with its location in the file."""
    kind = file_kind(path)
    if kind == ".json" and isinstance(content := tables.json_content(path), list | dict):
        items = content.get("questions") if isinstance(content, dict) else content
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return [(f"item {number}", item.strip()) for number, item in enumerate(items, start=1)]
    if kind not in (*WORKBOOKS, ".csv", ".tsv", ".json", ".jsonl", ".ndjson"):
        return _lines(read_text(path))
    columns = tables.Columns(("question",), lambda name: "question" if _HEADING.fullmatch(name) else name)
    if kind in (".csv", ".tsv"):
        text = read_text(path)
        if _LONE_HEADING.search(text):  # each line is one cell, whichever separator the program would have used
            return [(location, next(csv.reader([line], delimiter="\0"))[0].strip()) for location, line in _lines(text)]
        if not _HEADING_CELL.search(text):
            return [(location, _only_cell(path, location, line)) for location, line in _lines(text)]
    try:
        records = list(tables.read_records(path, columns))
    except tables.MissingColumnError:
        raise UserError(f"{path} has no 'question' column; write that heading above the questions.") from None
    for record in records:
        if record.problem:
            raise UserError(f"{path} {record.location}: {record.problem}.")
    cells = ((record.location, tables.cell_text(record.values.get("question"))) for record in records)
    return [(location, unescape_formula(cell)) for location, cell in cells if cell]


def _lines(text: str) -> list[tuple[str, str]]:
    """Return the lines, without comments, list marks, or a title or heading at the top."""
    numbered = ((f"line {number}", line.strip()) for number, line in enumerate(text.splitlines(), start=1))
    lines = [(location, _LIST_MARK.sub("", line)) for location, line in numbered if not _NOT_A_QUESTION.fullmatch(line)]
    for index, (_, line) in enumerate(lines[:_TITLE_LINES]):
        if "?" in line:
            break
        is_heading = bool(_HEADING.fullmatch(line))
        if is_heading or (index == 0 and line.endswith(":") and len(lines) > 1):
            for _, title in lines[: index if is_heading else 1]:
                log(f"taking {title!r} for a title, and not asking it")
            return lines[index + 1 :]
    return lines


def _only_cell(path: Path, location: str, line: str) -> str:
    """Return the one cell of a table's row. Without a heading, a second cell could be the question too."""
    cells = next(csv.reader([line], delimiter=max("\t;,", key=line.count), skipinitialspace=True))
    if len(filled := [cell for cell in cells if cell.strip()]) != 1:
        raise UserError(f"{path} {location} has several cells; write 'question' above the questions, or save a .txt.")
    return filled[0].strip()
