"""A weighted sum of each question's words, which spends nothing on padding."""

from typing import Any

from vqa_tf.tensorflow_setup import keras, tf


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
