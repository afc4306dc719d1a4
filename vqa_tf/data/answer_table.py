"""The table of answers that `ask` and `predict` write, `review` edits and `train` reads."""

import ast
import contextlib
import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vqa_tf.core.errors import UserError
from vqa_tf.text.answers import answer_key

COLUMNS = ("image", "question", "answer", "score", "model", "checked", "alternatives")
FORMATS = (".csv", ".xlsx", ".jsonl")
MAX_EXCEL_ROWS = 1_048_575
CHECKED = "yes"

Alternative = tuple[str, float | None]  # a runner-up and its score

# A spreadsheet runs a cell that starts like a formula, and in some countries starts a cell at each semicolon.
_FORMULA = r"(?!-?\d+(?:\.\d+)?\Z)(?=['\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])"
_CELL_START = r"(?:^|(?<=[;,\t\r\n]))"
_TO_ESCAPE, _ESCAPED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")
_ALTERNATIVE = re.compile(r"\s*(.+?)(?: \((\d(?:[.,]\d+)?)\))?(?: \| |\s*\Z)", re.DOTALL)
_YES = frozenset("yes y x ok done checked true 1 ja wahr waar oui vrai si sí sim vero verdadero ✓ ✔".split())  # noqa: SIM905
_NO = frozenset("no n - none nan false 0 nein falsch nee onwaar non faux falso".split())  # noqa: SIM905
_WORKBOOK_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # a workbook reads _x0041_ as A
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def escape_formula(text: str) -> str:
    """Return a CSV cell's text with an apostrophe wherever a spreadsheet would start a formula."""
    return _TO_ESCAPE.sub("'", text)


def unescape_formula(text: str) -> str:
    """Undo `escape_formula`."""
    return _ESCAPED.sub("", text) if "'" in text else text


def is_answer_table(row: Mapping[str, Any]) -> bool:
    """Return True if a row has this table's columns. Alone, a `model` column may be the user's own, about cars."""
    return "model" in row and ("checked" in row or "alternatives" in row or "score" in row)


def is_own_header(headings: Sequence[str]) -> bool:
    """Return True for the header of a table that `ask` or `predict` wrote, to which no column was added."""
    return tuple(headings[: len(COLUMNS)]) == COLUMNS and set(headings[len(COLUMNS) :]) <= {"id", "choices"}


def is_checked(cell: Any) -> bool:
    """Return True if a `checked` cell says that a person confirmed the row. Raise ValueError if it is unclear."""
    word = answer_key(str(cell))
    if word and word not in _YES and word not in _NO:
        raise ValueError(f"its 'checked' is {str(cell)[:40]!r}; write yes, or leave it empty")
    return word in _YES


def format_alternatives(alternatives: Iterable[Alternative]) -> str:
    """Return runners-up as a spreadsheet shows them: `blue (0.12) | green (0.05)`."""
    return " | ".join(answer if score is None else f"{answer} ({score:.2f})" for answer, score in alternatives)


def parse_alternatives(cell: Any) -> list[Alternative]:
    """Read an `alternatives` cell: a spreadsheet's text, or a JSON list of objects with an answer and a score."""
    if isinstance(cell, str) and cell.startswith(("[{", "[]")):  # pandas writes a list into a cell in this way
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            cell = ast.literal_eval(cell)
    if isinstance(cell, list):
        entries = (entry for entry in cell if isinstance(entry, dict) and "answer" in entry)
        return [(str(entry["answer"]), parse_score(entry.get("score"))) for entry in entries]
    return [(answer, parse_score(score)) for answer, score in _ALTERNATIVE.findall(str(cell or "").strip())]


def parse_score(cell: Any) -> float | None:
    """Read a `score` cell, with a decimal point or comma. Anything but a number from 0 to 1 is None."""
    try:
        score = float(str(cell).replace(",", "."))
    except ValueError:
        return None
    return score if 0 <= score <= 1 else None


def check_table_path(path: Path, rows: int = 0) -> None:
    """Refuse a name that picks no format, or more rows than that format holds."""
    if path.suffix.lower() not in FORMATS:
        raise UserError(f"--out {path} must end in .csv, .xlsx or .jsonl, which picks its format.")
    if path.suffix.lower() == ".xlsx" and rows > MAX_EXCEL_ROWS:
        raise UserError(f"A workbook holds {MAX_EXCEL_ROWS:,} rows, not {rows:,}; end --out in .csv or .jsonl.")


def write_table(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = COLUMNS) -> None:
    """Write `rows` to `path`, one at a time, in the format that its ending picks.

    A row has its values as JSON Lines holds them: `checked` is a bool, `alternatives` a list of objects, and
    `choices` a list of texts.
    """
    kind = path.suffix.lower()
    if kind == ".xlsx":
        return _write_workbook(path, rows, columns)
    # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
    with path.open("w", encoding="utf-8-sig" if kind == ".csv" else "utf-8", errors="replace", newline="") as file:
        if kind == ".csv":
            _write_csv(file, rows, columns)
        else:
            file.writelines(
                json.dumps({name: row[name] for name in columns}, ensure_ascii=False) + "\n" for row in rows
            )
    return None


def _cell(name: str, value: Any) -> Any:
    """Return a value as a spreadsheet's text, number or None."""
    if name == "checked":
        return CHECKED if value else None
    if name == "alternatives":
        return format_alternatives(parse_alternatives(value)) or None
    if isinstance(value, list | tuple):
        return json.dumps(value, ensure_ascii=False) if value else None
    return value


def _write_csv(file: io.TextIOBase, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    for row in rows:
        cells = (_cell(name, row[name]) for name in columns)
        writer.writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in cells)


def _write_workbook(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    import openpyxl  # slow to import

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("answers")
    sheet.freeze_panes = "A2"
    for letter, width in zip("ABCEG", (32, 40, 18, 14, 50), strict=True):
        sheet.column_dimensions[letter].width = width

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = _WORKBOOK_ESCAPE.sub("_x005F_", _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", value))
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # or text that starts with = would be a formula
        return cell

    sheet.append(list(columns))
    for row in rows:
        sheet.append([as_cell(_cell(name, row[name])) for name in columns])
    workbook.save(path)
