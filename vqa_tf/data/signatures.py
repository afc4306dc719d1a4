"""Perceptual signatures of photos, which change little when a photo is resized or saved again, and their cache."""

import contextlib
import hashlib
import math
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin

from vqa_tf.core.console import progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import cache_folder
from vqa_tf.core.hashing import photo_hash
from vqa_tf.data.images import shrunk_photo

SKETCH_BYTES = 32
# Models store these records, so a change to how any field is computed needs a new name in the model and the cache.
SIGNATURE = np.dtype(
    [
        ("photo", "<u8"),  # the hash of the file's content
        ("sketch", "u1", SKETCH_BYTES),  # random projections of the thumbnail, modulo 256
        ("side", "<u2"),  # the side of a square with as many pixels
        ("loss", "u1"),  # a JPEG's mean quantisation step at low frequencies, or 0 for a lossless format
        ("encoding", "<u2"),  # a hash of the size and compression settings
    ]
)
LUMA_SIDE, CHROMA_SIDE = 32, 16  # of a thumbnail
THUMBNAIL_BYTES = LUMA_SIDE**2 + 2 * CHROMA_SIDE**2

_CACHE_FILE = "signatures-v1.sqlite"
_DECODED_SIDE = 256  # a JPEG that is decoded smaller gains part of a pixel at its edges, which shifts the thumbnail
_UNKNOWN_LOSS = 12  # for WebP, HEIC, AVIF and GIF; about that of JPEG quality 50
_SKETCH_STEP = 16
# The signs come from a hash because NumPy's random streams may change between releases.
_SIGNS = np.frombuffer(hashlib.shake_128(b"sketch").digest(SKETCH_BYTES * THUMBNAIL_BYTES // 4), np.int8) >> 7 | 1


def photo_signatures(images: Sequence[Path]) -> tuple[np.ndarray, dict[Path, str]]:
    """Return the signatures of the distinct photos, sorted by hash, and the problem with each that has none.

    Only photos that are not in the cache are decoded.
    """
    if not images:
        return np.empty(0, SIGNATURE), {}
    hashes = [photo_hash(image) for image in images]
    problems: dict[Path, str] = {}
    with _cache() as cache:
        found = {photo: _select(cache, "signature", photo) for photo in hashes}
        new = {photo: image for photo, image in zip(hashes, images, strict=True) if not found[photo]}
        with ThreadPoolExecutor() as pool:
            # Only some are queued, so that Ctrl-C does not wait for the rest.
            results = zip(new, pool.map(_describe, new, new.values(), buffersize=256), strict=True)
            for batch in batched(
                progress_bar("reading photos", results, total=len(new), unit="photo"), 512, strict=False
            ):
                rows = [(photo, *result) for photo, result in batch if not isinstance(result, str)]
                with cache:
                    cache.executemany("INSERT OR REPLACE INTO photos VALUES (?, ?, ?)", rows)
                found.update(row[:2] for row in rows)
                problems.update((new[photo], result) for photo, result in batch if isinstance(result, str))
    for photo, image in zip(hashes, images, strict=True):
        # A message names its file, so each copy of a bad file needs its own.
        if not found[photo] and image not in problems and isinstance(result := _describe(photo, image), str):
            problems[image] = result
    signatures = np.frombuffer(b"".join(found.values()), SIGNATURE)
    return signatures[np.argsort(signatures["photo"])], problems


def cached_thumbnails(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the luma and chroma planes of photos whose signatures came from `photo_signatures`."""
    with _cache() as cache:
        data = b"".join(_select(cache, "thumbnail", photo.tobytes()) for photo in signatures["photo"])
    if len(data) != len(signatures) * THUMBNAIL_BYTES:
        raise UserError(f"{cache_folder() / _CACHE_FILE} was removed while in use; run the command again.")
    luma, chroma = np.split(np.frombuffer(data, np.uint8).reshape(-1, THUMBNAIL_BYTES), [LUMA_SIDE**2], axis=1)
    return luma.reshape(-1, 1, LUMA_SIDE, LUMA_SIDE), chroma.reshape(-1, 2, CHROMA_SIDE, CHROMA_SIDE)


@contextlib.contextmanager
def _cache() -> Iterator[sqlite3.Connection]:
    path = cache_folder() / _CACHE_FILE
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS photos (photo BLOB PRIMARY KEY, signature BLOB, thumbnail BLOB)")
            yield cache
    except (sqlite3.DatabaseError, OSError) as error:
        raise UserError(f"Cannot use {path} ({error}); delete it, or set VQA_TF_CACHE to another folder.") from None


def _select(cache: sqlite3.Connection, column: str, photo: bytes) -> bytes:
    row = cache.execute(f"SELECT {column} FROM photos WHERE photo = ?", (photo,)).fetchone()
    return row[0] if row else b""


def _describe(photo: bytes, path: Path) -> tuple[bytes, bytes] | str:
    """Decode a photo, and return its signature and thumbnail, or a sentence that says why it cannot be used."""
    try:
        size, thumbnail = shrunk_photo(path, _size_and_thumbnail, min_side=_DECODED_SIDE)
    except UserError as error:
        return str(error)
    luma, *chroma = thumbnail.convert("YCbCr").split()
    planes = [np.asarray(plane) for plane in (luma, *(plane.reduce(2) for plane in chroma))]
    # Sums of 2 x 2 cells have less of the compression's noise. The modulo keeps fine differences in one byte each, and
    # discards the coarse values from which a blur of the photo could be estimated.
    cells = np.concatenate([plane.reshape(len(plane) // 2, 2, -1, 2).sum((1, 3), int).ravel() for plane in planes])
    sketch = _SIGNS.reshape(SKETCH_BYTES, -1) @ cells // _SKETCH_STEP % 256
    signature = np.array((int.from_bytes(photo, "little"), sketch, *_compression(path, size)), SIGNATURE)
    return signature.tobytes(), b"".join(plane.tobytes() for plane in planes)


def _size_and_thumbnail(image: Image.Image) -> tuple[tuple[int, int], Image.Image]:
    return image.size, image.resize((LUMA_SIDE, LUMA_SIDE), Image.Resampling.BILINEAR)


def _compression(path: Path, size: tuple[int, int]) -> tuple[int, int, int]:
    """Return the `side`, `loss` and `encoding` of a readable photo that was decoded to `size`."""
    loss, settings = 0, []
    with path.open("rb") as file:
        start = file.read(16)
        file.seek(0)
        if start.startswith(b"\xff\xd8"):
            header = JpegImagePlugin.JpegImageFile(file)
            size, table = header.size, header.quantization.get(0, [_UNKNOWN_LOSS] * 64)
            loss = min(255, math.ceil(np.reshape(table, (8, 8))[:3, :3].mean()))
            settings = [header.quantization, header.layer, header.getexif().get(ExifTags.Base.Orientation, 1)]
        elif (start.startswith((b"RIFF", b"GIF")) and not start.endswith(b"VP8L")) or start[4:8] == b"ftyp":
            # These formats do not state their quality, but another quality gives a photo another length.
            loss, settings = _UNKNOWN_LOSS, [start[:3], round(math.log(path.stat().st_size, 1.2))]
    return math.isqrt(math.prod(size)), loss, zlib.crc32(repr((size, settings)).encode()) & 0xFFFF
