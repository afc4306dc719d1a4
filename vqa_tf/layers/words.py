"""Layers that skip the padding and the repeats in a batch of questions."""

from typing import Any

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.text.tokenizer import PAD


class _Distinct(keras.layers.Layer):
    """Without `share`, or for a batch fixed at one question, every entry counts as one of its own."""

    def __init__(self, share: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"share": self.share}


class DistinctWords(_Distinct):
    """From ids (questions, steps) to `words` (distinct,) and `rows` (questions, steps), -1 in the padding."""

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
    """From ids (questions, steps) to (distinct, steps), and each question's position among those."""

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor(tokens.shape, "int32"), keras.KerasTensor(tokens.shape[:1], "int32")

    def call(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if not self.share or tokens.shape[0] == 1:
            return tokens, tf.range(tf.shape(tokens)[0])
        distinct, index = tf.raw_ops.UniqueV2(x=tokens, axis=[0])
        return tf.ensure_shape(distinct, (None, tokens.shape[1])), index


class PackedWords(keras.layers.Layer):
    """From (questions, steps, width) and its tokens to a table without the padding, and rows into it."""

    def compute_output_spec(self, x: Any, tokens: Any) -> Any:
        return keras.KerasTensor((None, x.shape[-1]), x.dtype), keras.KerasTensor(tokens.shape, "int32")

    def call(self, x: tf.Tensor, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_word = tokens != PAD
        if tokens.shape[0] == 1:  # shapes must stay fixed on a phone
            return x[0], tf.where(is_word, tf.range(tokens.shape[1])[None], -1)
        rows = tf.reshape(tf.cumsum(tf.reshape(tf.cast(is_word, tf.int32), [-1])), tf.shape(tokens)) - 1
        return tf.gather_nd(x, tf.where(is_word)), tf.where(is_word, rows, -1)


class TrimmedWords(keras.layers.Layer):
    """From ids (questions, max_words) to (questions, longest). A batch fixed at one question keeps its shape."""

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor((tokens.shape[0], None), "int32")

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        if tokens.shape[0] == 1:
            return tokens
        return tokens[:, : tf.maximum(1, tf.math.count_nonzero(tf.reduce_any(tokens != PAD, axis=0), dtype=tf.int32))]


class WeightedWords(keras.layers.Layer):
    """From a table (words, width), and `rows` and `weights` (questions, steps), to (questions, width).

    `rows` is -1 in the padding, where the weight must be 0.
    """

    def compute_output_spec(self, table: Any, rows: Any, weights: Any) -> Any:
        return keras.KerasTensor((rows.shape[0], table.shape[-1]))

    def call(self, table: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if rows.shape[0] == 1:  # shapes must stay fixed on a phone
            return weights @ tf.gather(table, tf.maximum(rows[0], 0))
        places = tf.where(rows >= 0)
        terms = tf.gather(table, tf.gather_nd(rows, places)) * tf.gather_nd(weights, places)[:, None]
        return tf.math.unsorted_segment_sum(terms, places[:, 0], tf.shape(rows)[0])
