"""Keeping TFLite conversions, so that each is made once."""

import zlib
from collections.abc import Callable
from pathlib import Path

from vqa_tf.files import atomic, cache_folder
from vqa_tf.progress import say


def cached_tflite(fingerprint: str, description: str, convert: Callable[[], bytes]) -> Path:
    """The file that `convert` makes. Its checksum is in its name, so a damaged one is made again."""
    folder = cache_folder() / "converted"
    for file in folder.glob(f"{fingerprint}-*.tflite"):
        if file.stem.endswith(f"{zlib.crc32(file.read_bytes()):08x}"):
            return file
        file.unlink(missing_ok=True)
    say(f"preparing {description} for this machine (once only)")
    model = convert()
    file = folder / f"{fingerprint}-{zlib.crc32(model):08x}.tflite"
    with atomic(file) as scratch:
        scratch.write_bytes(model)
    return file
