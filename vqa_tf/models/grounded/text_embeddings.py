"""The grounded model's frozen table of word and answer embeddings, which share a space with the photos."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.layers.feature_scaler import unit_length
from vqa_tf.models.network import Blueprint
from vqa_tf.text.answers import answer_key
from vqa_tf.text.tokenizer import SPECIAL_WORDS, Vocabulary

_LEVELS_PER_DEVIATION = 20  # int8 then spans six deviations each way

TAUGHT_BONUS = 2.25  # the largest that costs under a point of accuracy on validation questions about known objects
TEXT_VECTORS = "lexicon/vectors"
PER_TEXT_WEIGHTS = (TEXT_VECTORS, "lexicon/presence_factor", "grounded_answers/bonus")
"""Weights with an entry for each word or answer, which `fill_text_embeddings` sets."""


def answer_text(answer: str, vocabulary: Vocabulary) -> str:
    """Return the text under which an answer is embedded."""
    return " ".join(vocabulary.tokenizer(answer)) or answer_key(answer)


def embedded_texts(vocabulary: Vocabulary, answers: Sequence[str]) -> list[str]:
    """Return the table's texts: the vocabulary in id order, then the answers that are not in it."""
    return list(dict.fromkeys([*vocabulary.words, *(answer_text(answer, vocabulary) for answer in answers)]))


class TextEmbeddings(keras.layers.Layer):
    """A frozen table of standardised int8 text vectors, with the statistics that turn cosines into z-scores.

    The *presence* of a text in a photo is their cosine as a z-score over the training photos. The photos'
    covariance gives its deviation for any text, so a text added later needs no photo.

    As a layer, it maps ids to vectors (..., width) and to the factors (...,) that make presences z-scores.

    Args:
        texts: The number of rows in the table.
        width: The size of each vector.
    """

    reads = "vector_0"

    def __init__(self, texts: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.texts, self.width = texts, width

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"texts": self.texts, "width": self.width}

    def build(self, input_shape: Any) -> None:
        def frozen(name: str, *shape: int, dtype: str = "float32") -> Any:
            return self.add_weight(shape, "zeros", dtype, trainable=False, name=name)

        self.vectors = frozen("vectors", self.texts, self.width, dtype="int8")
        self.presence_factor = frozen("presence_factor", self.texts)
        self.text_mean, self.text_deviation = frozen("text_mean", self.width), frozen("text_deviation", self.width)
        self.photo_covariance = frozen("photo_covariance", self.width, self.width)

    def adapt(self, photos: np.ndarray) -> None:
        """Estimate the covariance of the training photos' vectors."""
        covariance = np.cov(unit_length(photos).numpy(), rowvar=False, bias=True)
        # Few photos span few directions, and a text outside them must not get a huge z-score.
        shrinkage = 10 / (10 + len(photos))
        ridge = max(np.trace(covariance), 1e-3) / self.width * np.eye(self.width)
        self.photo_covariance.assign((1 - shrinkage) * covariance + shrinkage * ridge)

    def adapt_to_texts(self, vectors: np.ndarray) -> None:
        """Set the mean and the standard deviation that standardise text vectors."""
        self.text_mean.assign(vectors.mean(axis=0))
        self.text_deviation.assign(vectors.std(axis=0).clip(1e-4))

    def quantized(self, vectors: np.ndarray) -> np.ndarray:
        """Standardise text vectors and round them to int8."""
        standardised = (vectors - self.text_mean.numpy()) / self.text_deviation.numpy()
        return np.rint(standardised * _LEVELS_PER_DEVIATION).clip(-127, 127).astype(np.int8)

    def fill(self, rows: np.ndarray) -> None:
        """Set the table from the `quantized` vectors of all texts but the special words, which stay zero."""
        rows = np.pad(rows, [(len(SPECIAL_WORDS), 0), (0, 0)])
        centred = tf.cast(rows, tf.float32) / _LEVELS_PER_DEVIATION * self.text_deviation
        variance = tf.reduce_sum(centred @ self.photo_covariance.value * centred, axis=1)
        self.vectors.assign(rows)
        self.presence_factor.assign(tf.math.divide_no_nan(1.0, tf.sqrt(variance)))

    def compute_output_spec(self, ids: Any) -> Any:
        return keras.KerasTensor((*ids.shape, self.width)), keras.KerasTensor(ids.shape)

    def call(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        vectors = tf.cast(tf.gather(self.vectors.value, ids), tf.float32) * (1 / _LEVELS_PER_DEVIATION)
        return vectors, tf.gather(self.presence_factor.value, ids)


def restored_vectors(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the text tower's vectors, but for rounding, from a grounded model's weights."""
    return (
        arrays[TEXT_VECTORS] * (arrays["lexicon/text_deviation"] / _LEVELS_PER_DEVIATION) + arrays["lexicon/text_mean"]
    )


def fill_text_embeddings(
    network: keras.Model,
    blueprint: Blueprint,
    embed: Callable[[Sequence[str]], np.ndarray],
    known: Mapping[str, np.ndarray],
) -> None:
    """Fill the table of texts. `known` holds an earlier model's rows by text; only other texts go to `embed`."""
    text_embeddings, head = network.get_layer("lexicon"), network.get_layer("grounded_answers")
    rows = dict(known)
    texts = embedded_texts(blueprint.vocabulary, blueprint.answers)[len(SPECIAL_WORDS) :]
    if new := [text for text in texts if text not in rows]:
        vectors = embed(new)
        if not known:
            text_embeddings.adapt_to_texts(vectors)
        rows.update(zip(new, text_embeddings.quantized(vectors), strict=True))
    text_embeddings.fill(np.stack([rows[text] for text in texts]))
    sizes = [len(group) for group in blueprint.answer_groups.split(blueprint.answers)]
    head.bonus.assign(np.repeat([0, TAUGHT_BONUS, 0], sizes))
