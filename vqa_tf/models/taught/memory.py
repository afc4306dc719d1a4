"""What a taught model keeps of its lessons: vectors of photos and questions, and the answers that join them."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from vqa_tf.core.weights import Arrays
from vqa_tf.models.taught.wording import KINDS

NAMING = 0  # the question that stands for every wording of "What is this?"
NONE = -1

SAME_QUESTION = 0.68
"""The squared distance within which two questions are one. Adding a word adds 1, and a synonym less than this."""


class Thing(TypedDict):
    """What a model knows of a thing's name."""

    ordinary_names: list[str]
    """The base model's answers for its photos, best first."""
    cue: int
    """The cue that must come before the name in a question; see `wording`."""


@dataclass(frozen=True)
class Memory:
    """The rows that a model was taught, and what was fitted to them.

    Attributes:
        labels: The answers that the arrays refer to by position.
        things: The labels that answer the naming question, in the order of the `thing_` arrays.
        arrays: `photos` and `questions` hold vectors, and `is_repeated` marks the questions that get a discriminant.
            Each `row_` array has an entry for each row: its `photo`, `question` and `label`, the label that it `was`
            given before, its `specialist`, and whether it `is_pinned`, which means that it is answered as given.
            The others are fitted to these.
    """

    labels: list[str]
    things: dict[str, Thing]
    arrays: Arrays

    def __getitem__(self, name: str) -> np.ndarray:
        array = self.arrays[name]
        return array.astype(np.float32) if array.dtype.kind == "f" else array


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the squared distance from each row of `first` to each row of `second`."""
    return np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1) - 2 * first @ second.T


def directions(questions: Any, ops: Any = np) -> Any:
    """Return question vectors with content of unit length, whose distances say what share of their words differ.

    `ops` is NumPy or, inside a graph, `keras.ops`.
    """
    content, kinds = questions[:, :-KINDS], questions[:, -KINDS:]
    return ops.concatenate(
        [content / ops.sqrt(ops.sum(content * content, axis=1, keepdims=True) + 1e-6), kinds], axis=1
    )
