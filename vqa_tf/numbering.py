"""Photos and questions repeat, so work is done on the distinct ones."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

Value = TypeVar("Value", bound=Hashable)


def number_distinct(values: Iterable[Value]) -> tuple[list[Value], np.ndarray]:
    """The distinct values in the order of their first appearance, and each value's position among them."""
    numbers: dict[Value, int] = {}
    index = np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32)
    return list(numbers), index
