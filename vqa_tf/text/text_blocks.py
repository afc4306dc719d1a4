"""Reading a text file of any size, a block at a time."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import webencodings

from vqa_tf.errors import UserError
from vqa_tf.files import open_unzipped

BLOCK = 1 << 16


def text_blocks(file: Path, errors: str = "replace") -> Iterator[str]:
    """By default a stray byte becomes U+FFFD, which separates words: it should not stop a file of gigabytes."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with open_unzipped(file) as stream:
            texts, _ = webencodings.iter_decode(iter(lambda: stream.read(BLOCK), b""), "utf-8", errors=errors)
            yield from map(newlines.decode, texts)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise UserError(f"{file} is not a whole gzip file; copy or download it again.") from None
