"""EXIF orientation on core TensorFlow ops, whose decoders ignore it."""

from vqa_tf.tensorflow_setup import tf

_MARKERS = {b"Exif\0\0": 6, b"eXIf": 4, b"EXIF": 8}  # in JPEG, PNG and WebP, with the distance to the data
_LITTLE_ENDIAN, _BIG_ENDIAN = b"II*\0", b"MM\0*"
_ORIENTATION_TAG, _ENTRY_BYTES = 0x0112, 12


def orientation(file: tf.Tensor) -> tf.Tensor:
    """From 1 to 8; 1 if the file states none."""
    data = tf.io.decode_raw(file, tf.uint8)

    def read(starts: tf.Tensor, length: int) -> tf.Tensor:
        places = tf.clip_by_value(starts[:, None] + tf.range(length, dtype=tf.int64), 0, tf.size(data, tf.int64) - 1)
        return tf.cast(tf.gather(data, places), tf.int64)

    def holds(starts: tf.Tensor, text: bytes) -> tf.Tensor:
        return tf.reduce_all(read(starts, len(text)) == list(text), axis=1)

    candidates = tf.where((data == ord("E")) | (data == ord("e")))[:, 0]
    headers = tf.concat([candidates[holds(candidates, marker)] + skip for marker, skip in _MARKERS.items()], axis=0)
    # The first is the photo's own; a later one is its thumbnail's. With none, read from 0 and ignore it.
    headers = headers[holds(headers, _LITTLE_ENDIAN) | holds(headers, _BIG_ENDIAN)]
    header = tf.concat([headers, [0]], axis=0)[:1]

    def numbers(starts: tf.Tensor, length: int) -> tf.Tensor:
        weights = tf.constant([256**power for power in range(length)], tf.int64)
        return tf.reduce_sum(read(starts, length) * tf.where(holds(header, _LITTLE_ENDIAN), weights, weights[::-1]), 1)

    directory = header + numbers(header + 4, 4)
    entries = (
        directory + 2 + _ENTRY_BYTES * tf.range(numbers(directory, 2)[0] * tf.minimum(tf.size(headers, tf.int64), 1))
    )
    values = numbers(entries[numbers(entries, 2) == _ORIENTATION_TAG] + 8, 2)
    return tf.concat([values[(values >= 1) & (values <= 8)], [1]], axis=0)[0]


def upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    turned = tf.cond(orientation >= 5, lambda: tf.transpose(image, (1, 0, 2)), lambda: image)
    flips = tf.constant([[0, 0], [0, 1], [1, 1], [1, 0]] * 2) > 0  # up and down, left and right
    return tf.reverse(turned, tf.where(flips[orientation - 1])[:, 0])
