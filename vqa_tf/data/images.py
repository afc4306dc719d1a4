"""Decoding photos, resizing them for a backbone, and generating stand-ins for them."""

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

# Pillow reads more, but some of its readers start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM")


_pillow_limit = threading.RLock()


@contextlib.contextmanager
def _allow_pixels(count: float) -> Iterator[None]:
    """Lift Pillow's pixel limit for the block, if it is under `count`. `MAX_PIXELS` applies instead.

    Pillow has one limit for the whole process, so it is lifted only to read a header or to handle a very large photo.
    """
    with _pillow_limit:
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
    """Decode by content, whatever the name. With `min_side`, a JPEG file may shrink that far, which is quicker."""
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
        return _visible_rgb(image)
    except UnidentifiedImageError:
        raise UserError(f"{name} is not a picture that can be read; save it as JPEG or PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError):
        raise UserError(f"{name} is cut off or damaged; replace it with a whole copy.") from None


def photo_problem(photo: Photo) -> str | None:
    """Why a photo cannot be used, as a sentence, or None."""
    try:
        open_photo(photo, min_side=1)
    except UserError as error:
        return str(error)
    return None


def _visible_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips to white
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


@dataclass(frozen=True)
class Preprocessing:
    size: int
    centre_square: bool = False
    """Keep the central square; otherwise the whole photo is squashed."""

    def box(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of what is kept of a photo of this width and height."""
        width, height = (min(size),) * 2 if self.centre_square else size
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        return left, top, left + width, top + height

    def __call__(self, image: Image.Image) -> np.ndarray:
        """Pixels of shape (size, size, 3), uint8, by antialiased bilinear resizing."""
        if self.centre_square:
            with _allow_pixels(min(image.size) ** 2):
                image = image.crop(self.box(image.size))
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BILINEAR))


def generated_picture(seed: int, size: int = 224) -> Image.Image:
    """Overlapping shapes of all sizes (a "dead leaves" picture), whose statistics resemble a photo's."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", (size, size), "grey")
    pen = ImageDraw.Draw(picture)
    for radius in sorted(size * 0.012 / np.sqrt(random.uniform(0.0005, 1, 500)), reverse=True):
        colour = (random.uniform(0, 255) + random.normal(0, 35, 3)).clip(0, 255).astype(int)
        corners = random.uniform(0, size, 2) + random.normal(0, radius * 1.5, (4, 2))
        if random.random() < 0.5:
            pen.polygon(corners.ravel().tolist(), fill=tuple(colour))
        else:
            pen.ellipse([*corners.min(axis=0), *corners.max(axis=0)], fill=tuple(colour))
    return picture.filter(ImageFilter.GaussianBlur(0.6))
