"""One replica's part of a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqa_tf.models.batches import Batch, Encoded
from vqa_tf.tensorflow_setup import tf

Batches = Callable[[int, Sequence["Shard"]], tf.data.Dataset]
"""From a given step on, a tuple with a batch for each shard. The same step always gives the same rows."""


@dataclass(frozen=True)
class Shard:
    """A run of neighbouring rows, which keeps a photo's questions together.

    Where a batch has too few rows to go round, an empty shard borrows one, and it counts for nothing.
    """

    index: int = 0
    count: int = 1

    def _bounds(self, rows: Any) -> tuple[Any, Any]:
        size = len(rows) if isinstance(rows, np.ndarray) else tf.shape(rows)[0]
        return size * self.index // self.count, size * (self.index + 1) // self.count

    def of(self, rows: Any) -> Any:
        """Its part of an array or tensor that covers the whole batch."""
        if self.count == 1:
            return rows
        start, stop = self._bounds(rows)
        return rows[start : (max if isinstance(rows, np.ndarray) else tf.maximum)(stop, start + 1)]

    def batch(self, encoded: Encoded, rows: np.ndarray) -> Batch:
        """Only its own photos' features, but every row's tokens: some choices are made for the whole batch."""
        return encoded.batch(self.of(rows)) | {"tokens": encoded.tokens[rows]}

    def part_of_mean(self, mean: tf.Tensor, terms: tf.Tensor) -> tf.Tensor:
        """What the mean of its own terms adds to the batch's. `terms` counts those of each of the batch's rows."""
        if self.count == 1:
            return mean
        start, stop = self._bounds(terms)
        return mean * tf.cast(tf.reduce_sum(terms[start:stop]) / tf.reduce_sum(terms), mean.dtype)


WHOLE = Shard()
