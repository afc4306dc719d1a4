"""Reading a sheet of a workbook."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import python_calamine

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import MAX_TEXT_BYTES, check_zip_size

MAX_CELLS = 100_000_000  # calamine's own limit for a sheet
TITLE_ROWS = 50  # a table's header is among its first rows


class Headings(Protocol):
    """Recognises a table's header, as `tables.Columns` does."""

    def names(self, headings: Sequence[str]) -> list[str]: ...

    def are_in(self, row: Sequence[Any]) -> bool: ...


def read_sheet(path: Path, columns: Headings, sheet: str | None) -> tuple[str, list[list[Any]]]:
    """Return the name and the cells, from A1 on, of the given sheet or else the one with the required columns."""
    try:
        if zipfile.is_zipfile(path):
            check_zip_size(path, MAX_TEXT_BYTES)
        workbook = python_calamine.CalamineWorkbook.from_path(path)
        names = [name for name in workbook.sheet_names if sheet is None or name.lower() == sheet.lower()]
        sheets, cells = {}, 0
        for name in names:
            loaded = workbook.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = loaded.end or (0, 0)
            if (cells := cells + (last_row + 1) * (last_column + 1)) > MAX_CELLS:
                raise python_calamine.CalamineError(f"it spans over {MAX_CELLS:,} cells")
            sheets[name] = loaded.to_python(skip_empty_area=False)
    except (python_calamine.CalamineError, OSError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read {path} as a workbook ({error}); save its table alone, or as CSV.") from None
    if not sheets:
        raise UserError(f"{path} has no sheet {sheet!r}; it has {', '.join(workbook.sheet_names)}.")
    matching = [name for name, rows in sheets.items() if any(map(columns.are_in, rows[:TITLE_ROWS]))]
    if len(matching) > 1:
        raise UserError(
            f"Several sheets of {path} fit ({', '.join(matching)}); save one alone, or choose it with --sheet."
        )
    name = (matching or names)[0]
    return name, sheets[name]
