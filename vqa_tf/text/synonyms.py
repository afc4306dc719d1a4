"""Merging the scores of answers that mean the same, such as "spoon" and "spoons"."""

from collections.abc import Sequence

import numpy as np


class Synonyms:
    """Groups of answers with one meaning, by their columns in a model's scores."""

    def __init__(self, groups: Sequence[Sequence[int]] = ()) -> None:
        self.groups = [list(group) for group in groups]
        width = max(map(len, self.groups), default=1)
        # (groups, width). A short group repeats its first column, which `is_member` masks.
        padded = [group + group[:1] * (width - len(group)) for group in self.groups]
        self.columns = np.array(padded, np.int32).reshape(-1, width)
        self.is_member = np.arange(width) < np.array([len(group) for group in self.groups], np.int32)[:, None]

    def merged(self, scores: np.ndarray) -> np.ndarray:
        """Return scores (questions, answers) where a group's best answer has its total, and the rest have 0."""
        if not self.groups:
            return scores
        members = scores[:, self.columns] * self.is_member  # (questions, groups, width)
        best = self.columns[np.arange(len(self.groups)), members.argmax(axis=2)]
        merged = scores.copy()
        merged[:, self.columns[self.is_member]] = 0
        np.put_along_axis(merged, best, members.sum(axis=2), axis=1)
        return merged
