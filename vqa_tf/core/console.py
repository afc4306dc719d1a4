"""Messages, progress bars and tables for a terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tqdm import tqdm


def log(message: str) -> None:
    """Write a message to standard error without disturbing a progress bar."""
    tqdm.write(message, file=sys.stderr)


class _DelayedBar(tqdm):
    """A bar that a message does not draw ahead of its time. tqdm would, and would then leave its line unfinished."""

    delay: float

    def refresh(self, nolock: bool = False, lock_args: Any = None) -> None:
        if not self.disable and self.format_dict["elapsed"] >= self.delay:
            self.delay = 0
            super().refresh(nolock, lock_args)


def progress_bar(description: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """Return a progress bar. It appears after a second, and updates every 30 seconds when not on a terminal."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return _DelayedBar(items, desc=description, delay=1, mininterval=interval, maxinterval=60, **options)


def markdown_table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """Return a Markdown table, aligned so that it reads well in a terminal. Markup in cells is escaped."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in cells)


def _cell(value: Any) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return re.sub(r"[\\|<>\[\]*`&]", r"\\\g<0>", " ".join(str(value).split()))
