"""Messages and progress bars. Both go to standard error, which leaves standard output to results."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress(description: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar with the time left. Quick jobs show none, and a log file gets a line every half minute."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, desc=description, delay=1, mininterval=interval, maxinterval=60, **options)
