"""Finding the table in a workbook, and reading it as a person sees it."""

import bisect
import contextlib
import itertools
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import MAX_TEXT_BYTES, check_zip_size, file_kind
from vqa_tf.data import sheet_cells
from vqa_tf.data.sheet_cells import MAX_CELLS, TOO_MANY_CELLS, Merge, SheetCells, Shown

TITLE_ROWS = 50  # a table's header is among its first rows
_MAX_ROWS = 2**24  # the most that any spreadsheet has

# A format would round a score, or make an id unlike the same id in another file.
_NUMBER_COLUMNS = frozenset({"id", "question_id", "score", "checked"})
_DRESSED_NUMBER = re.compile(r"\d+[,.][\d,.]*(E\+\d+)?")
_DASH_FOR_ZERO = re.compile(
    r"([^\w-]*)[-\u2013\u2014]([^\w-]*)"
)  # as accounting formats show it, perhaps with a currency


class Headings(Protocol):
    """Recognises a table's header, as `tables.Columns` does."""

    def names(self, headings: Sequence[str]) -> list[str]: ...

    def roles(self, names: Sequence[str]) -> list[str]: ...

    def are_standard_in(self, row: Sequence[Any]) -> bool: ...

    def header_index(self, rows: Sequence[Sequence[Any]]) -> int | None: ...


@dataclass
class Sheet:
    """A sheet's cells from A1 on. A row ends at its last filled cell, and a number with a format is a `Shown`."""

    name: str
    cells: SheetCells
    rows: list[Sequence[Any]] = field(default_factory=list)
    stray_columns: set[int] = field(default_factory=set)
    """The columns of the cells that were left out, since each is alone in its row and under no heading."""
    _size: int = 0

    def read(self, count: int = _MAX_ROWS) -> None:
        """Read on until there are `count` rows, or no more."""
        for index, row in self.cells.rows:
            while row and isinstance(row[-1], str) and not row[-1].strip():
                row.pop()
            if row:
                self._size += len(row)
                if self._size > MAX_CELLS or not 0 <= index < _MAX_ROWS:
                    raise ValueError(TOO_MANY_CELLS)
                self.rows.extend(itertools.repeat((), index + 1 - len(self.rows)))
                self.rows[index] = row
            if index + 1 >= count:
                return


def read_sheet(path: Path, columns: Headings, sheet: str | None) -> tuple[str, list[Sequence[Any]]]:
    """Return the name and the rows of the given sheet, or else of the one with the required columns."""
    table = load_sheet(path, columns, sheet)
    return table.name, table.rows


def load_sheet(path: Path, columns: Headings, name: str | None) -> Sheet:
    """Read the sheet with this name, or else the one with the required columns."""
    try:
        with contextlib.ExitStack() as stack:
            sheet = _chosen(path, _open_sheets(path, stack), columns, name)
            sheet.read()
    except UserError:
        raise
    except Exception as error:  # zipfile, ElementTree, xlrd and calamine raise many kinds
        raise UserError(f"Cannot read {path} as a workbook ({error}); save its table alone, or as CSV.") from None
    if (header := columns.header_index(sheet.rows)) is not None:
        _tidy_table(sheet, header, columns.roles(columns.names([str(cell).strip() for cell in sheet.rows[header]])))
    return sheet


def _open_sheets(path: Path, stack: contextlib.ExitStack) -> dict[str, SheetCells]:
    if (kind := file_kind(path)) == ".xls":
        return sheet_cells.xls_sheets(path)
    check_zip_size(path, MAX_TEXT_BYTES)
    if kind == ".xlsb":
        return sheet_cells.xlsb_sheets(path)
    archive = stack.enter_context(zipfile.ZipFile(path))
    return sheet_cells.ods_sheets(archive) if kind == ".ods" else sheet_cells.xlsx_sheets(path, archive)


def _chosen(path: Path, found: dict[str, SheetCells], columns: Headings, wanted: str | None) -> Sheet:
    sheets = [Sheet(name, cells) for name, cells in found.items() if wanted is None or name.lower() == wanted.lower()]
    if not sheets:
        raise UserError(f"{path} has no sheet {wanted!r}; it has {', '.join(found)}.")
    for sheet in sheets:
        sheet.read(TITLE_ROWS)
    headers = [(sheet, sheet.rows[at]) for sheet in sheets if (at := columns.header_index(sheet.rows)) is not None]
    standard = [sheet for sheet, header in headers if columns.are_standard_in(header)]
    matching = standard or [sheet for sheet, _ in headers]
    if len(matching) > 1:
        names = ", ".join(sheet.name for sheet in matching)
        raise UserError(f"Several sheets of {path} fit ({names}); save one alone, or choose it with --sheet.")
    return (matching or sheets)[0]


def _tidy_table(sheet: Sheet, header: int, names: Sequence[str]) -> None:
    """Below the header, leave out stray cells, take the formats off ids and scores, and fill merged cells."""
    numbers = [(column, name) for column, name in enumerate(names) if name in _NUMBER_COLUMNS or name == "image"]
    body: dict[int, list[Any]] = {}
    for index, row in enumerate(sheet.rows):
        if index <= header or not isinstance(row, list):
            continue
        if len(row) > len(names) and row.count("") == len(row) - 1:
            sheet.stray_columns.add(len(row) - 1)
            sheet.rows[index] = ()
            continue
        body[index] = row
        for column, cell in enumerate(row):
            if type(cell) is Shown and cell.number == 0 and (dash := _DASH_FOR_ZERO.fullmatch(cell)):
                row[column] = Shown.of(f"{dash[1].strip()}0{dash[2].rstrip()}", cell.number)
        for column, name in numbers:
            cell = row[column] if column < len(row) else None
            # A photo's name keeps its format, which may give it zeros or letters, unless that only groups or rounds.
            if isinstance(cell, Shown) and not cell.is_date and (name != "image" or _DRESSED_NUMBER.fullmatch(cell)):
                row[column] = cell.number
    indices = list(body)
    for merge in sheet.cells.merges:
        if merge.rows.start > header and merge.columns.start < len(names):
            start, stop = (bisect.bisect_left(indices, end) for end in (merge.rows.start, merge.rows.stop))
            _fill(merge, body.get(merge.rows.start, []), [body[index] for index in indices[start:stop]])


def _fill(merge: Merge, top: Sequence[Any], rows: Sequence[list[Any]]) -> None:
    """Give a merged cell's value to each of its rows, once, in place of any values that it hides."""
    first = merge.columns.start
    value = top[first] if first < len(top) else ""
    for row in rows:
        row += [""] * (first + 1 - len(row))
        hidden = min(merge.columns.stop, len(row)) - first - 1
        row[first : first + 1 + hidden] = [value, *[""] * hidden]
