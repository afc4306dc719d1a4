"""Taking a list or an array some entries at a time."""

from collections.abc import Iterator
from typing import Any


def in_parts[Sliceable: Any](entries: Sliceable, size: int) -> Iterator[Sliceable]:
    return (entries[start : start + size] for start in range(0, len(entries), size))
