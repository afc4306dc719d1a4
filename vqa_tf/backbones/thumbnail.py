"""A baseline that needs no download: its features are raw pixels, 8 x 8 for the vector and for each cell."""

from vqa_tf.backbones import porting
from vqa_tf.core.tensorflow_setup import keras

_SIDE = 8


def build(size: int) -> keras.Model:
    """Build the network for square photos of `size` pixels."""
    pixels, x = porting.scaled_pixels(size)
    cells = size // _SIDE
    vector = keras.layers.Flatten()(keras.layers.AveragePooling2D(cells)(x))
    strips = keras.ops.reshape(x, (-1, _SIDE, cells, _SIDE * 3))  # (photos * cell rows, y, cell column, x and colour)
    grid = keras.ops.reshape(keras.ops.transpose(strips, (0, 2, 1, 3)), (-1, cells, cells, _SIDE * _SIDE * 3))
    return keras.Model(pixels, {"vector": vector, "grid": grid}, name="thumbnail")
