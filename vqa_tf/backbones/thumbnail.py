"""A photo's own colours at 8 x 8 pixels: a baseline that needs no download."""

from vqa_tf.backbones import porting
from vqa_tf.tensorflow_setup import keras


def build(size: int) -> keras.Model:
    pixels, x = porting.scaled_pixels(size)
    x = keras.layers.AveragePooling2D(size // 8)(x)
    corners = [x[:, row::2, column::2] for row in (0, 1) for column in (0, 1)]
    grid = keras.layers.concatenate(corners)  # (photos, 4, 4, 12)
    return keras.Model(pixels, {"vector": keras.layers.Flatten()(x), "grid": grid}, name="thumbnail")
