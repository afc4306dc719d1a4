"""The grounded model's logits, which score an answer that training never had as they do a rare one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vqa_tf.models.lexicon import Lexicon
from vqa_tf.tensorflow_setup import keras, tf

HIDDEN_SHARE = 0.5
PER_ANSWER = 0
MATCH = 1.0


class GroundedAnswers(keras.layers.Layer):
    """An answer's logit is the sum of a match with its text vector, its presence in what the model looked at,
    a pointer if the question contains it, a learnt logit if it is common, and a fixed bonus.

    Answers come in the order common, rare, then those that training never had. In training, the logits stop
    after the rare ones: the rest would only ever be wrong, and the model would learn to avoid them.

    Call arguments:
        hidden: (questions, units).
        evidence: (questions, width), a photo vector whose product with a text's gives its presence.
        pointers: (questions, words), how much each word of the question asks to be the answer.
        tokens: (questions, words).
    """

    def __init__(self, lexicon: Lexicon, rows: Sequence[int], common: int, trained: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lexicon, self.rows, self.common, self.trained = lexicon, np.array(rows, np.int32), common, trained
        self.match = keras.layers.Dense(lexicon.width, name="match")
        self.seeds = keras.random.SeedGenerator()

    def build(self, hidden_shape: tuple[int, ...]) -> None:
        self.match.build(hidden_shape)
        self.kernel = self.add_weight((hidden_shape[-1], self.common), "zeros", name="kernel")
        self.bias = self.add_weight((self.common,), "zeros", name="bias")
        self.bonus = self.add_weight((len(self.rows),), "zeros", trainable=False, name="bonus")

    def compute_output_spec(self, hidden: Any, *_: Any, training: bool = False) -> Any:
        return keras.KerasTensor((hidden.shape[0], len(self.rows)))

    def call(
        self, hidden: tf.Tensor, evidence: tf.Tensor, pointers: tf.Tensor, tokens: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        rows = self.rows[: self.trained] if training else self.rows
        vectors, factors = self.lexicon(tf.constant(rows))
        # One product for both, so that an export holds the table once.
        queries = tf.concat([self.match(hidden) * self.lexicon.width**-0.5 * MATCH, evidence], axis=0)
        match, presence = tf.split(tf.matmul(queries, vectors, transpose_b=True), 2)

        question = tf.broadcast_to(tf.range(tf.shape(tokens)[0])[:, None], tf.shape(tokens))
        slot = np.full(self.lexicon.texts, len(rows), np.int32)  # words that are no answer share a spare column
        slot[rows] = np.arange(len(rows))
        places = tf.stack([question, tf.gather(slot, tokens)], axis=-1)
        pointed = tf.scatter_nd(places, pointers, (tf.shape(tokens)[0], len(rows) + 1))[:, :-1]

        learnt = hidden @ self.kernel.value + self.bias
        if training and HIDDEN_SHARE:
            learnt *= tf.cast(
                keras.random.uniform((1, self.common) if PER_ANSWER else (tf.shape(hidden)[0], 1), seed=self.seeds)
                >= HIDDEN_SHARE,
                tf.float32,
            )
        logits = match + presence * factors + pointed + tf.pad(learnt, [[0, 0], [0, len(rows) - self.common]])
        return logits if training else logits + self.bonus
