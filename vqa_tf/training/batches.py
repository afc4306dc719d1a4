"""Training batches: their order, their word dropout, and their division among replicas."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqa_tf.answering.batches import Batch, EncodedQuestions
from vqa_tf.core.graphs import batch_specs, without_autograph
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.text.tokenizer import PAD, UNKNOWN

_MAX_RUN_LENGTH = 8

Batches = Callable[[int, Sequence["Shard"]], tf.data.Dataset]
"""Makes a dataset that starts at a given step and yields a batch per shard. A step always has the same rows."""


@dataclass(frozen=True)
class Shard:
    """One replica's part of a batch. Its rows are consecutive, which keeps a photo's questions together.

    If a batch has fewer rows than there are shards, an empty shard borrows one row and gives it no weight.
    """

    index: int = 0
    count: int = 1

    def _bounds(self, rows: Any) -> tuple[Any, Any]:
        size = len(rows) if isinstance(rows, np.ndarray) else tf.shape(rows)[0]
        return size * self.index // self.count, size * (self.index + 1) // self.count

    def of(self, rows: Any) -> Any:
        """Return this shard's part of an array or tensor that covers the whole batch."""
        if self.count == 1:
            return rows
        start, stop = self._bounds(rows)
        return rows[start : (max if isinstance(rows, np.ndarray) else tf.maximum)(stop, start + 1)]

    def batch(self, encoded: EncodedQuestions, rows: np.ndarray) -> Batch:
        """Return this shard's features with every row's tokens, since some random choices span the whole batch."""
        return encoded.batch(self.of(rows)) | {"tokens": encoded.tokens[rows]}

    def part_of_mean(self, mean: tf.Tensor, terms: tf.Tensor) -> tf.Tensor:
        """Weight this shard's mean so that the shards sum to the batch's. `terms` counts each row's terms."""
        if self.count == 1:
            return mean
        start, stop = self._bounds(terms)
        return mean * tf.cast(tf.reduce_sum(terms[start:stop]) / tf.reduce_sum(terms), mean.dtype)


WHOLE = Shard()


def batch_size_for(rows: int, default: int) -> int:
    """Return `default`, or less for small data, which would otherwise get only a few steps per epoch."""
    return int(np.clip(rows // 50, 32, default))


def shuffled_by_photo(photo: np.ndarray, batch_size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random order of rows with each photo's questions in short runs, which share its projection."""
    run_length = np.clip(batch_size // 16, 1, _MAX_RUN_LENGTH)  # a batch still needs many photos
    rows = rng.permutation(len(photo))
    rows = rows[np.argsort(photo[rows], kind="stable")]
    rank_in_photo = np.arange(len(rows)) - np.searchsorted(photo[rows], photo[rows])
    run = np.cumsum(rank_in_photo % run_length == 0) - 1
    return rows[np.argsort(rng.permutation(run[-1] + 1)[run], kind="stable")]


class ShuffledBatches:
    """Training batches that are reshuffled every epoch, and can start at any step.

    `photo` holds each row's photo index. `batch_of` makes a shard's batch from the positions of the whole batch's rows.
    `pool` is the number of rows at the end that take turns, and the number of them in each epoch.
    """

    def __init__(
        self,
        photo: np.ndarray,
        batch_size: int,
        seed: int,
        batch_of: Callable[[np.ndarray, Shard], Batch],
        pool: tuple[int, int] = (0, 0),
    ) -> None:
        pooled, from_pool = pool
        regular = len(photo) - pooled
        self.steps_per_epoch = -(-(regular + from_pool) // batch_size)
        self._batch_of = batch_of

        @functools.lru_cache(maxsize=1)
        def epoch_rows(epoch: int) -> list[np.ndarray]:
            rows = np.r_[:regular, regular + (epoch * from_pool + np.arange(from_pool)) % max(pooled, 1)]
            order = shuffled_by_photo(photo[rows], batch_size, np.random.default_rng([seed, epoch]))
            return np.array_split(rows[order], self.steps_per_epoch)

        self._epoch_rows = epoch_rows

    def __call__(self, first_step: int, shards: Sequence[Shard]) -> tf.data.Dataset:
        def batches(step: int) -> tuple[Batch, ...]:
            epoch, index = divmod(int(step), self.steps_per_epoch)
            return tuple(self._batch_of(self._epoch_rows(epoch)[index], shard) for shard in shards)

        layout = tuple(map(batch_specs, batches(first_step)))
        specs = tf.nest.flatten(layout)

        def load(step: tf.Tensor) -> tuple[dict[str, tf.Tensor], ...]:
            types = [spec.dtype for spec in specs]
            arrays = tf.numpy_function(lambda step: tf.nest.flatten(batches(step)), [step], types)
            shaped = [tf.ensure_shape(array, spec.shape) for array, spec in zip(arrays, specs, strict=True)]
            return tf.nest.pack_sequence_as(layout, shaped)

        return tf.data.Dataset.counter(first_step).map(without_autograph(load)).prefetch(2)


def seed_from(tokens: tf.Tensor) -> tf.Tensor:
    """Derive a seed from a batch's tokens, so that every replica, and a resumed run, makes the same choices."""
    words = tf.cast(tokens, tf.int64)
    return tf.stack([tf.reduce_sum(words), tf.reduce_sum(tf.cumsum(tf.reshape(words, [-1])))])


def hide_words(tokens: tf.Tensor, share: float) -> tf.Tensor:
    """Apply word dropout, which replaces a random `share` of the words with the unknown token."""
    if not share:
        return tokens
    is_hidden = tf.random.stateless_uniform(tf.shape(tokens), seed_from(tokens)) < share
    return tf.where(is_hidden & (tokens != PAD), UNKNOWN, tokens)
