"""Reading records from spreadsheets, CSV and JSON files, in the many layouts that people save them in."""

import csv
import datetime
import functools
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import WORKBOOKS, file_kind, not_json, read_text
from vqa_tf.data.answer_table import is_own_header
from vqa_tf.data.parquet import parquet_items
from vqa_tf.data.photo_search import PHOTO_SUFFIXES
from vqa_tf.data.workbooks import TITLE_ROWS, read_sheet

_QUESTION = re.compile(r"\w\s*\?\s*$|^\s*(what|which|where|who|how|is|are)\s\w", re.IGNORECASE)
JSON_KINDS = (".json", ".jsonl", ".ndjson")
_SEPARATORS = ",\t;|"

NumberedRows = Iterator[tuple[int, list[str]]]


class MissingColumnError(UserError):
    """A table has no heading for a column that is required."""


@dataclass(slots=True)
class Record:
    """One row of a file: its values by column name, and what is wrong with it, if anything."""

    location: str
    """Where the row is, numbered as a spreadsheet or editor shows it, such as "row 12"."""
    values: dict[str, Any]
    problem: str | None = None


@dataclass(frozen=True)
class Columns:
    """The columns that a reader needs, and how to recognise them among a file's headings."""

    required: tuple[str, ...]
    rename: Callable[[str], str]
    """Maps a heading in the file to its standard column name."""
    is_read: Callable[[str], bool] = bool
    standard_keys: frozenset[str] = frozenset()
    """A JSON object with no other keys needs no renaming."""

    def names(self, headings: Sequence[str]) -> list[str]:
        """Return the column name of each heading. A table that vqa-tf wrote has its names already."""
        return list(headings if self.standard_keys and is_own_header(headings) else map(self.rename, headings))

    def are_in(self, row: Sequence[Any]) -> bool:
        """Return True if `row` is a header that has every required column."""
        return not self.missing(set(self.names([cell_text(cell) for cell in row])))

    def are_standard_in(self, row: Sequence[Any]) -> bool:
        """Return True if `row` has every required column under its own name, so that nothing stands in for one."""
        return set(self.required) <= set(self.names([cell_text(cell) for cell in row]))

    def roles(self, names: Sequence[str]) -> list[str]:
        """Return the names, with `id` and `image` in place of the columns that stand in for those."""
        return list(names)

    def header_index(self, rows: Sequence[Sequence[Any]]) -> int | None:
        """Return the index of the header among a table's first rows, or None if none has the required columns.

        A row of group headings may fit too, so a later row wins if no data lies between them. Standard names win first.
        """
        found, above = None, list[str]()
        for index, row in enumerate(rows[:TITLE_ROWS]):
            cells = [cell_text(cell) for cell in row]
            if found is not None and any(map(_is_photo_name, cells)):
                break
            if not self.are_in(cells):
                continue
            roles = self.roles(self.names(cells))
            # If one heading is enough, a label such as "photo" fits too, but it lies under another column's heading.
            pairs = zip(above, roles, strict=False)
            if len(self.required) == 1 and any(new in self.required and old not in ("", new) for old, new in pairs):
                continue
            found, above = index, roles
            if self.are_standard_in(cells):
                break
        return found

    def missing(self, names: Collection[str]) -> list[str]:
        """Return the required columns that a table with these column names lacks."""
        return [name for name in self.required if name not in names]

    def check_header(self, path: Path, headings: Sequence[str]) -> None:
        """Raise `UserError` if two headings name the same column, and that column is read."""
        for name, count in Counter(self.names(headings)).items():
            if self.is_read(name) and count > 1:
                raise UserError(f"{path} has more than one {name!r} column; rename or remove one.")


class Dialect(NamedTuple):
    """How a CSV-like file divides its cells."""

    separator: str
    quoted: bool


def cell_text(cell: Any) -> str:
    """Return a cell's text as a spreadsheet shows it: 2 rather than 2.0, and TRUE rather than True."""
    match cell:
        case str():
            return cell.strip()
        case None:
            return ""
        case bool():
            return str(cell).upper()
        case float():
            return f"{cell:.15g}" if cell == cell else ""
        case datetime.time(second=0):
            return f"{cell.hour}:{cell.minute:02}"
    return str(cell)


def json_records(
    items: Iterable[tuple[str, Any]], columns: Columns, check: Callable[[Sequence[str]], None] | None = None
) -> Iterator[Record]:
    """Yield a record for each (location, JSON value) pair, with its keys renamed to column names.

    `check` is called once for each set of keys in which two get the same name.
    """
    checked = set()

    @functools.lru_cache(maxsize=256)
    def names_of(keys: tuple[str, ...]) -> list[str]:
        names = columns.names(keys)
        if check and len(set(names)) < len(names):
            repeated = tuple(key for key, name in zip(keys, names, strict=True) if names.count(name) > 1)
            if repeated not in checked:
                checked.add(repeated)
                check(keys)
        return names

    for location, item in items:
        if isinstance(item, dict):
            is_standard = item.keys() <= columns.standard_keys
            yield Record(
                location, item if is_standard else dict(zip(names_of(tuple(item)), item.values(), strict=True))
            )
        else:
            yield Record(location, {}, "it is not a JSON object; write it as {...} on one line")


def read_records(path: Path, columns: Columns, sheet: str | None = None) -> Iterator[Record]:
    """Return the records of a workbook, a JSON, JSON Lines or Parquet file, or a delimited text file."""
    kind = file_kind(path)
    if kind in WORKBOOKS:
        _, rows = read_sheet(path, columns, sheet)
        return _table_records(path, ([cell_text(cell) for cell in row] for row in rows), columns)
    if kind in JSON_KINDS:
        return json_records(json_items(path, json_content(path)), columns)
    if kind == ".parquet":
        return json_records(parquet_items(path), columns)
    return _table_records(path, _delimited_rows(path, columns), columns)


def json_items(path: Path, content: Any) -> Iterator[tuple[str, Any]]:
    """Return (location, item) pairs from the result of `json_content`.

    The content may be JSON Lines, a list, or an object that holds exactly one list of objects.
    """
    if isinstance(content, Iterator):
        return content
    if isinstance(content, dict):
        lists = [value for value in content.values() if isinstance(value, list) and value]
        lists = [value for value in lists if isinstance(value[0], dict)]
        content = lists[0] if len(lists) == 1 else None
    if not isinstance(content, list):
        raise UserError(f"{path} must hold one list of objects, one for each row.")
    return ((f"item {number}", item) for number, item in enumerate(content, start=1))


def json_content(path: Path) -> Any:
    """Return a file's JSON value or, for JSON Lines, an iterator of (location, value) pairs.

    Both layouts are accepted whatever the file's suffix.
    """
    text = read_text(path)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        if file_kind(path) == ".json" and not str(error).startswith("Extra data"):
            raise not_json(path, error) from None
        return _json_lines(text)
    return [content] if isinstance(content, dict) and file_kind(path) != ".json" else content


def _json_lines(text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(_lines(text), start=1):
        if line.strip():
            try:
                yield f"line {number}", json.loads(line)
            except ValueError, RecursionError:
                yield f"line {number}", None


def _lines(text: str) -> io.TextIOWrapper:
    """Return a stream of the lines, with their endings unchanged. A StringIO would take four bytes a character."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")


def _delimited_rows(path: Path, columns: Columns) -> Iterator[list[str]]:
    text = read_text(path)
    rows = parse_delimited(path, _lines(text), find_dialect(text, columns))
    return ([cell.strip() for cell in row] for _, row in rows)


def find_dialect(text: str, columns: Columns) -> Dialect:
    """Return the dialect of a CSV-like file. Its separator is the one that reveals the required headings."""
    top = [line[:10_000] for line in itertools.islice(_lines(text), TITLE_ROWS)]
    matching = (
        separator
        for line in top
        for separator in _SEPARATORS
        if columns.are_in(re.split(f"[{separator}]", line.replace('"', "")))
    )
    separator = next(matching, max(_SEPARATORS, key="".join(top[:1]).count))
    # Tab-separated files are often written with no quoting, so a quote may be just a character.
    quoted = separator != "\t" or not re.search(r'(?m)(^|\t)"([^"\t]|"")*"[^"\t\r\n]', text)
    return Dialect(separator, quoted)


def parse_delimited(path: Path, lines: Iterable[str], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's cells, after the number of the line on which the row ends."""
    quoting: Any = csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=dialect.separator, quoting=quoting, skipinitialspace=True, strict=True)
    count = end = width = 0
    try:
        for row in reader:
            count, start, end = count + 1, end + 1, reader.line_num
            if end > start and _holds_rows(row, dialect.separator, width):
                raise UserError(
                    f"{path} row {count} has a stray quote, which joins lines {start} to {end} into one row; "
                    'remove it, or write """" for a cell that holds a quote.'
                )
            width = len(row) or width
            yield end, row
    except csv.Error as error:
        raise UserError(
            f"{path} row {count + 1} has a stray or unclosed quote ({error}); close or remove it."
        ) from None


def _is_photo_name(cell: str) -> bool:
    return "." in cell and "." + cell.strip().rpartition(".")[2].lower() in PHOTO_SUFFIXES


def _holds_rows(cells: list[str], separator: str, width: int) -> bool:
    """Return True if a row of several lines is really several rows, between two stray quotes that pair up.

    That is so if two lines that look like rows have a photo's name in the same place, or if each has a whole row with
    a question. A line looks like a row if it asks something, or has about the `width` of the row before.
    """
    lines = [line.split(separator) for line in separator.join(cells).splitlines() if separator in line]
    photos = Counter(
        index
        for line in lines
        if len(line) >= 0.75 * min(width, len(lines[0])) or any(cell.rstrip().endswith("?") for cell in line)
        for index, cell in enumerate(line)
        if _is_photo_name(cell)
    )
    if any(count > 1 for count in photos.values()):
        return True
    if len(lines) < 2 or len(cells) < 3 or any(len(line) != len(cells) for line in lines):
        return False
    return any(all(_QUESTION.search(cell) for cell in column) for column in zip(*lines, strict=True))


def _table_records(path: Path, rows: Iterable[list[str]], columns: Columns) -> Iterator[Record]:
    _, header, numbered = find_header(path, enumerate(rows, start=1), columns)
    names = columns.names(header)
    width = max(index for index, heading in enumerate(header) if heading) + 1
    for number, cells in numbered:
        if any(cells) and cells != header:
            problem = None
            if any(cells[width:]):
                problem = "it has a cell under no heading; add one, or put quotes around text that holds the separator"
            if len(cells) < width:  # blank cells at the end may be left off
                cells += [""] * (width - len(cells))
            yield Record(f"row {number}", dict(zip(names, cells, strict=False)), problem)


def find_header(path: Path, rows: NumberedRows, columns: Columns) -> tuple[int, list[str], NumberedRows]:
    """Return the number and the cells of the header, which may follow some title rows, and the rows after it."""
    top = list(itertools.islice(rows, TITLE_ROWS))
    if (index := columns.header_index([cells for _, cells in top])) is not None:
        number, header = top[index]
        columns.check_header(path, header)
        return number, header, itertools.chain(top[index + 1 :], rows)
    widest = max(([cell for cell in cells if cell] for _, cells in top), key=len, default=[])
    if not widest:
        raise UserError(f"{path} is empty.")
    raise missing_column(path, columns.missing([*map(columns.rename, widest)])[0], widest)


def missing_column(path: Path, name: str, headings: Sequence[str]) -> MissingColumnError:
    """Return the error for a file that has these headings, and no column `name`."""
    found = ", ".join(heading[:30] for heading in headings[:12])
    return MissingColumnError(f"{path} has no {name!r} column (it has {found}); name it with --column {name}=NAME.")
