"""Scoring many questions, in the order that lets a network share the most work."""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from vqa_tf.answering.answerer import Scored
from vqa_tf.features.shelf import Rows
from vqa_tf.models.batches import Batch, Encoded
from vqa_tf.models.graph_function import as_inputs, graph_function
from vqa_tf.models.network import Network
from vqa_tf.parts import in_parts
from vqa_tf.tensorflow_setup import keras, tf

_BATCHES_AT_ONCE = 2
_MOST_CODE_VALUES = 1 << 26


class BulkScorer:
    """`part_scores` runs a part of the network on a batch of tensors, and gives its `scores`."""

    def __init__(self, network: Network, part_scores: Callable[[keras.Model, Batch], dict[str, tf.Tensor]]) -> None:
        self._network = network
        self._whole = graph_function(functools.partial(part_scores, network.whole))
        self._question_half = graph_function(functools.partial(part_scores, network.question_half))
        self._photo_half = graph_function(lambda batch: network.photo_half(as_inputs(network.photo_half, batch)))

    def __call__(self, encoded: Encoded) -> Scored:
        if not encoded.features:
            return _scored(self._whole, encoded, encoded.in_question_order())
        if self._network.photo_comes_last:
            return self._photos_first(encoded)
        return _scored(self._whole, encoded, encoded.in_photo_order())

    def _photos_first(self, encoded: Encoded) -> Scored:
        """Once many photos have their codes, their questions can be sorted, so that most openings are shared."""
        code_values = sum(np.prod(code.shape[1:]) for code in self._network.photo_half.outputs)
        for rows in in_parts(np.argsort(encoded.photo, kind="stable"), max(1, _MOST_CODE_VALUES // code_values)):
            photos, index = np.unique(encoded.photo[rows], return_inverse=True)
            coded = Encoded(encoded.tokens[rows], index, self._codes(encoded, photos))
            for own, scores in _scored(self._question_half, coded, coded.in_question_order()):
                yield rows[own], scores

    def _codes(self, encoded: Encoded, photos: np.ndarray) -> dict[str, Rows]:
        parts = _overlapped(lambda some: self._photo_half(encoded.of_photos(some)), encoded.in_batches(photos))
        return tf.nest.map_structure(lambda *codes: Rows(np.concatenate(codes), np.arange(len(photos))), *parts)


def _scored(run: Callable[[Batch], Batch], encoded: Encoded, batches: Iterable[np.ndarray]) -> Scored:
    return _overlapped(lambda rows: (rows, run(encoded.batch(rows))["scores"]), batches)


def _overlapped(work: Callable[[np.ndarray], Any], batches: Iterable[np.ndarray]) -> Iterator[Any]:
    """One batch's small steps, and the caller's own work, leave cores idle that another batch can use."""
    with ThreadPoolExecutor(_BATCHES_AT_ONCE) as pool:
        yield from pool.map(work, batches, buffersize=_BATCHES_AT_ONCE)
