"""Shuffled batches, as a function of the step alone, so that a resumed run sees the same ones."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from vqa_tf.datasets import without_autograph
from vqa_tf.models.batches import Batch
from vqa_tf.models.graph_function import batch_specs
from vqa_tf.tensorflow_setup import tf
from vqa_tf.training.shard import Shard

_LONGEST_RUN = 8


def batch_size_for(rows: int, usual: int) -> int:
    """Smaller for small data, which would otherwise get only a few steps an epoch."""
    return int(np.clip(rows // 50, 32, usual))


def shuffled_by_photo(photo: np.ndarray, batch_size: int, random: np.random.Generator) -> np.ndarray:
    """An order of the rows in which a photo's questions come in short runs, and so share its projection."""
    run_length = np.clip(batch_size // 16, 1, _LONGEST_RUN)  # a batch still needs many photos
    rows = random.permutation(len(photo))
    rows = rows[np.argsort(photo[rows], kind="stable")]
    rank_in_photo = np.arange(len(rows)) - np.searchsorted(photo[rows], photo[rows])
    run = np.cumsum(rank_in_photo % run_length == 0) - 1
    return rows[np.argsort(random.permutation(run[-1] + 1)[run], kind="stable")]


class ShuffledBatches:
    """`photo` gives each row's photo, and `batch_of` makes a shard's batch from the positions of all rows."""

    def __init__(
        self, photo: np.ndarray, batch_size: int, seed: int, batch_of: Callable[[np.ndarray, Shard], Batch]
    ) -> None:
        self.steps_per_epoch = -(-len(photo) // batch_size)
        self._batch_of = batch_of

        @functools.lru_cache(maxsize=1)
        def epoch_rows(epoch: int) -> list[np.ndarray]:
            order = shuffled_by_photo(photo, batch_size, np.random.default_rng([seed, epoch]))
            return np.array_split(order, self.steps_per_epoch)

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
