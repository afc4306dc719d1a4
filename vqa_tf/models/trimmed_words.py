"""Cutting off the padding that a whole batch shares."""

from typing import Any

from vqa_tf.tensorflow_setup import keras, tf
from vqa_tf.text.vocabulary import PAD


class TrimmedWords(keras.layers.Layer):
    """From ids (questions, max_words) to (questions, longest). A batch fixed at one question keeps its shape."""

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor((tokens.shape[0], None), "int32")

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        if tokens.shape[0] == 1:
            return tokens
        return tokens[:, : tf.maximum(1, tf.math.count_nonzero(tf.reduce_any(tokens != PAD, axis=0), dtype=tf.int32))]
