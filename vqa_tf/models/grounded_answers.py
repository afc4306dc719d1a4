"""The grounded model's logits. No weight belongs to one answer, so a new answer is scored as a trained one is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vqa_tf.models.lexicon import Lexicon
from vqa_tf.tensorflow_setup import keras, tf


class GroundedAnswers(keras.layers.Layer):
    """An answer's logit is the sum of a match with its text vector, its presence in what the model looked at,
    a pointer if the question contains it, and a fixed bonus if it was taught.

    `rows` are the answers' rows in the lexicon. In training, the logits stop after the first `trained`:
    the rest would only ever be wrong, and the model would learn to avoid them.

    Call arguments:
        wanted: (questions, width), the kind of answer that is called for.
        evidence: (questions, width), a photo vector whose product with a text's gives its presence.
        pointers: (questions, steps), how much each word of the question asks to be the answer.
        tokens: (questions, steps).
    """

    def __init__(self, lexicon: Lexicon, rows: Sequence[int], trained: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lexicon, self.rows, self.trained = lexicon, np.array(rows, np.int32), trained

    def build(self, wanted_shape: tuple[int, ...]) -> None:
        self.bonus = self.add_weight((len(self.rows),), "zeros", trainable=False, name="bonus")

    def compute_output_spec(self, wanted: Any, *_: Any, training: bool = False) -> Any:
        return keras.KerasTensor((wanted.shape[0], len(self.rows)))

    def call(
        self, wanted: tf.Tensor, evidence: tf.Tensor, pointers: tf.Tensor, tokens: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        rows = self.rows[: self.trained] if training else self.rows
        vectors, factors = self.lexicon(tf.constant(rows))
        # One product for both, so that an export holds the answers' vectors once.
        match, presence = tf.split(tf.matmul(tf.concat([wanted, evidence], axis=0), vectors, transpose_b=True), 2)

        question = tf.broadcast_to(tf.range(tf.shape(tokens)[0])[:, None], tf.shape(tokens))
        column_of = np.full(self.lexicon.texts, -1, np.int32)  # for words that are no answer
        column_of[rows] = np.arange(len(rows))
        columns = tf.gather(column_of, tokens)
        places = tf.stack([question, tf.maximum(columns, 0)], axis=-1)
        pointed = tf.scatter_nd(places, tf.where(columns < 0, 0.0, pointers), tf.shape(match))

        logits = match + presence * factors + pointed
        return logits if training else logits + self.bonus
