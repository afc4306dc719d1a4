"""A batch's distinct words, so that work on a word is done once."""

from typing import Any

from vqa_tf.tensorflow_setup import keras, tf
from vqa_tf.text.vocabulary import PAD


class DistinctWords(keras.layers.Layer):
    """From ids (questions, steps) to `words` (distinct,) and `rows` (questions, steps), -1 in the padding.

    Without `share`, or for a batch fixed at one question, every position counts as a word of its own.
    """

    def __init__(self, share: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"share": self.share}

    def compute_output_spec(self, tokens: Any) -> Any:
        return keras.KerasTensor((None,), "int32"), keras.KerasTensor(tokens.shape, "int32")

    def call(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        words = tf.reshape(tokens, [-1])
        if self.share and tokens.shape[0] != 1:
            words, rows = tf.unique(words)
        else:
            rows = tf.range(tf.size(words))
        return words, tf.where(tokens == PAD, -1, tf.reshape(rows, (-1, tokens.shape[1])))
