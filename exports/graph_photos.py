"""Decoding and preparing photos on core TensorFlow ops, as `open_photo` and `Preparation` do in Python."""

from collections.abc import Sequence

from vqa_tf.datasets import untuned, without_autograph
from vqa_tf.exports.graph_exif import orientation, upright
from vqa_tf.images.photos import MAX_PIXELS
from vqa_tf.images.preparation import Preparation
from vqa_tf.tensorflow_setup import tf


def decode_photos(files: tf.Tensor, preparations: Sequence[Preparation]) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Whether each file could be read, and for each preparation uint8 pixels (files, size, size, 3)."""
    count = tf.size(files, tf.int64)

    def prepared(index: tf.Tensor) -> tuple[tf.Tensor, tuple[tf.Tensor, ...]]:
        image = decode_photo(files[index])
        return index, (tf.constant(1, tf.uint8), *(prepare(image, preparation) for preparation in preparations))

    def place(arrays: tuple[tf.Tensor, ...], row: tuple) -> tuple[tf.Tensor, ...]:
        index, values = row
        return tuple(
            tf.tensor_scatter_nd_update(array, [[index]], [value]) for array, value in zip(arrays, values, strict=True)
        )

    # A dataset is the only place where a graph can survive an op's failure.
    decoded = tf.data.Dataset.range(count).map(without_autograph(prepared)).ignore_errors()
    shapes = [(), *((preparation.size, preparation.size, 3) for preparation in preparations)]
    blank = tuple(tf.zeros((count, *shape), tf.uint8) for shape in shapes)
    ok, *pixels = untuned(decoded).reduce(blank, without_autograph(place))
    return ok > 0, pixels


def decode_photo(file: tf.Tensor) -> tf.Tensor:
    """Upright RGB as float32 (height, width, 3), on white where it was transparent."""

    def jpeg() -> tf.Tensor:
        pixels = tf.reduce_prod(tf.image.extract_jpeg_shape(file, tf.int64)[:2])
        with tf.control_dependencies([tf.debugging.assert_less_equal(pixels, tf.constant(MAX_PIXELS, tf.int64))]):
            return tf.cast(tf.io.decode_jpeg(file, channels=3, dct_method="INTEGER_ACCURATE"), tf.float32)

    def other() -> tf.Tensor:
        channels = tf.cond(
            tf.strings.substr(file, 0, 4) == b"\x89PNG",
            lambda: tf.io.decode_png(file, channels=4),
            lambda: tf.raw_ops.DecodeImage(contents=file, expand_animations=False),
        )
        x = tf.cast(tf.ensure_shape(channels, (None, None, None)), tf.float32)
        alpha = tf.cond(tf.shape(x)[2] == 4, lambda: x[..., 3:] / 255, lambda: tf.ones_like(x[..., :1]))
        return tf.round(x[..., :3] * alpha + 255 * (1 - alpha) * tf.ones(3))

    image = tf.ensure_shape(tf.cond(tf.io.is_jpeg(file), jpeg, other), (None, None, 3))
    return upright(image, orientation(file))


def prepare(image: tf.Tensor, preparation: Preparation) -> tf.Tensor:
    if preparation.centre_square:
        side = tf.reduce_min(tf.shape(image)[:2])
        top, left = tf.unstack((tf.shape(image)[:2] - side) // 2)
        image = image[top : top + side, left : left + side]
    # Pillow resizes the width and then the height, rounding after each.
    for shape in ((tf.shape(image)[0], preparation.size), (preparation.size, preparation.size)):
        image = tf.floor(tf.image.resize(image, shape, antialias=True) + 0.5)
    return tf.saturate_cast(image, tf.uint8)
