"""Encoding questions as batches of arrays, and scoring whole files of them with a Keras network."""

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
_CONCURRENT_BATCHES = 2
_MAX_EMBEDDING_VALUES = 1 << 26

Batch = dict[str, np.ndarray]


@dataclass(frozen=True)
class EncodedQuestions:
    """The token ids of some questions, with the stored features of their photos."""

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
        """Return the network's inputs for these rows. Each distinct photo's features appear once."""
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
        """Yield batches of rows sorted by their tokens, so that neighbours share prefixes."""
        return self.in_batches(np.lexsort(self.tokens.T[::-1]))

    def in_batches(self, order: np.ndarray) -> Iterator[np.ndarray]:
        """Cut `order`, of questions or photos, into batches as large as memory comfortably allows."""
        values = sum(stored.data[0].size for stored in self.features.values())
        return chunked(order, min(_MAX_QUESTIONS, max(16, _MAX_FEATURE_VALUES // max(values, 1))))


class BulkScorer:
    """Scores many questions, in the order that saves the most work for the network.

    `part_scores` runs a part of the network on a batch of tensors, and returns its `scores`.
    """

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
        """Embed many photos first, so that their questions can be sorted to share the most prefixes."""
        embedding_values = sum(np.prod(embedding.shape[1:]) for embedding in self._network.image_encoder.outputs)
        for rows in chunked(
            np.argsort(encoded.photo, kind="stable"), max(1, _MAX_EMBEDDING_VALUES // embedding_values)
        ):
            photos, index = np.unique(encoded.photo[rows], return_inverse=True)
            embedded = EncodedQuestions(encoded.tokens[rows], index, self._image_embeddings(encoded, photos))
            for positions, scores in _scored(self._question_model, embedded, embedded.in_question_order()):
                yield rows[positions], scores

    def _image_embeddings(self, encoded: EncodedQuestions, photos: np.ndarray) -> dict[str, StoredRows]:
        parts = _overlapped(lambda batch: self._image_encoder(encoded.of_photos(batch)), encoded.in_batches(photos))
        return tf.nest.map_structure(
            lambda *embeddings: StoredRows(np.concatenate(embeddings), np.arange(len(photos))), *parts
        )


def _scored(run: Callable[[Batch], Batch], encoded: EncodedQuestions, batches: Iterable[np.ndarray]) -> ScoreBatches:
    return _overlapped(lambda rows: (rows, run(encoded.batch(rows))["scores"]), batches)


def _overlapped(work: Callable[[np.ndarray], Any], batches: Iterable[np.ndarray]) -> Iterator[Any]:
    """Map `work` over the batches on threads, since one batch's small ops and the caller leave cores idle."""
    with ThreadPoolExecutor(_CONCURRENT_BATCHES) as pool:
        yield from pool.map(work, batches, buffersize=_CONCURRENT_BATCHES)
