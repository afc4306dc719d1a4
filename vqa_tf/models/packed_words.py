"""Words with inputs of their own, as the table and rows that `PrefixLSTM` takes."""

from typing import Any

from vqa_tf.tensorflow_setup import keras, tf
from vqa_tf.text.vocabulary import PAD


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
