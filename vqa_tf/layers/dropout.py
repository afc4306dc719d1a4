"""A dropout layer that draws one random byte for each value, which is faster on a CPU than Keras's own."""

from vqa_tf.core.tensorflow_setup import keras, tf

_LEVELS = 256


class Dropout(keras.layers.Dropout):
    """Dropout whose rate is rounded to a multiple of 1/256.

    Random numbers are most of the stock layer's cost on a CPU, so this draws only a byte for each value. Kept values
    are scaled by the rounded rate, so the mean is unchanged. The arguments are those of `keras.layers.Dropout`.
    """

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        dropped = min(round(self.rate * _LEVELS), _LEVELS - 1)
        if not (training and dropped):
            return x
        shape = tf.shape(x)
        if self.noise_shape:
            shape = tf.stack([size or shape[axis] for axis, size in enumerate(self.noise_shape)])
        count, seed = tf.reduce_prod(shape), self.seed_generator.next()
        random_ints = tf.random.stateless_uniform([(count + 3) // 4], seed, None, None, tf.int32, alg="philox")
        draws = tf.reshape(tf.reshape(tf.bitcast(random_ints, tf.uint8), [-1])[:count], shape)
        return tf.ensure_shape(x * tf.where(draws >= dropped, _LEVELS / (_LEVELS - dropped), 0.0), x.shape)
