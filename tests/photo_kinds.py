"""One picture, saved in each way that cameras and sites save them."""

import io

import numpy as np
import pillow_heif
from PIL import Image

from tests import toy
from vqa_tf.data.colour import profile_with_primaries

pillow_heif.register_heif_opener()

SRGB_PRIMARIES = (0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)
DISPLAY_P3 = profile_with_primaries(((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)))

T = Image.Transpose
STORED_AS = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}


def encoded(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def write_swapped(source, path):
    """Save a photo with red and blue swapped, and with a colour profile that swaps them back."""
    swapped = Image.merge("RGB", Image.open(source).convert("RGB").split()[::-1])
    swapped.save(path, icc_profile=profile_with_primaries(SRGB_PRIMARIES[::-1]))
    return path


def photo_kinds(upright=None):
    """By name: a file's bytes, and the upright RGB picture that a person sees in it."""
    if upright is None:
        upright = toy.picture("red", "top", size=(96, 64))
        upright.paste((20, 20, 20), (0, 0, 16, 16))  # so that every flip shows
    fine = {"quality": 98, "subsampling": 0}
    grey, palette = upright.convert("L"), upright.quantize(64)
    clear, on_white = upright.convert("RGBA"), upright.copy()
    clear.paste((0, 0, 255, 0), (0, 40, 96, 64))
    on_white.paste("white", (0, 40, 96, 64))
    kinds = {
        "greyscale": (encoded(grey, "JPEG", quality=98), grey),
        "cmyk": (encoded(upright.convert("CMYK"), "JPEG", **fine), upright),
        "progressive": (encoded(upright, "JPEG", progressive=True, **fine), upright),
        "palette": (encoded(palette, "PNG"), palette),
        "gif": (encoded(palette, "GIF"), palette),
        "bmp": (encoded(upright, "BMP"), upright),
        "alpha": (encoded(clear, "PNG"), on_white),
        "palette alpha": (encoded(clear.quantize(256), "PNG"), on_white),
        "grey alpha": (encoded(clear.convert("LA"), "PNG"), on_white.convert("L")),
        "16-bit": (encoded(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), "PNG"), grey),
        "webp": (encoded(upright, "WEBP", lossless=True), upright),
        "webp alpha": (encoded(clear, "WEBP", lossless=True, exact=True), on_white),
        "heic": (encoded(upright, "HEIF", quality=-1, chroma=444), upright),
        "tiff": (encoded(upright, "TIFF"), upright),
    }
    for orientation, stored_as in STORED_AS.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        exif.endian = "<>"[orientation % 2]
        stored = upright.transpose(stored_as)
        kinds[f"exif {orientation}"] = (encoded(stored, "JPEG", exif=exif, **fine), upright)
    kinds["png exif"] = (encoded(stored, "PNG", exif=exif), upright)
    kinds["webp exif"] = (encoded(stored, "WEBP", exif=exif, lossless=True), upright)
    kinds["heic exif"] = (encoded(stored, "HEIF", exif=exif.tobytes(), quality=-1, chroma=444), upright)
    return {name: (data, seen.convert("RGB")) for name, (data, seen) in kinds.items()}
