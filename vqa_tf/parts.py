"""Taking a list or an array some entries at a time."""

from collections.abc import Iterator
from typing import Any, TypeVar

Sliceable = TypeVar("Sliceable", bound=Any)


def in_parts(entries: Sliceable, size: int) -> Iterator[Sliceable]:
    return (entries[start : start + size] for start in range(0, len(entries), size))
