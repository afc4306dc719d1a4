"""Editing CSV and JSON Lines files so that every byte outside the changed cells stays as it was."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from vqa_tf.cli.review.rows import Cells
from vqa_tf.cli.review.table import Changes, Grid, Table
from vqa_tf.core.files import read_text
from vqa_tf.data import tables
from vqa_tf.data.answer_table import escape_formula, unescape_formula

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_DECIMAL = re.compile(r"\s*\d([.,])\d")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


def _encoded_like(original: bytes, text: str) -> bytes:
    mark = next(filter(original.startswith, _MARKS), b"")
    return mark + text.encode(_MARKS.get(mark, "utf-8"), errors="backslashreplace")


def _lines(text: str) -> list[str]:
    """Split as the readers do. `str.splitlines` would also split at characters that a cell may hold."""
    return io.StringIO(text, newline="").readlines()


class DelimitedTable(Grid):
    """A CSV file, with any separator."""

    def _records(self) -> Iterator[tuple[int, Cells]]:
        text = read_text(self.path)
        self._lines, self._dialect = _lines(text), tables.find_dialect(text, self.columns)
        self._ends, grid = [0], []  # a row may span several lines
        for end, cells in tables.parse_delimited(self.path, self._lines, self._dialect):
            self._ends.append(end)
            grid.append(cells)
        return self._grid_records(grid)

    def text_of(self, cell: Any) -> str:
        return unescape_formula(cell).strip()

    def cell_for(self, text: str) -> str:
        return escape_formula(text)

    def edited(self, changes: Changes) -> bytes:
        placed, point = self._by_position(changes), self._decimal_point()
        first = self._header_numbers[0]
        if headings := placed.get(first):  # other programs expect every row to be as long as the header
            last = max(headings)
            for number in range(first + 1, len(self._grid) + 1):
                if 0 < len(self._grid[number - 1]) <= last:
                    placed[number] = {last: None} | placed.get(number, {})
        lines = self._lines.copy()
        for number, cells in placed.items():
            start, end = self._ends[number - 1 : number + 1]
            record = "".join(lines[start:end])
            body = record.rstrip("\r\n")
            fields = self._split(body)
            fields += [""] * (max(cells) + 1 - len(fields))
            for index, cell in cells.items():
                fields[index] = self._field(str(cell).replace(".", point) if isinstance(cell, float) else cell or "")
            lines[start:end] = [self._dialect.separator.join(fields) + record[len(body) :], *[""] * (end - start - 1)]
        return _encoded_like(self.data, "".join(lines))

    def _split(self, record: str) -> list[str]:
        """Return a row's fields as they are written, with their quotes."""
        separator = re.escape(self._dialect.separator)
        quoted = r' *"(?:[^"]|"")*+"|' if self._dialect.quoted else ""
        return re.findall(f"({quoted}[^{separator}]*){separator}", record + self._dialect.separator)

    def _field(self, text: str) -> str:
        if self._dialect.quoted and re.search(f'["\r\n{re.escape(self._dialect.separator)}]', text):
            return '"' + text.replace('"', '""') + '"'
        return text

    def _decimal_point(self) -> str:
        """Return the mark that the file's scores use, or else the one that goes with its separator."""
        scores = (_DECIMAL.match(row.state.cells["score"] or "") for row in self.rows)
        return next((score[1] for score in scores if score), "," if self._dialect.separator == ";" else ".")


class JsonLinesTable(Table):
    """A file with one JSON object on each line."""

    checked_cell = True

    def _records(self) -> Iterator[tuple[int, Cells]]:
        self._lines = _lines(read_text(self.path))
        for number, line in enumerate(self._lines, start=1):
            if line.strip():
                try:
                    item = json.loads(line)
                    yield number, dict(zip(self.columns.names([*item.keys()]), item.values(), strict=True))
                except ValueError, RecursionError, AttributeError:
                    yield number, {}

    def edited(self, changes: Changes) -> bytes:
        lines = self._lines.copy()
        for number, cells in changes.items():
            for name, value in cells.items():
                lines[number - 1] = self._with_value(lines[number - 1], name, value)
        return _encoded_like(self.data, "".join(lines))

    def _with_value(self, line: str, name: str, value: Any) -> str:
        """Replace one value in place. Parsing and writing the whole line would respell its numbers and its spaces."""
        written = json.dumps(value, ensure_ascii=False)
        members = list(_members(line))
        names = self.columns.names([key for key, _, _ in members])
        for found, (_, start, end) in zip(names[::-1], members[::-1], strict=True):  # of repeats, the last counts
            if found == name:
                return line[:start] + written + line[end:]
        end = members[-1][2]
        return f"{line[:end]}, {json.dumps(self.heading_for(name), ensure_ascii=False)}: {written}{line[end:]}"


def _members(line: str) -> Iterator[tuple[str, int, int]]:
    """Yield each key of a valid JSON object, with where its value starts and ends."""

    def after_gap(position: int) -> int:
        gap = _BETWEEN_VALUES.match(line, position)
        return gap.end() if gap else position

    decode = json.JSONDecoder().raw_decode
    position = after_gap(line.index("{") + 1)
    while line[position] != "}":
        key, position = decode(line, position)
        start = after_gap(position)
        _, end = decode(line, start)
        yield key, start, end
        position = after_gap(end)
