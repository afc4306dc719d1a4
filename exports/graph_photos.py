"""Decoding and preparing photos on core TensorFlow ops, as `open_photo` and `Preparation` do in Python."""

from collections.abc import Sequence

from vqa_tf.datasets import untuned, without_autograph
from vqa_tf.exports.graph_exif import orientation, upright
from vqa_tf.exports.graph_sizes import declared_pixels
from vqa_tf.images.photos import MAX_PIXELS
from vqa_tf.images.preparation import Preparation
from vqa_tf.tensorflow_setup import tf


def decode_photos(files: tf.Tensor, preparations: Sequence[Preparation]) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Whether each file could be read, and for each preparation uint8 pixels (files, size, size, 3)."""
    # A dataset is the only place where a graph can survive an op's failure. It is set up again on every call,
    # at a cost that grows with its function, so that function holds only what can fail.
    count = tf.size(files, tf.int64)
    decode = without_autograph(lambda index: (index, decode_channels(files[index])))
    decoded = iter(untuned(tf.data.Dataset.range(count).map(decode).ignore_errors()))

    def place(row: tf.experimental.Optional, arrays: list[tf.Tensor]) -> tuple:
        index, channels = row.get_value()
        image = visible_photo(files[index], channels)
        values = [tf.constant(1, tf.uint8), *(prepare(image, preparation) for preparation in preparations)]
        pairs = zip(arrays, values, strict=True)
        arrays = [tf.tensor_scatter_nd_update(array, [[index]], [value]) for array, value in pairs]
        return decoded.get_next_as_optional(), arrays

    shapes = [(), *((preparation.size, preparation.size, 3) for preparation in preparations)]
    start = decoded.get_next_as_optional(), [tf.zeros((count, *shape), tf.uint8) for shape in shapes]
    _, (ok, *pixels) = tf.while_loop(lambda row, _: row.has_value(), place, start, parallel_iterations=1)
    return ok > 0, pixels


def decode_channels(file: tf.Tensor) -> tf.Tensor:
    """uint8 (height, width, channels), as stored. It fails on a bad file."""
    file = tf.where(declared_pixels(file) <= MAX_PIXELS, file, b"")
    magic = tf.strings.substr(file, 0, 2)
    kind = tf.where(magic == b"\xff\xd8", 0, tf.where(magic == b"\x89P", 1, 2))
    decoders = [
        lambda: tf.io.decode_jpeg(file, channels=3, dct_method="INTEGER_ACCURATE"),
        lambda: tf.io.decode_png(file, channels=4),
        lambda: tf.raw_ops.DecodeImage(contents=file, expand_animations=False),
    ]
    return tf.ensure_shape(tf.switch_case(kind, decoders), (None, None, None))


def visible_photo(file: tf.Tensor, channels: tf.Tensor) -> tf.Tensor:
    """Upright RGB as float32 (height, width, 3), on white where it was transparent."""
    x = tf.cast(upright(channels, orientation(file)), tf.float32)

    def on_white() -> tf.Tensor:
        return tf.round(255 + (x[..., :3] - 255) * x[..., 3:] / 255)

    image = tf.cond(tf.shape(x)[2] == 4, on_white, lambda: tf.broadcast_to(x, (*tf.unstack(tf.shape(x)[:2]), 3)))
    return tf.ensure_shape(image, (None, None, 3))


def prepare(image: tf.Tensor, preparation: Preparation) -> tf.Tensor:
    if preparation.centre_square:
        side = tf.reduce_min(tf.shape(image)[:2])
        top, left = tf.unstack((tf.shape(image)[:2] - side) // 2)
        image = image[top : top + side, left : left + side]
    # Pillow resizes the width and then the height, rounding after each.
    for shape in ((tf.shape(image)[0], preparation.size), (preparation.size, preparation.size)):
        image = tf.floor(tf.image.resize(image, shape, antialias=True) + 0.5)
    return tf.saturate_cast(image, tf.uint8)
