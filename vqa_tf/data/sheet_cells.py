"""Reading the filled cells of each kind of workbook, with the text that its numbers show.

calamine is the quickest reader, but it gives no number formats, and holds every empty cell up to a sheet's last one.
So it reads only .xlsb files, and the large sheets of .xlsx files for which neither matters.
"""

import datetime
import functools
import io
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import python_calamine

from vqa_tf.data.number_formats import BUILT_IN_FORMATS, format_number, is_date_format

MAX_CELLS = 100_000_000  # calamine's own limit for a sheet
TOO_MANY_CELLS = f"it spans over {MAX_CELLS:,} cells"
_MAX_COLUMNS = 16_384
_LARGE_SHEET_BYTES = 10**6

_ESCAPE = re.compile("_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")  # Excel reads _x0041_ as A
_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text")
)
_ODS_KIND = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"

Rows = Iterator[tuple[int, list[Any]]]  # each row's index, and its cells from column A on


class Shown(str):
    """The text of a number in a format, such as "50%" for 0.5."""

    __slots__ = ("is_date", "number")
    number: float
    is_date: bool

    @classmethod
    def of(cls, text: str, number: float, is_date: bool = False) -> Self:
        shown = cls(text)
        shown.number, shown.is_date = number, is_date
        return shown


class Merge(NamedTuple):
    """The row and column indices of cells that show as one."""

    rows: range
    columns: range


@dataclass
class SheetCells:
    """A sheet's rows, which are read on demand. `merges` is complete once they all are."""

    rows: Rows = field(default_factory=lambda: iter(()))
    merges: list[Merge] = field(default_factory=list)


def _number_reader(code: str, from_1904: bool) -> Callable[[Any], Any]:
    """Return a function from a cell's stored number to its value, which is a `Shown` if it has a format."""
    if code.lower() in ("general", "@", ""):
        return float
    is_date = is_date_format(code)
    return functools.lru_cache(maxsize=4096)(
        lambda stored: Shown.of(format_number(float(stored), code, from_1904), float(stored), is_date)
    )


class XlsxParts:
    """The names in an .xlsx archive of the workbook's own XML, its sheets, its strings and its styles."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self.book = self._links("").get("officeDocument") or self._names["xl/workbook.xml"]
        links, book = self._links(self.book), ElementTree.fromstring(archive.read(self.book))
        self.strings = links.get("sharedStrings") or self._names.get("xl/sharedstrings.xml")
        self.styles = links.get("styles") or self._names.get("xl/styles.xml")
        self.from_1904 = any(element.get("date1904") in ("1", "true") for element in book.iterfind("{*}workbookPr"))
        self.sheets = {
            sheet.attrib["name"]: links[link]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id") and link in links
        }

    def _links(self, source: str) -> dict[str, str]:
        """Return the parts that a part links to, both by the link's id and by its type."""
        folder, name = posixpath.split(source.replace("\\", "/"))
        file = self._names.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
        links = {}
        for link in ElementTree.fromstring(self._archive.read(file)) if file else ():
            target = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            if part := self._names.get(target.lower()):
                links[link.attrib["Id"]] = links[link.attrib["Type"].rpartition("/")[2]] = part
        return links


def xlsx_sheets(path: Path, archive: zipfile.ZipFile) -> dict[str, SheetCells]:
    """Return the sheets of an .xlsx or .xlsm file by name."""
    parts = XlsxParts(archive)
    strings = functools.cache(lambda: [_string(item) for item in _elements(archive, parts.strings or "", "si")])
    styles = ElementTree.fromstring(archive.read(parts.styles)) if parts.styles else Element("none")
    codes = BUILT_IN_FORMATS | {
        int(element.attrib["numFmtId"]): element.get("formatCode", "")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    readers: dict[str, Callable[[Any], Any]] = {
        str(index): _number_reader(codes.get(int(style.get("numFmtId", 0)), ""), parts.from_1904)
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    }
    first_day = datetime.datetime(1904, 1, 1) if parts.from_1904 else datetime.datetime(1899, 12, 30)

    def value(cell: Element, namespace: str) -> Any:
        kind = cell.get("t")
        if kind == "inlineStr" and (item := cell.find(namespace + "is")) is not None:
            return _string(item)
        if not (stored := cell.findtext(namespace + "v")) or kind == "e":  # an error, such as #N/A, is no answer
            return ""
        if kind == "s":
            return strings()[int(stored)]
        if kind == "b":
            return stored in ("1", "true")
        if kind in ("str", "inlineStr"):
            return _unescaped(stored)
        try:
            if kind == "d":
                moment = datetime.datetime.fromisoformat(stored if "-" in stored else f"{first_day:%F}T{stored}")
                stored = str((moment.replace(tzinfo=None) - first_day) / datetime.timedelta(days=1))
            return readers.get(cell.get("s", "0"), float)(stored)
        except ValueError:  # some programs write text with no type
            return stored

    def rows(name: str, merges: list[Merge]) -> Rows:
        number, part = 0, parts.sheets[name]
        if _suits_calamine(archive, part, {style for style, reader in readers.items() if reader is not float}):
            yield from _calamine_rows(python_calamine.CalamineWorkbook.from_path(path), name, merges)
            return
        for element in _elements(archive, part, "row", "mergeCell"):
            if not element.tag.endswith("row"):
                merges.append(_merge(element.attrib["ref"]))
                continue
            number, namespace, column = int(element.get("r", number + 1)), element.tag[:-3], -1
            cells: list[Any] = []
            for cell in element:
                column = _column(address.rstrip("0123456789")) if (address := cell.get("r")) else column + 1
                if len(cell):
                    if column >= len(cells):
                        cells += [""] * (column + 1 - len(cells))
                    cells[column] = value(cell, namespace)
            yield number - 1, cells

    sheets = {name: SheetCells() for name in parts.sheets}
    for name, sheet in sheets.items():
        sheet.rows = rows(name, sheet.merges)
    return sheets


def _suits_calamine(archive: zipfile.ZipFile, part: str, formatted_styles: set[str]) -> bool:
    """Return True for a large sheet with no cell in a number format, and none far from the others."""
    size = archive.getinfo(part).file_size
    if size < _LARGE_SHEET_BYTES or "0" in formatted_styles:
        return False
    height = width = 0
    with archive.open(part) as stream:
        xml = b""
        while block := stream.read(1 << 20):
            xml = xml[-20:] + block  # an attribute may lie across two blocks
            if formatted_styles.intersection(map(bytes.decode, set(re.findall(rb""" s=["'](\d+)""", xml)))):
                return False
            height = max([height, *map(int, re.findall(rb""" r=["'](\d+)""", xml))])
            width = max([width, *(_column(at.decode()) + 1 for at in set(re.findall(rb""" r=["']([A-Z]+)""", xml)))])
    return 0 < height * width < size // 8  # a filled cell takes some 30 bytes


def _elements(archive: zipfile.ZipFile, part: str, *names: str) -> Iterator[Element]:
    """Yield a part's elements that have one of these names, and free each one afterwards."""
    is_wanted = functools.cache(lambda tag: tag.rpartition("}")[2] in names)
    with archive.open(part) as stream:
        for _, element in ElementTree.iterparse(stream):
            if is_wanted(element.tag):
                yield element
                element.clear()


def _string(item: Element) -> str:
    """Return a string's text, which may be in several runs, without its phonetic guide."""
    if len(item) == 1 and not len(item[0]):
        return _unescaped(item[0].text or "")
    return _unescaped("".join(run.text or "" for path in ("{*}t", "{*}r/{*}t") for run in item.iterfind(path)))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


@functools.lru_cache(maxsize=_MAX_COLUMNS)
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"it has a column named {letters[:9]!r}")
    return functools.reduce(lambda total, letter: 26 * total + int(letter, 36) - 9, letters, 0) - 1


def _merge(area: str) -> Merge:
    corners = re.findall(r"([A-Za-z]+)\$?(\d+)", area)
    (left, top), (right, bottom) = corners[0], corners[-1]
    return Merge(range(int(top) - 1, int(bottom)), range(_column(left), _column(right) + 1))


def ods_sheets(archive: zipfile.ZipFile) -> dict[str, SheetCells]:
    """Return the sheets of an OpenDocument file by name. It stores what each cell shows beside its value."""
    sheets, index = {}, 0
    runs: list[tuple[range, list[tuple[range, Any]]]] = []  # equal rows, and equal cells, are stored once
    merges: list[Merge] = []
    for element in _elements(archive, "content.xml", "table-row", "table"):
        if element.tag == f"{_TABLE}table":
            rows = ((row, _repeated(cells)) for same, cells in runs for row in same)
            sheets[element.get(f"{_TABLE}name", "")] = SheetCells(rows, merges)
            index, runs, merges = 0, [], []
            continue
        column, cells = 0, []
        for cell in element:
            end = min(column + int(cell.get(f"{_TABLE}number-columns-repeated", 1)), _MAX_COLUMNS)
            if (value := _ods_value(cell)) != "":
                cells.append((range(column, end), value))
            height, width = (int(cell.get(f"{_TABLE}number-{side}-spanned", 1)) for side in ("rows", "columns"))
            if height * width > 1:
                merges.append(Merge(range(index, index + height), range(column, column + width)))
            column = end
        same = range(index, index + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
        runs += [(same, cells)] if cells else []
        index = same.stop
    return sheets


def _repeated(cells: list[tuple[range, Any]]) -> list[Any]:
    row: list[Any] = []
    for columns, value in cells:
        row += [""] * (columns.start - len(row)) + [value] * len(columns)
    return row


def _ods_value(cell: Element) -> Any:
    if cell.get(_ODS_KIND) == "error":
        return ""
    text = "\n".join(map(_ods_text, cell.findall(f"{_TEXT}p")))
    if number := cell.get(f"{_OFFICE}value"):
        return Shown.of(text, float(number)) if text else float(number)
    # A program may store a value and leave its text to the spreadsheet.
    return text or next(
        (value for key, value in cell.items() if key.startswith(_OFFICE) and key.endswith("-value")), ""
    )


def _ods_text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), 1000)
    if not len(element):
        return element.text or {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}.get(element.tag, "")
    return (element.text or "") + "".join(_ods_text(child) + (child.tail or "") for child in element)


def xls_sheets(path: Path) -> dict[str, SheetCells]:
    """Return the sheets of an Excel 97 file by name."""
    import xlrd  # few users have such a file

    book = xlrd.open_workbook(
        path, io.StringIO(), formatting_info=True, ragged_rows=True, ignore_workbook_corruption=True
    )
    codes = {key: style.format_str or "" for key, style in book.format_map.items()}
    codes |= {key: code for key, code in BUILT_IN_FORMATS.items() if key in (14, 22) or not codes.get(key)}
    readers = [_number_reader(codes.get(style.format_key, ""), bool(book.datemode)) for style in book.xf_list]

    def value(cell: Any) -> Any:
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return readers[cell.xf_index](cell.value)
        return {xlrd.XL_CELL_TEXT: cell.value, xlrd.XL_CELL_BOOLEAN: bool(cell.value)}.get(cell.ctype, "")

    return {
        sheet.name: SheetCells(
            enumerate(list(map(value, row)) for row in sheet.get_rows()),
            [Merge(range(*area[:2]), range(*area[2:])) for area in sheet.merged_cells],
        )
        for sheet in book.sheets()
    }


def xlsb_sheets(path: Path) -> dict[str, SheetCells]:
    """Return the sheets of a binary Excel file by name. Its numbers come without their formats."""
    book = python_calamine.CalamineWorkbook.from_path(path)
    sheets = {name: SheetCells() for name in book.sheet_names}
    for name, sheet in sheets.items():
        sheet.rows = _calamine_rows(book, name, sheet.merges)
    return sheets


def _calamine_rows(book: python_calamine.CalamineWorkbook, name: str, merges: list[Merge]) -> Rows:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise ValueError(TOO_MANY_CELLS)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        merges.append(Merge(range(top, bottom + 1), range(left, right + 1)))
    yield from enumerate(sheet.to_python(skip_empty_area=False))
