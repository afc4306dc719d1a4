"""Tables for people to read."""

import re
from collections.abc import Iterable, Sequence
from typing import Any


def markdown_table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned, so that it also reads well in a terminal. Markup in a cell stays text."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in cells)


def _cell(value: Any) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return re.sub(r"[\\|<>\[\]*`&]", r"\\\g<0>", " ".join(str(value).split()))
