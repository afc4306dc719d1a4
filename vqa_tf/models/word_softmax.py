"""The decoder's softmax over words: exact for perplexity, sampled for training."""

from typing import Any, NamedTuple

from vqa_tf.tensorflow_setup import keras, tf


class WordSample(NamedTuple):
    words: tf.Tensor
    stands_for: tf.Tensor
    """How many words of the vocabulary each counts as."""


class WordSoftmax(keras.layers.Layer):
    """From states (positions, width) to logits (positions, words). Its kernel has a row for each word."""

    def __init__(self, words: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = words

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"words": self.words}

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((self.words, input_shape[-1]), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((self.words,), "zeros", name="bias")

    def call(self, states: tf.Tensor) -> tf.Tensor:
        return tf.matmul(states, self.kernel.value, transpose_b=True) + self.bias

    def sample(self, targets: tf.Tensor, size: int, seed: tf.Tensor) -> WordSample | None:
        """Words that stand in for all in training, or None if `size` is 0 or would save little.

        The sum over words is then exact for the batch's own `targets`, which hold most of the probability,
        and is estimated without bias for the rest from a uniform sample.
        """
        if not size or self.words <= 2 * size:
            return None
        own, _ = tf.unique(targets)
        stride = self.words // size
        offsets = tf.random.stateless_uniform((-(-self.words // stride),), seed, 0, stride, tf.int32)
        drawn = tf.range(0, self.words, stride) + offsets  # one word from each run of `stride`
        words, _ = tf.unique(tf.concat([own, tf.boolean_mask(drawn, drawn < self.words)], axis=0))
        return WordSample(words, tf.where(tf.range(tf.size(words)) < tf.size(own), 1.0, float(stride)))

    def losses_of(self, states: tf.Tensor, targets: tf.Tensor, sample: WordSample | None = None) -> tf.Tensor:
        """Each position's cross-entropy. With a `sample`, which must hold the targets, only its rows get a gradient."""
        if sample is None:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(targets, self(states))
        position = tf.unique(tf.concat([sample.words, targets], axis=0)).idx[tf.size(sample.words) :]
        bias = tf.gather(self.bias.value, sample.words) + tf.math.log(sample.stands_for)
        logits = tf.nn.bias_add(tf.matmul(states, tf.gather(self.kernel.value, sample.words), transpose_b=True), bias)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(position, logits)
