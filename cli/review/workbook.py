"""Editing cells of an Excel workbook in its XML.

Loading and saving with openpyxl would drop charts, pictures and the stored results of formulas, and takes seconds.
Here every byte outside the changed rows stays as it was.
"""

import functools
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from xml.sax.saxutils import escape

from openpyxl.utils import column_index_from_string, get_column_letter

from vqa_tf.cli.review.rows import EDITED, Cells, Row, State
from vqa_tf.cli.review.table import Changes, Grid
from vqa_tf.core.errors import UserError
from vqa_tf.data.answer_table import COLUMNS
from vqa_tf.data.sheet_cells import Shown, XlsxParts
from vqa_tf.data.workbooks import load_sheet

_TAG = re.compile(rb"""<([\w.-]+:)?[\w.-]+(?:[^>"']|"[^"]*"|'[^']*')*+>""")
_LAST_COLUMN = re.compile(rb'(<(?:\w+:)?dimension\s+ref="[A-Z]+\d+:)([A-Z]+)')
_CALCULATION = re.compile(rb"<(?:\w+:)?calcPr\b(?![^>]*fullCalcOnLoad)")
_TO_ENCODE = re.compile("_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f]")  # Excel reads _x0041_ as A


@dataclass(slots=True)
class _RowXml:
    """Where a row lies in a sheet's XML."""

    start: int
    end: int = 0
    """Where its closing tag starts."""
    cells: list[tuple[int, int, str | None]] = field(default_factory=list)
    """Each cell's column index, start and style. A cell ends where the next one starts."""
    formulas: tuple[int, ...] = ()


class Workbook(Grid):
    """One sheet of an .xlsx file."""

    def _records(self) -> Iterator[tuple[int, Cells]]:
        self._sheet = sheet = load_sheet(self.path, self.columns, self.settings.sheet)
        try:
            with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
                parts = XlsxParts(archive)
                self._book_part, self._sheet_part = parts.book, parts.sheets[sheet.name]
                self._xml = archive.read(self._sheet_part)
            self._row_xml = _locate_rows(self._xml)
        except zipfile.BadZipFile, KeyError, ValueError, ElementTree.ParseError, expat.ExpatError:
            raise UserError(f"{self.path} is not a workbook that can be edited; save it again as .xlsx.") from None
        return self._grid_records(sheet.rows)

    def _state(self, texts: Mapping[str, str], cells: Cells) -> State:
        # What a cell shows may be a number in a style, and the style stays.
        numbers = {name: cell.number for name in EDITED if isinstance(cell := cells.get(name), Shown)}
        return super()._state(texts, cells | numbers)

    def formula_columns(self, row: Row) -> frozenset[str]:
        formulas = self._row_xml[row.number].formulas
        # Writing a merged cell would change its other rows too, or change nothing that shows.
        locked = {*formulas, *self._merged_columns.get(row.number, ())}
        return frozenset(name for index, name in enumerate(self._names) if index in locked)

    @functools.cached_property
    def _merged_columns(self) -> dict[int, list[int]]:
        """Return, by row number, the columns whose cell is shared with another row or hidden by its neighbour."""
        merged: dict[int, list[int]] = defaultdict(list)
        for rows, columns in self._sheet.cells.merges:
            for index in rows[: max(0, len(self._sheet.rows) - rows.start)]:
                merged[index + 1] += columns[len(rows) == 1 : len(self._names)]
        return merged

    def _first_free_column(self) -> int:
        # A formula with no stored result looks like an empty cell.
        first = max([self._width, *(index + 1 for row in self._row_xml.values() for index in row.formulas)])
        merged = (merge.columns[-1] for merge in self._sheet.cells.merges if merge.columns)
        for taken in sorted({*self._sheet.stray_columns, *merged}):
            if first <= taken < first + len(COLUMNS):
                first = taken + 1
        return first

    def edited(self, changes: Changes) -> bytes:
        placed = self._by_position(changes)
        pieces, position = [], 0
        for number in sorted(placed, key=lambda number: self._row_xml[number].start):
            row = self._row_xml[number]
            pieces += [self._xml[position : row.start], _edited_row(self._xml, number, row, placed[number])]
            position = row.end
        last = max(index for cells in placed.values() for index in cells) + 1

        def widened(found: re.Match[bytes]) -> bytes:
            return found[1] + get_column_letter(max(last, column_index_from_string(found[2].decode()))).encode()

        sheet = _LAST_COLUMN.sub(widened, b"".join([*pieces, self._xml[position:]]), count=1)
        result = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(self.data)) as old, zipfile.ZipFile(result, "w") as new:
            for member in old.infolist():
                content = sheet if member.filename == self._sheet_part else old.read(member)
                if member.filename == self._book_part:  # formulas may depend on the changed cells
                    content = _CALCULATION.sub(rb'\g<0> fullCalcOnLoad="1"', content, count=1)
                new.writestr(member, content)
        return result.getvalue()


def _locate_rows(xml: bytes) -> dict[int, _RowXml]:
    """Return where each row and cell lies, by row number. Either may leave out its number, and is then the next."""
    if b"\0" in xml[:4]:
        raise ValueError("the sheet is not in UTF-8")
    parser = expat.ParserCreate()
    rows: dict[int, _RowXml] = {}
    row: _RowXml | None = None
    number, column = 0, -1

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, number, column
        tag = tag.rpartition(":")[2]
        if row is None:
            if tag == "row":
                number, column = int(attributes.get("r", number + 1)), -1
                row = rows[number] = _RowXml(parser.CurrentByteIndex)
        elif tag == "c":
            letters = attributes.get("r", "").rstrip("0123456789")
            column = column_index_from_string(letters) - 1 if letters else column + 1
            row.cells.append((column, parser.CurrentByteIndex, attributes.get("s")))
        elif tag == "f":
            row.formulas += (column,)

    def end(tag: str) -> None:
        nonlocal row
        if row is not None and (tag == "row" or tag.endswith(":row")):
            row.end, row = parser.CurrentByteIndex, None

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.Parse(xml, True)
    return rows


def _edited_row(xml: bytes, number: int, row: _RowXml, values: Mapping[int, Any]) -> bytes:
    """Return a row's XML, up to its closing tag, with new values in some columns."""
    opening = _TAG.match(xml, row.start)
    assert opening is not None
    prefix = (opening[1] or b"").decode()
    ends = [*(start for _, start, _ in row.cells[1:]), row.end]
    cells = {column: xml[start:end] for (column, start, _), end in zip(row.cells, ends, strict=True)}
    styles = {column: style for column, _, style in row.cells}
    for column, value in values.items():
        style = f' s="{int(kept)}"' if (kept := styles.get(column)) else ""
        kind, content = _cell_content(value, prefix)
        address = f"{get_column_letter(column + 1)}{number}"
        cells[column] = f'<{prefix}c r="{address}"{style}{kind}>{content}</{prefix}c>'.encode()
    # `spans` is an optional hint of the row's width, which may have grown.
    return re.sub(rb'\sspans="[^"]*"', b"", opening[0]) + b"".join(cells[column] for column in sorted(cells))


def _cell_content(value: Any, prefix: str) -> tuple[str, str]:
    """Return a cell's type attribute and its inner XML. Text is a string cell, so it is never a formula."""
    match value:
        case None | "":
            return "", ""
        case bool():
            return ' t="b"', f"<{prefix}v>{value:d}</{prefix}v>"
        case int() | float():
            return "", f"<{prefix}v>{value!r}</{prefix}v>"
    text = escape(_TO_ENCODE.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
    return ' t="inlineStr"', f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
