"""Questions as arrays, and the batches that a network takes."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqa_tf.answering.classifier import ScoreBatches
from vqa_tf.core.arrays import chunked, factorize
from vqa_tf.core.graphs import as_inputs, graph_function
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.example import Example
from vqa_tf.features.inputs import PhotoInputs
from vqa_tf.features.store import StoredRows
from vqa_tf.models.network import Network
from vqa_tf.text.tokenizer import Vocabulary

_MAX_QUESTIONS = 3500
_MAX_FEATURE_VALUES = 1 << 22

Batch = dict[str, np.ndarray]


@dataclass(frozen=True)
class EncodedQuestions:
    tokens: np.ndarray  # (questions, max_words)
    photo: np.ndarray  # (questions,), positions in each of `features`
    features: dict[str, StoredRows]

    @classmethod
    def of(
        cls, examples: Sequence[Example], vocabulary: Vocabulary, max_words: int, inputs: PhotoInputs
    ) -> EncodedQuestions:
        images, photo = factorize(example.image for example in examples)
        tokens = vocabulary.encode([example.question for example in examples], max_words)
        return cls(tokens, photo, inputs.stored(images))

    def __len__(self) -> int:
        return len(self.tokens)

    def batch(self, rows: np.ndarray) -> Batch:
        batch = {"tokens": self.tokens[rows]}
        if self.features:
            photos, index = np.unique(self.photo[rows], return_inverse=True)
            batch["photo_index"] = index.astype(np.int32)
            batch |= self.of_photos(photos)
        return batch

    def of_photos(self, photos: np.ndarray) -> Batch:
        return {name: stored[photos] for name, stored in self.features.items()}

    def in_photo_order(self) -> Iterator[np.ndarray]:
        return self.in_batches(np.argsort(self.photo, kind="stable"))

    def in_question_order(self) -> Iterator[np.ndarray]:
        return self.in_batches(np.lexsort(self.tokens.T[::-1]))

    def in_batches(self, order: np.ndarray) -> Iterator[np.ndarray]:
        """Questions or photos for prediction, in batches as large as memory comfortably allows."""
        values = sum(stored.data[0].size for stored in self.features.values())
        return chunked(order, min(_MAX_QUESTIONS, max(16, _MAX_FEATURE_VALUES // max(values, 1))))


_BATCHES_AT_ONCE = 2
_MAX_EMBEDDING_VALUES = 1 << 26


class BulkScorer:
    """`part_scores` runs a part of the network on a batch of tensors, and gives its `scores`."""

    def __init__(self, network: Network, part_scores: Callable[[keras.Model, Batch], dict[str, tf.Tensor]]) -> None:
        self._network = network
        self._full_model = graph_function(functools.partial(part_scores, network.full_model))
        self._question_model = graph_function(functools.partial(part_scores, network.question_model))
        self._image_encoder = graph_function(
            lambda batch: network.image_encoder(as_inputs(network.image_encoder, batch))
        )

    def __call__(self, encoded: EncodedQuestions) -> ScoreBatches:
        if not encoded.features:
            return _scored(self._full_model, encoded, encoded.in_question_order())
        if self._network.photo_comes_last:
            return self._photos_first(encoded)
        return _scored(self._full_model, encoded, encoded.in_photo_order())

    def _photos_first(self, encoded: EncodedQuestions) -> ScoreBatches:
        """Once many photos have their codes, their questions can be sorted, so that most openings are shared."""
        code_values = sum(np.prod(code.shape[1:]) for code in self._network.image_encoder.outputs)
        for rows in chunked(np.argsort(encoded.photo, kind="stable"), max(1, _MAX_EMBEDDING_VALUES // code_values)):
            photos, index = np.unique(encoded.photo[rows], return_inverse=True)
            coded = EncodedQuestions(encoded.tokens[rows], index, self._codes(encoded, photos))
            for own, scores in _scored(self._question_model, coded, coded.in_question_order()):
                yield rows[own], scores

    def _codes(self, encoded: EncodedQuestions, photos: np.ndarray) -> dict[str, StoredRows]:
        parts = _overlapped(lambda some: self._image_encoder(encoded.of_photos(some)), encoded.in_batches(photos))
        return tf.nest.map_structure(lambda *codes: StoredRows(np.concatenate(codes), np.arange(len(photos))), *parts)


def _scored(run: Callable[[Batch], Batch], encoded: EncodedQuestions, batches: Iterable[np.ndarray]) -> ScoreBatches:
    return _overlapped(lambda rows: (rows, run(encoded.batch(rows))["scores"]), batches)


def _overlapped(work: Callable[[np.ndarray], Any], batches: Iterable[np.ndarray]) -> Iterator[Any]:
    """One batch's small steps, and the caller's own work, leave cores idle that another batch can use."""
    with ThreadPoolExecutor(_BATCHES_AT_ONCE) as pool:
        yield from pool.map(work, batches, buffersize=_BATCHES_AT_ONCE)
