"""The decoder's softmax over words: exact for perplexity, sampled for training."""

from typing import Any

from vqa_tf.tensorflow_setup import keras, tf


class WordSoftmax(keras.layers.Layer):
    """From states (positions, width) to logits (positions, words). Its kernel has a row for each word."""

    def __init__(self, words: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = words
        self.seeds = keras.random.SeedGenerator()

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"words": self.words}

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((self.words, input_shape[-1]), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((self.words,), "zeros", name="bias")

    def call(self, states: tf.Tensor) -> tf.Tensor:
        return tf.matmul(states, self.kernel.value, transpose_b=True) + self.bias

    def losses_of(self, states: tf.Tensor, targets: tf.Tensor, samples: int = 0) -> tf.Tensor:
        """Each position's cross-entropy, exact unless `samples` is given.

        With it, the sum over words is exact for the batch's own targets, which hold most of the probability,
        and is estimated without bias for the rest from a uniform sample. Only those rows get a gradient.
        """
        if not samples or self.words <= 2 * samples:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(targets, self(states))
        own, position = tf.unique(targets)
        stride = self.words // samples
        offsets = keras.random.randint((-(-self.words // stride),), 0, stride, seed=self.seeds)
        drawn = tf.range(0, self.words, stride) + offsets  # one word from each run of `stride`
        candidates, _ = tf.unique(tf.concat([own, tf.boolean_mask(drawn, drawn < self.words)], axis=0))
        stands_for = tf.where(tf.range(tf.size(candidates)) < tf.size(own), 1.0, float(stride))
        bias = tf.gather(self.bias.value, candidates) + tf.math.log(stands_for)
        logits = tf.nn.bias_add(tf.matmul(states, tf.gather(self.kernel.value, candidates), transpose_b=True), bias)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(position, logits)
