"""Decoding photos, resizing them for a backbone, and generating synthetic pictures."""

import contextlib
import io
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps, UnidentifiedImageError

from vqa_tf.core.errors import UserError

Photo = Path | bytes

MAX_PIXELS = 250_000_000  # above the 200 megapixels of the largest phone cameras
MAX_PHOTO_BYTES = 10**9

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


def photo_bytes(photo: Photo) -> bytes:
    """Return a photo's encoded bytes, reading its file if it is given as a path."""
    if isinstance(photo, bytes):
        return photo
    try:
        if photo.stat().st_size > MAX_PHOTO_BYTES or not photo.is_file():
            raise UserError(f"{photo} is not a file of at most {MAX_PHOTO_BYTES:,} bytes; name a photo.")
        return photo.read_bytes()
    except FileNotFoundError:
        raise UserError(f"{photo} does not exist; correct the path, or give --images.") from None
    except OSError as error:
        raise UserError(f"Cannot read {photo}: {error.strerror}.") from None


def open_photo(photo: Photo, *, min_side: int | None = None) -> Image.Image:
    """Decode a photo to an upright RGB image. The format is detected from the content, not the name.

    With `min_side`, a JPEG may be decoded at a reduced size of at least that many pixels a side, which is faster.
    """
    name = "The photo" if isinstance(photo, bytes) else photo
    stream = io.BytesIO(photo_bytes(photo))
    try:
        Image.init()
        with _allow_pixels(math.inf):
            image = Image.open(stream, formats=[kind for kind in _FORMATS if kind in Image.OPEN])
        if image.width * image.height > MAX_PIXELS:
            raise UserError(f"{name} has more than {MAX_PIXELS:,} pixels; make it smaller.")
        if min_side:
            image.draft(None, (min_side, min_side))
        with _allow_pixels(image.width * image.height):
            image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image)
    except UnidentifiedImageError:
        raise UserError(f"{name} is not a picture that can be read; save it as JPEG or PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError):
        raise UserError(f"{name} is cut off or damaged; replace it with a whole copy.") from None


def photo_problem(photo: Photo) -> str | None:
    """Return a sentence that says why a photo cannot be used, or None if it can."""
    try:
        open_photo(photo, min_side=1)
    except UserError as error:
        return str(error)
    return None


def to_rgb(image: Image.Image) -> Image.Image:
    """Convert an image to RGB, with a white background behind any transparency."""
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips to white
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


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
