"""Hiding words in training. It teaches which words are alike, and what to do with unknown ones."""

from vqa_tf.tensorflow_setup import tf
from vqa_tf.text.vocabulary import PAD, UNKNOWN


def seed_from(tokens: tf.Tensor) -> tf.Tensor:
    """A batch's own words seed its random choices, so every replica, and a resumed run, makes the same ones."""
    words = tf.cast(tokens, tf.int64)
    return tf.stack([tf.reduce_sum(words), tf.reduce_sum(tf.cumsum(tf.reshape(words, [-1])))])


def hide_words(tokens: tf.Tensor, share: float) -> tf.Tensor:
    if not share:
        return tokens
    is_hidden = tf.random.stateless_uniform(tf.shape(tokens), seed_from(tokens)) < share
    return tf.where(is_hidden & (tokens != PAD), UNKNOWN, tokens)
