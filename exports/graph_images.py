"""Decoding and preprocessing photos on core TensorFlow ops, as `open_photo` and `Preprocessing` do in Python."""

from collections.abc import Sequence

import numpy as np

from vqa_tf.core.graphs import without_autograph, without_autotune
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.data.images import MAX_PIXELS, Preprocessing

_MARKERS = {b"Exif\0\0": 6, b"eXIf": 4, b"EXIF": 8}  # in JPEG, PNG and WebP, with the distance to the data
_LITTLE_ENDIAN, _BIG_ENDIAN = b"II*\0", b"MM\0*"
_ORIENTATION_TAG, _ENTRY_BYTES = 0x0112, 12

_HEADER_BYTES = 30
_HEADERS = (  # a signature's offset, the signature, and the width's and height's byte offsets, lowest first
    (12, b"IHDR", (19, 18, 17, 16), (23, 22, 21, 20)),  # PNG
    (0, b"GIF8", (6, 7), (8, 9)),
    (12, b"VP8X", (24, 25, 26), (27, 28, 29)),  # WebP; its simpler forms end at 16,384 a side
)


def decode_photos(files: tf.Tensor, preprocessings: Sequence[Preprocessing]) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Return whether each file could be read, and uint8 pixels (files, size, size, 3) for each preprocessing."""
    # A dataset is the only place where a graph can survive an op's failure. It is set up again on every call,
    # at a cost that grows with its function, so that function holds only what can fail.
    count = tf.size(files, tf.int64)
    decode = without_autograph(lambda index: (index, decode_channels(files[index])))
    decoded = iter(without_autotune(tf.data.Dataset.range(count).map(decode).ignore_errors()))

    def store_row(row: tf.experimental.Optional, arrays: list[tf.Tensor]) -> tuple:
        index, channels = row.get_value()
        image = visible_photo(files[index], channels)
        values = [tf.constant(1, tf.uint8), *(prepare(image, preprocessing) for preprocessing in preprocessings)]
        pairs = zip(arrays, values, strict=True)
        arrays = [tf.tensor_scatter_nd_update(array, [[index]], [value]) for array, value in pairs]
        return decoded.get_next_as_optional(), arrays

    shapes = [(), *((preprocessing.size, preprocessing.size, 3) for preprocessing in preprocessings)]
    start = decoded.get_next_as_optional(), [tf.zeros((count, *shape), tf.uint8) for shape in shapes]
    _, (ok, *pixels) = tf.while_loop(lambda row, _: row.has_value(), store_row, start, parallel_iterations=1)
    return ok > 0, pixels


def decode_channels(file: tf.Tensor) -> tf.Tensor:
    """Decode a file to uint8 (height, width, channels), as stored. The op fails on a bad or oversized file."""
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
    """Return the photo as upright float32 RGB (height, width, 3), with white where it was transparent."""
    x = tf.cast(upright(channels, orientation(file)), tf.float32)

    def on_white() -> tf.Tensor:
        return tf.round(255 + (x[..., :3] - 255) * x[..., 3:] / 255)

    image = tf.cond(tf.shape(x)[2] == 4, on_white, lambda: tf.broadcast_to(x, (*tf.unstack(tf.shape(x)[:2]), 3)))
    return tf.ensure_shape(image, (None, None, 3))


def prepare(image: tf.Tensor, preprocessing: Preprocessing) -> tf.Tensor:
    """Crop and resize an image to uint8 (size, size, 3), as `preprocessing` does with Pillow."""
    if preprocessing.centre_square:
        side = tf.reduce_min(tf.shape(image)[:2])
        top, left = tf.unstack((tf.shape(image)[:2] - side) // 2)
        image = image[top : top + side, left : left + side]
    # Pillow resizes the width and then the height, rounding after each.
    for shape in ((tf.shape(image)[0], preprocessing.size), (preprocessing.size, preprocessing.size)):
        image = tf.floor(tf.image.resize(image, shape, antialias=True) + 0.5)
    return tf.saturate_cast(image, tf.uint8)


def orientation(file: tf.Tensor) -> tf.Tensor:
    """Return the file's EXIF orientation from 1 to 8, or 1 if it has none."""
    data = tf.io.decode_raw(file, tf.uint8)

    def read(starts: tf.Tensor, length: int) -> tf.Tensor:
        positions = tf.clip_by_value(starts[:, None] + tf.range(length, dtype=tf.int64), 0, tf.size(data, tf.int64) - 1)
        return tf.cast(tf.gather(data, positions), tf.int64)

    def matches(starts: tf.Tensor, text: bytes) -> tf.Tensor:
        return tf.reduce_all(read(starts, len(text)) == list(text), axis=1)

    candidates = tf.where((data == ord("E")) | (data == ord("e")))[:, 0]
    headers = tf.concat([candidates[matches(candidates, marker)] + skip for marker, skip in _MARKERS.items()], axis=0)
    # The first is the photo's own; a later one is its thumbnail's. With none, read from 0 and ignore it.
    headers = headers[matches(headers, _LITTLE_ENDIAN) | matches(headers, _BIG_ENDIAN)]
    header = tf.concat([headers, [0]], axis=0)[:1]

    def numbers(starts: tf.Tensor, length: int) -> tf.Tensor:
        weights = tf.constant([256**power for power in range(length)], tf.int64)
        return tf.reduce_sum(
            read(starts, length) * tf.where(matches(header, _LITTLE_ENDIAN), weights, weights[::-1]), 1
        )

    directory = header + numbers(header + 4, 4)
    entries = (
        directory + 2 + _ENTRY_BYTES * tf.range(numbers(directory, 2)[0] * tf.minimum(tf.size(headers, tf.int64), 1))
    )
    values = numbers(entries[numbers(entries, 2) == _ORIENTATION_TAG] + 8, 2)
    return tf.concat([values[(values >= 1) & (values <= 8)], [1]], axis=0)[0]


def upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Rotate and flip an image as its EXIF orientation says."""
    turned = tf.cond(orientation >= 5, lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    flips = tf.constant([[0, 0], [0, 1], [1, 1], [1, 0]] * 2) > 0  # up and down, left and right
    return tf.reverse(turned, tf.where(flips[orientation - 1])[:, 0])


def declared_pixels(file: tf.Tensor) -> tf.Tensor:
    """Return the pixel count in a file's header, or 0 for a format such as BMP that is as large as its pixels."""
    padded = tf.strings.join([tf.strings.substr(file, 0, _HEADER_BYTES), bytes(_HEADER_BYTES)])
    header = tf.cast(tf.io.decode_raw(padded, tf.uint8), tf.float64)
    pixels = tf.cond(
        tf.strings.substr(file, 0, 2) == b"\xff\xd8",
        lambda: tf.reduce_prod(tf.cast(tf.image.extract_jpeg_shape(file)[:2], tf.float64)),
        lambda: tf.constant(0, tf.float64),
    )
    for start, signature, *sides in _HEADERS:
        width, height = (tf.reduce_sum(tf.gather(header, side) * 256.0 ** np.arange(len(side))) for side in sides)
        pixels += width * height * tf.cast(tf.strings.substr(padded, start, len(signature)) == signature, tf.float64)
    return pixels
