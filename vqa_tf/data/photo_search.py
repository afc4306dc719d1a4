"""Finding the photos that a user means: in folders, in lists, and in memory."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import MAX_PHOTO_BYTES, MAX_PIXELS, Photo, photo_problem, to_rgb

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .heic .heif .hif .avif .gif .bmp .tif .tiff .ppm .pgm".split()  # noqa: SIM905
)
_MAX_NAMED = 3

PhotoLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | BinaryIO


def is_url(text: object) -> bool:
    """Return True for text that starts like a web address."""
    return isinstance(text, str) and bool(re.match(r"[a-z][a-z0-9+]+://|data:image/", text, re.IGNORECASE))


def is_collection(photos: object) -> bool:
    """Return True for a folder, a list or a stack of arrays, and False for a single photo."""
    if isinstance(photos, str | os.PathLike):
        return os.path.isdir(os.path.expanduser(photos))  # noqa: PTH111, PTH112  (these never raise)
    if isinstance(photos, np.ndarray):
        return photos.ndim == 4
    return not (isinstance(photos, bytes | Image.Image) or hasattr(photos, "read"))


def find_photos(photos: Any) -> list[PhotoLike]:
    """Return a flat list in which each folder is replaced by its photos, and each file is a `Path` and occurs once.

    In a collection, files that are not photos are skipped. A path that does not exist is kept, for the caller to name.
    """
    if not is_collection(photos):
        return [_as_path(photos)]
    if isinstance(photos, str | os.PathLike):
        photos = [photos]
    elif not hasattr(photos, "__iter__"):
        raise UserError(f"A photo must be a path, bytes, an image, an array or an open file, not {photos!r:.40}.")
    found: dict[object, PhotoLike] = {}
    skipped: list[Path] = []
    for position, entry in enumerate(map(_as_path, photos)):
        if not isinstance(entry, Path):
            found[position] = entry
            continue
        for file in _visible_files(entry) if entry.is_dir() else [entry]:
            if _is_photo(file) or (file is entry and not file.exists()):
                found.setdefault(file.absolute(), file)
            else:
                skipped.append(file)
    if skipped:
        names = ", ".join(map(str, skipped[:_MAX_NAMED])) + (", ..." if len(skipped) > _MAX_NAMED else "")
        log(f"skipping {len(skipped):,} of the files, which are not photos: {names}")
    return list(found.values())


def as_photo(photo: PhotoLike) -> Photo:
    """Return a path as it is, and anything else as an image file's bytes."""
    if isinstance(photo, Path | bytes):
        return photo
    if hasattr(photo, "read"):
        return _file_bytes(photo)
    image = photo if isinstance(photo, Image.Image) else _from_array(np.asarray(photo))
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise UserError(f"The photo has no pixels, or more than {MAX_PIXELS:,}; give another.")
    stream = io.BytesIO()
    try:
        to_rgb(ImageOps.exif_transpose(image)).save(stream, "BMP")  # lossless, and quick
    except (OSError, ValueError) as error:  # Pillow reads an opened file only now
        raise UserError(f"The photo cannot be read ({error}); open it again, or replace it.") from None
    return stream.getvalue()


def _as_path(photo: Any) -> PhotoLike:
    if is_url(photo):
        raise UserError(f"vqa-tf does not fetch photos; download {photo[:200].partition('?')[0]} and give its path.")
    if isinstance(photo, str) and not photo:  # Path("") is the current folder
        raise UserError("A photo's path is empty; name a file or a folder.")
    return Path(photo).expanduser() if isinstance(photo, str | os.PathLike) else photo


def _visible_files(folder: Path) -> Iterator[Path]:
    """Yield the files below `folder` in order, following links to folders but entering none twice."""
    entered = {folder.resolve()}
    for parent, subfolders, names in folder.walk(on_error=_log_unreadable, follow_symlinks=True):
        visible = sorted((name for name in subfolders if not name.startswith(".")), key=_natural_order)
        subfolders.clear()
        for name in visible:
            if (target := (parent / name).resolve()) not in entered:
                entered.add(target)
                subfolders.append(name)
        yield from (parent / name for name in sorted(names, key=_natural_order) if not name.startswith("."))


def _log_unreadable(error: OSError) -> None:
    log(f"cannot read the folder {error.filename}: {error.strerror}")


def _natural_order(name: str) -> tuple[Sequence[str | int], str]:
    """Sort 2.jpg before 10.jpg, as a file manager does."""
    pieces = re.split(r"([0-9]+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def _is_photo(file: Path) -> bool:
    """Go by the ending, so that a damaged photo is named and a video is never read. Without one, go by content."""
    has_ending = re.fullmatch(r"\.[a-z]\w{0,7}", file.suffix, re.IGNORECASE)
    return file.suffix.lower() in PHOTO_SUFFIXES if has_ending else photo_problem(file) is None


def _file_bytes(file: Any) -> bytes:
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise UserError("The photo's file is closed, or open as text; open it with mode 'rb'.")
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)  # it may have been read, or just written
    if len(data := file.read(MAX_PHOTO_BYTES + 1)) > MAX_PHOTO_BYTES:
        raise UserError(f"The photo has more than {MAX_PHOTO_BYTES:,} bytes; make it smaller.")
    return data


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise UserError(f"A photo's array must be (height, width), or have RGB or RGBA last, not {pixels.shape}.")
    if pixels.dtype.kind in "fb" and pixels.min() >= 0 and pixels.max() <= 1:
        pixels = np.rint(pixels.astype(np.float32) * 255)
    elif pixels.dtype == np.uint16:
        pixels = pixels >> 8
    elif pixels.dtype.kind not in "fiu" or not (pixels.min() >= 0 and pixels.max() <= 255):
        raise UserError(
            "A photo's array must hold values from 0 to 255, or floats from 0 to 1; undo any normalisation."
        )
    return Image.fromarray(pixels.astype(np.uint8))
