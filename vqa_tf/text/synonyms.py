"""Merging the scores of answers that mean the same, such as "spoon" and "spoons"."""

from collections.abc import Sequence
from typing import Any

import numpy as np

SYNONYMS = "synonyms.json"


class Synonyms:
    """Groups of answers with one meaning.

    Args:
        groups: The answers of each group.
        answers: The model's answers, in the order of its scores.

    Attributes:
        group_of: The number of each answer's group. An answer that is in none has a negative number of its own.
    """

    def __init__(self, groups: Sequence[Sequence[str]], answers: Sequence[str]) -> None:
        column_of = {answer: column for column, answer in enumerate(answers)} if groups else {}
        self.group_of, self._place_of = -1 - np.arange(len(answers)), np.zeros(len(answers), np.int32)
        self._columns = np.zeros((len(groups), max(map(len, groups), default=0)), np.int32)
        self._is_member = np.zeros(self._columns.shape, np.float32)
        for number, group in enumerate(groups):
            for place, column in enumerate(column_of[answer] for answer in group):
                self._columns[number, place], self._is_member[number, place] = column, 1
                self.group_of[column], self._place_of[column] = number, place

    def merged(self, scores: Any, ops: Any = np) -> Any:
        """Return scores (questions, answers) where a group's best answer has its total, and the rest have 0.

        `ops` is NumPy or, inside a graph, `keras.ops`.
        """
        if not len(self._columns):
            return scores
        members = ops.take(scores, self._columns, axis=1) * self._is_member  # (questions, groups, largest size)
        group = self.group_of.clip(0)
        is_best = ops.equal(ops.take(ops.argmax(members, axis=2), group, axis=1), self._place_of)
        totals = ops.minimum(ops.take(ops.sum(members, axis=2), group, axis=1), 1.0)
        return ops.where(self.group_of < 0, scores, ops.where(is_best, totals, 0.0))
