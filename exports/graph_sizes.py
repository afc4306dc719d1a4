"""A photo's size from its header, on core TensorFlow ops, so that a huge one is refused before it is decoded."""

import numpy as np

from vqa_tf.tensorflow_setup import tf

_HEADER_BYTES = 30
_HEADERS = (  # where a mark stands, the mark, and the bytes of the width and of the height, lowest first
    (12, b"IHDR", (19, 18, 17, 16), (23, 22, 21, 20)),  # PNG
    (0, b"GIF8", (6, 7), (8, 9)),
    (12, b"VP8X", (24, 25, 26), (27, 28, 29)),  # WebP; its simpler forms end at 16,384 a side
)


def declared_pixels(file: tf.Tensor) -> tf.Tensor:
    """0 for other formats, such as BMP, whose file is as large as its pixels."""
    padded = tf.strings.join([tf.strings.substr(file, 0, _HEADER_BYTES), bytes(_HEADER_BYTES)])
    header = tf.cast(tf.io.decode_raw(padded, tf.uint8), tf.float64)
    pixels = tf.cond(
        tf.strings.substr(file, 0, 2) == b"\xff\xd8",
        lambda: tf.reduce_prod(tf.cast(tf.image.extract_jpeg_shape(file)[:2], tf.float64)),
        lambda: tf.constant(0, tf.float64),
    )
    for start, mark, *sides in _HEADERS:
        width, height = (tf.reduce_sum(tf.gather(header, side) * 256.0 ** np.arange(len(side))) for side in sides)
        pixels += width * height * tf.cast(tf.strings.substr(padded, start, len(mark)) == mark, tf.float64)
    return pixels
