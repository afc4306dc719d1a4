"""One reading of a table's file, which can give the file's bytes with some cells changed."""

import abc
import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vqa_tf.cli.review.columns import ANSWER_LIST, column_conflict, stand_ins
from vqa_tf.cli.review.rows import EDITED, Cells, Identity, Row, State
from vqa_tf.core.errors import UserError
from vqa_tf.data import columns, tables
from vqa_tf.data.answer_table import CHECKED, COLUMNS
from vqa_tf.settings.data import DataSettings

Changes = Mapping[int, Cells]  # by row number


class Table(abc.ABC):
    """A file's rows. Each format has a subclass."""

    checked_cell: Any = CHECKED

    def __init__(self, path: Path, data: bytes, settings: DataSettings) -> None:
        self.path, self.data, self.settings = path, data, settings
        readers = columns.QuestionColumns.of(settings.model_copy(update={"question": None}))
        for name in COLUMNS:
            if name not in columns.COLUMNS and readers.rename(name) != name:
                raise UserError(f"`review` needs the heading {name!r} for itself; rename that column of {path}.")
        self.columns = dataclasses.replace(readers, is_read=COLUMNS.__contains__, standard_keys=frozenset(COLUMNS))
        self.left_out: list[int] = []
        """The numbers of the rows that are not empty but cannot be reviewed."""
        records = dict(self._records())
        self.stand_ins = stand_ins(path, records, self.columns)
        """The column that holds the photos or the questions, if it has another name."""
        for cells in records.values():
            for name, other in self.stand_ins.items():
                if other in cells:
                    cells.setdefault(name, cells[other])
        self.conflict = column_conflict(records)
        """Why a decision would harm one of the user's own columns."""
        self.rows = self._rows(records.items())

    @abc.abstractmethod
    def _records(self) -> Iterator[tuple[int, Cells]]:
        """Yield the number and the cells of each row that is not empty."""

    @abc.abstractmethod
    def edited(self, changes: Changes) -> bytes:
        """Return the file's bytes with these cells changed, and the columns that it lacks added."""

    def text_of(self, cell: Any) -> str:
        """Return what a cell says."""
        return tables.cell_text(cell)

    def cell_for(self, text: str) -> Any:
        """Return the cell that says `text`, and is never taken for a formula."""
        return text

    def formula_columns(self, row: Row) -> frozenset[str]:
        """Return the row's columns that hold a formula, and so must not be written."""
        return frozenset()

    def heading_for(self, name: str) -> str:
        """Return the heading to give a column that the file lacks."""
        chosen = (renaming.partition("=")[2] for renaming in self.settings.column)
        return next((heading for heading in chosen if self.columns.rename(heading) == name), name)

    def _state(self, texts: Mapping[str, str], cells: Cells) -> State:
        return State.of(texts, {name: cells.get(name) for name in EDITED})

    def _rows(self, records: Iterable[tuple[int, Cells]]) -> list[Row]:
        usable = []
        for number, cells in records:
            texts = {name: text for name, cell in cells.items() if (text := self.text_of(cell))}
            if "image" in texts and "question" in texts:
                usable.append((number, cells, texts))
            else:
                self.left_out.append(number)
        siblings = Counter((texts["image"], texts["question"]) for _, _, texts in usable)
        twins: Counter[tuple[str, str, str]] = Counter()
        rows = []
        for number, cells, texts in usable:
            rest = "\t".join(sorted(text for name, text in texts.items() if name not in ("image", "question", *EDITED)))
            key = texts["image"], texts["question"], rest
            identity = Identity(*key, twins[key], siblings[key[:2]])
            twins[key] += 1
            values = {name: cell if isinstance(cell, list) else texts.get(name) for name, cell in cells.items()}
            lists = {name: value for name, value in values.items() if ANSWER_LIST.fullmatch(name)}
            state = self._state(texts, cells)
            rows.append(Row(number, identity, state, texts.get("model", ""), values.get("alternatives"), lists))
        return rows


class Grid(Table):
    """A table whose columns are named by a header row."""

    def _grid_records(self, grid: Sequence[Sequence[Any]]) -> Iterator[tuple[int, Cells]]:
        shown = ((number, [tables.cell_text(cell) for cell in cells]) for number, cells in enumerate(grid, start=1))
        number, header, body = tables.find_header(self.path, shown, self.columns)
        self._grid, self._header_numbers = grid, [number]
        self._names = self.columns.names(header)
        self._width = max(index for index, heading in enumerate(header) if heading) + 1
        for number, texts in body:
            if texts == header:  # files that were joined repeat it
                self._header_numbers.append(number)
            elif any(texts):
                yield number, self._cells(grid[number - 1], texts)

    def _cells(self, cells: Sequence[Any], texts: Sequence[str]) -> Cells:
        """Return a row's cells by name, and widen the table to take in any that lie under no heading."""
        if any(texts[self._width :]):
            self._width = max(index for index, text in enumerate(texts) if text) + 1
        return dict.fromkeys(self._names, "") | dict(zip(self._names, cells, strict=False))

    def _by_position(self, changes: Changes) -> dict[int, dict[int, Any]]:
        """Return the changes by row number and column index, with a heading for each column that is new."""
        positions = {name: index for index, name in enumerate(self._names)}
        # All of them, since the readers know a table of answers, and so its escaped formulas, by its columns.
        missing = [name for name in COLUMNS if name not in positions and name not in self.stand_ins]
        added = {name: index for index, name in enumerate(missing, start=self._first_free_column())}
        positions |= added
        headings = {index: self.heading_for(name) for name, index in added.items()}
        placed = {number: {positions[name]: cell for name, cell in cells.items()} for number, cells in changes.items()}
        return placed | (dict.fromkeys(self._header_numbers, headings) if added else {})

    def _first_free_column(self) -> int:
        return self._width
