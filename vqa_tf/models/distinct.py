"""A batch's distinct words or questions, so that work on each is done once."""

from typing import Any

from vqa_tf.tensorflow_setup import keras, tf
from vqa_tf.text.vocabulary import PAD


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
