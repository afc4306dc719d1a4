"""Layers that avoid work on padding and on repeated words in a batch of questions.

Several return a table of vectors with `rows`, an array (questions, steps) of indices into it that is -1 in the padding.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.text.tokenizer import PAD


class _Distinct(keras.layers.Layer):
    """The base of layers that remove duplicates. They keep them if `share` is False or the batch size is fixed at 1."""

    def __init__(self, share: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"share": self.share}


class DistinctWords(_Distinct):
    """A layer that finds the distinct words in a batch of ids (questions, steps).

    Returns:
        words: (distinct,), the word ids.
        rows: (questions, steps), indices into `words`, with -1 in the padding.
    """

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor((None,), "int32"), keras.KerasTensor(tokens.shape, "int32")

    def call(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        words = tf.reshape(tokens, [-1])
        if self.share and tokens.shape[0] != 1:
            words, rows = tf.unique(words)
        else:
            rows = tf.range(tf.size(words))
        return words, tf.where(tokens == PAD, -1, tf.reshape(rows, tf.shape(tokens)))


class DistinctQuestions(_Distinct):
    """A layer that finds the distinct questions in a batch of ids (questions, steps).

    Returns:
        distinct: (distinct, steps), the questions.
        index: (questions,), each question's index in `distinct`.
    """

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor(tokens.shape, "int32"), keras.KerasTensor(tokens.shape[:1], "int32")

    def call(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if not self.share or tokens.shape[0] == 1:
            return tokens, tf.range(tf.shape(tokens)[0])
        distinct, index = tf.raw_ops.UniqueV2(x=tokens, axis=[0])
        return tf.ensure_shape(distinct, (None, tokens.shape[1])), index


class PackedWords(keras.layers.Layer):
    """A layer that removes the padding from vectors (questions, steps, width), given their token ids.

    Returns:
        table: (words, width), the vectors. It keeps the padding if the batch size is fixed at one.
        rows: (questions, steps), indices into `table`, with -1 in the padding.
    """

    def compute_output_spec(self, x: Any, tokens: Any) -> Any:
        return keras.KerasTensor((None, x.shape[-1]), x.dtype), keras.KerasTensor(tokens.shape, "int32")

    def call(self, x: tf.Tensor, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_word = tokens != PAD
        if tokens.shape[0] == 1:  # shapes must stay fixed in a TFLite export
            return x[0], tf.where(is_word, tf.range(tokens.shape[1])[None], -1)
        rows = tf.reshape(tf.cumsum(tf.reshape(tf.cast(is_word, tf.int32), [-1])), tf.shape(tokens)) - 1
        return tf.gather_nd(x, tf.where(is_word)), tf.where(is_word, rows, -1)


class TrimmedWords(keras.layers.Layer):
    """A layer that trims ids (questions, max_words) to the longest question, unless the batch size is fixed at 1."""

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor((tokens.shape[0], None), "int32")

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        if tokens.shape[0] == 1:
            return tokens
        return tokens[:, : tf.maximum(1, tf.math.count_nonzero(tf.reduce_any(tokens != PAD, axis=0), dtype=tf.int32))]


class WeightedWords(keras.layers.Layer):
    """A layer that computes a weighted sum of each question's word vectors, of shape (questions, width).

    Call arguments:
        table: (words, width), the vectors.
        rows: (questions, steps), indices into `table`, with -1 in the padding.
        weights: (questions, steps), which must be 0 in the padding.
    """

    def compute_output_spec(self, table: Any, rows: Any, weights: Any) -> Any:
        return keras.KerasTensor((rows.shape[0], table.shape[-1]))

    def call(self, table: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if rows.shape[0] == 1:  # shapes must stay fixed in a TFLite export
            return weights @ tf.gather(table, tf.maximum(rows[0], 0))
        positions = tf.where(rows >= 0)
        terms = tf.gather(table, tf.gather_nd(rows, positions)) * tf.gather_nd(weights, positions)[:, None]
        return tf.math.unsorted_segment_sum(terms, positions[:, 0], tf.shape(rows)[0])


class JoinedPhrases(keras.layers.Layer):
    """A layer that gives both words of a known phrase the phrase's own id, in a batch of ids (questions, steps).

    Args:
        phrases: The id of each phrase, by the ids of its first and second words.
        words: The size of the vocabulary.
    """

    def __init__(self, phrases: Mapping[tuple[int, int], int], words: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        ending_in = defaultdict(list)
        for (first, second), phrase in phrases.items():
            ending_in[second].append((first, phrase))
        # A row of (first word, phrase) pairs for each second word, and row 0 for all the other words.
        self.row_of = np.zeros(words, np.int32)
        self.pairs = np.zeros((1 + len(ending_in), max(map(len, ending_in.values()), default=1), 2), np.int32)
        for row, (second, pairs) in enumerate(ending_in.items(), start=1):
            self.row_of[second], self.pairs[row, : len(pairs)] = row, pairs

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor(tokens.shape, "int32")

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        firsts, phrases = tf.unstack(tf.gather(self.pairs, tf.gather(self.row_of, tokens)), axis=-1)
        previous = tf.pad(tokens[:, :-1], [[0, 0], [1, 0]])
        ending = tf.reduce_max(tf.where(firsts == previous[..., None], phrases, 0), axis=-1)
        starting = tf.pad(ending[:, 1:], [[0, 0], [0, 1]])
        return tf.where(starting > 0, starting, tf.where(ending > 0, ending, tokens))
