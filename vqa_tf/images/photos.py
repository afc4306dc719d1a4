"""Decoding a photo to the upright RGB pixels that a person sees."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from vqa_tf.errors import UserError

Photo = Path | bytes

MAX_PIXELS = 250_000_000  # above the 200 megapixels of the largest phone cameras
MAX_PHOTO_BYTES = 10**9
Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS is checked instead, and refuses where Pillow's only warns

# Pillow reads more, but some of its readers start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM")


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


def open_photo(photo: Photo, *, least_side: int | None = None) -> Image.Image:
    """Decode by content, whatever the name. With `least_side`, a JPEG file may shrink that far, which is quicker."""
    name = "The photo" if isinstance(photo, bytes) else photo
    stream = io.BytesIO(photo_bytes(photo))
    try:
        Image.init()
        image = Image.open(stream, formats=[kind for kind in _FORMATS if kind in Image.OPEN])
        if image.width * image.height > MAX_PIXELS:
            raise UserError(f"{name} has more than {MAX_PIXELS:,} pixels; make it smaller.")
        if least_side:
            image.draft(None, (least_side, least_side))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _visible_rgb(image)
    except UnidentifiedImageError:
        raise UserError(f"{name} is not a picture that can be read; save it as JPEG or PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise UserError(f"{name} is cut off or damaged; replace it with a whole copy.") from None


def photo_problem(photo: Photo) -> str | None:
    """Why a photo cannot be used, as a sentence, or None."""
    try:
        open_photo(photo, least_side=1)
    except UserError as error:
        return str(error)
    return None


def _visible_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips to white
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
