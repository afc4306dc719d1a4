"""NLTK's tagging model as one matrix. It gives the same tags several times as fast."""

from collections.abc import Iterable, Mapping

import numpy as np


class Perceptron:
    """Stands in for `nltk.tag.perceptron.AveragedPerceptron`, for features that occur once each."""

    def __init__(self, weights: Mapping[str, Mapping[str, float]], tags: Iterable[str]) -> None:
        self._tags = sorted(tags, reverse=True)  # NLTK gives a tie to the last in the alphabet
        self._rows = {feature: row for row, feature in enumerate(weights, start=1)}  # row 0 is for unknown ones
        self._matrix = np.zeros((len(weights) + 1, len(self._tags)))
        columns = {tag: column for column, tag in enumerate(self._tags)}
        for row, own in zip(self._matrix[1:], weights.values(), strict=True):
            for tag, weight in own.items():
                row[columns[tag]] = weight

    def predict(self, features: Iterable[str], _confidence: bool = False) -> tuple[str, None]:
        rows = self._matrix.take([self._rows.get(feature, 0) for feature in features], axis=0)
        return self._tags[rows.sum(axis=0).argmax()], None
