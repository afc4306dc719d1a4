"""Decoding photos, resizing them for a backbone, and generating synthetic pictures."""

import contextlib
import io
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps, UnidentifiedImageError

from vqa_tf.core.errors import UserError
from vqa_tf.data.colour import needs_conversion, to_rgb

Photo = Path | bytes
_Result = TypeVar("_Result")

MAX_PIXELS = 250_000_000  # above the 200 megapixels of the largest phone cameras
MAX_PHOTO_BYTES = 10**9

_LARGE_PIXELS = 25_000_000
_MAX_REDUCTION = 8  # as for a JPEG
# glibc keeps freed blocks of up to 32 MiB for the thread that used them, and Pillow's usual ones are smaller.
_BLOCK_BYTES = 64 * 2**20

# Pillow reads more formats, but some of its readers start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM")


_pillow_limit_lock = threading.RLock()


@contextlib.contextmanager
def _allow_pixels(count: float) -> Iterator[None]:
    """Lift Pillow's pixel limit for the block, if it is under `count`. `MAX_PIXELS` applies instead.

    Pillow has one limit for the whole process, so it is lifted only to read a header or to handle a very large photo.
    """
    with _pillow_limit_lock:
        limit = Image.MAX_IMAGE_PIXELS
        if limit is not None and count > limit:
            Image.MAX_IMAGE_PIXELS = None
            try:
                yield
            finally:
                Image.MAX_IMAGE_PIXELS = limit
            return
    yield


class _PixelBudget:
    """Limits the pixels that all threads together hold decoded. A photo over the limit has it all to itself."""

    def __init__(self, pixels: int) -> None:
        self._total = self._free = pixels
        self._queue, self._returned = threading.Lock(), threading.Condition()

    @contextlib.contextmanager
    def reserve(self, pixels: int) -> Iterator[None]:
        share = min(pixels, self._total)
        with self._queue, self._returned:  # without the queue, small photos could overtake a large one for ever
            self._returned.wait_for(lambda: self._free >= share)
            self._free -= share
        try:
            yield
        finally:
            with self._returned:
                self._free += share
                self._returned.notify()


_budget = _PixelBudget(100_000_000)  # eight ordinary phone photos


def _open_file(photo: Photo) -> BinaryIO:
    if isinstance(photo, bytes):
        return io.BytesIO(photo)
    try:
        if photo.stat().st_size > MAX_PHOTO_BYTES or not photo.is_file():
            raise UserError(f"{photo} is not a file of at most {MAX_PHOTO_BYTES:,} bytes; name a photo.")
        return photo.open("rb")
    except FileNotFoundError:
        raise UserError(f"{photo} does not exist; correct the path, or give --images.") from None
    except OSError as error:
        raise UserError(f"Cannot read {photo}: {error.strerror}.") from None


def photo_bytes(photo: Photo) -> bytes:
    """Return a photo's encoded bytes, reading its file if it is given as a path."""
    with _open_file(photo) as file:
        return file.read()


@contextlib.contextmanager
def _undecoded(photo: Photo) -> Iterator[Image.Image]:
    """Read a photo's header, and turn any error in the block that decodes it into a `UserError`."""
    name = "The photo" if isinstance(photo, bytes) else photo
    try:
        Image.init()
        with _open_file(photo) as file:
            with _allow_pixels(math.inf):
                image = Image.open(file, formats=[kind for kind in _FORMATS if kind in Image.OPEN])
            if image.width * image.height > MAX_PIXELS:
                raise UserError(f"{name} has more than {MAX_PIXELS:,} pixels; make it smaller.")
            yield image
    except UnidentifiedImageError:
        raise UserError(f"{name} is not a picture that can be read; save it as JPEG or PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError):
        raise UserError(f"{name} is cut off or damaged; replace it with a whole copy.") from None


def open_photo(photo: Photo, *, min_side: int | None = None) -> Image.Image:
    """Decode a photo to an upright sRGB image. The format is detected from the content, not the name.

    With `min_side`, a JPEG or a very large photo may come at a reduced size of at least that many pixels a side.
    """

    def reduced(image: Image.Image) -> Image.Image:
        if min_side and image.width * image.height > _LARGE_PIXELS:
            return image.reduce(max(1, min(_MAX_REDUCTION, min(image.size) // min_side)))
        return image

    return shrunk_photo(photo, reduced, min_side=min_side)


def shrunk_photo(photo: Photo, shrink: Callable[[Image.Image], _Result], *, min_side: int | None = None) -> _Result:
    """Decode a photo as `open_photo` does, and return what `shrink` makes of it.

    Threads take turns at large photos, and a turn lasts until `shrink` returns, so that many take the memory of one.
    """
    with contextlib.ExitStack() as turn:
        with _undecoded(photo) as image:
            if min_side:
                image.draft(None, (min_side, min_side))
            pixels = image.width * image.height
            turn.enter_context(_budget.reserve(pixels))
            if pixels > _LARGE_PIXELS:
                Image.core.set_block_size(_BLOCK_BYTES)
            with _allow_pixels(pixels):
                image.load()
            ImageOps.exif_transpose(image, in_place=True)
            image = to_rgb(image)
        result = shrink(image)
        del image  # before the next turn starts
    return result


def is_converted(photo: Photo) -> bool:
    """Return True if decoding changes a photo's colours, for its profile or its range. Only the header is read."""
    try:
        with _undecoded(photo) as image:
            return needs_conversion(image)
    except UserError:
        return False


def srgb_file(photo: Photo) -> bytes:
    """Return a photo's file for a decoder that knows only sRGB: as it is if it can be, and otherwise as a JPEG."""
    if not is_converted(photo):
        return photo_bytes(photo)
    stream = io.BytesIO()
    open_photo(photo).save(stream, "JPEG", quality=95, subsampling=0)  # a PNG would be several times as large
    return stream.getvalue()


def photo_problem(photo: Photo) -> str | None:
    """Return a sentence that says why a photo cannot be used, or None if it can."""
    try:
        open_photo(photo, min_side=1)
    except UserError as error:
        return str(error)
    return None


@dataclass(frozen=True)
class Preprocessing:
    """The cropping and resizing that turn a photo into a backbone's square input."""

    size: int
    centre_square: bool = False
    """If True, the central square is cropped. Otherwise the whole photo is squashed to a square."""

    def box(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Return the crop box (left, top, right, bottom) for a photo of the given (width, height)."""
        width, height = (min(size),) * 2 if self.centre_square else size
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        return left, top, left + width, top + height

    def __call__(self, image: Image.Image) -> np.ndarray:
        """Return uint8 pixels of shape (size, size, 3), resized bilinearly with antialiasing."""
        if self.centre_square:
            with _allow_pixels(min(image.size) ** 2):
                image = image.crop(self.box(image.size))
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BILINEAR))


def generated_picture(seed: int, size: int = 224) -> Image.Image:
    """Draw a "dead leaves" picture: overlapping shapes of all sizes, whose statistics resemble a photo's."""
    rng = np.random.default_rng(seed)
    picture = Image.new("RGB", (size, size), "grey")
    pen = ImageDraw.Draw(picture)
    for radius in sorted(size * 0.012 / np.sqrt(rng.uniform(0.0005, 1, 500)), reverse=True):
        colour = (rng.uniform(0, 255) + rng.normal(0, 35, 3)).clip(0, 255).astype(int)
        corners = rng.uniform(0, size, 2) + rng.normal(0, radius * 1.5, (4, 2))
        if rng.random() < 0.5:
            pen.polygon(corners.ravel().tolist(), fill=tuple(colour))
        else:
            pen.ellipse([*corners.min(axis=0), *corners.max(axis=0)], fill=tuple(colour))
    return picture.filter(ImageFilter.GaussianBlur(0.6))
