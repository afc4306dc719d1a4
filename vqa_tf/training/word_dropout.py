"""Hiding words in training. It teaches which words are alike, and what to do with unknown ones."""

from vqa_tf.tensorflow_setup import tf
from vqa_tf.text.vocabulary import PAD, UNKNOWN


def hide_words(tokens: tf.Tensor, share: float) -> tf.Tensor:
    """The batch's own words seed the choice, so a resumed run repeats it with no state to save."""
    if not share:
        return tokens
    words = tf.cast(tokens, tf.int64)
    seed = [tf.reduce_sum(words), tf.reduce_sum(tf.cumsum(tf.reshape(words, [-1])))]
    return tf.where((tf.random.stateless_uniform(tf.shape(tokens), seed) < share) & (tokens != PAD), UNKNOWN, tokens)
