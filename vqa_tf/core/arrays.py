"""Small operations on lists and arrays."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value", bound=Hashable)
Sliceable = TypeVar("Sliceable", bound=Any)


def factorize(values: Iterable[Value]) -> tuple[list[Value], np.ndarray]:
    """Return the distinct values in order of first appearance, and each value's index among them."""
    numbers: dict[Value, int] = {}
    index = np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32)
    return list(numbers), index


def chunked(entries: Sliceable, size: int) -> Iterator[Sliceable]:
    """Yield consecutive slices of at most `size` entries."""
    return (entries[start : start + size] for start in range(0, len(entries), size))
