"""Converting a decoded photo to 8-bit sRGB, which is what the backbones were trained on."""

import functools
import io
import itertools
import struct

import numpy as np
from PIL import Image, ImageCms, ImageMode

_PROFILE_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
_PROFILE_ERRORS = (ImageCms.PyCMSError, OSError, ValueError)
_BITS_PER_SAMPLE, _MAX_SAMPLE_VALUE, _S_MAX_SAMPLE_VALUE = 258, 281, 341  # TIFF tags
_SRGB_TOLERANCE = 4  # in levels of 255, for nine colours in ten; sRGB profiles differ a little from each other

# HEIF may name its primaries by a code in place of a profile. These are red, green and blue in XYZ, adapted to D50.
_PRIMARIES = {
    9: ((0.6734, 0.2790, -0.0019), (0.1656, 0.6753, 0.0300), (0.1251, 0.0456, 0.7969)),  # BT.2020
    12: ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)),  # Display P3
}


def to_rgb(image: Image.Image) -> Image.Image:
    """Convert an image to 8-bit sRGB, with a white background behind any transparency."""
    transform = _transform_for(image)
    if _has_own_range(image):
        image = _scaled(image)
    elif image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips to white
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if transform:
        image = transform.apply(image if image.mode == transform.input_mode else image.convert(transform.input_mode))
    return image if image.mode == "RGB" else image.convert("RGB")


def needs_conversion(image: Image.Image) -> bool:
    """Return True if an image's stored values are not its sRGB colours. Only its header is needed."""
    return _has_own_range(image) or _transform_for(image) is not None


def _has_own_range(image: Image.Image) -> bool:
    """Return True for floats, and for a TIFF's deep grey. Other formats stretch their samples to fill 16 bits."""
    # A copy of an image has no `format`, but it keeps the `info`, in which a TIFF names its compression.
    return image.mode == "F" or (image.mode.startswith("I") and "compression" in image.info)


def _scaled(image: Image.Image) -> Image.Image:
    """Scale deep grey to 8 bits. A TIFF's tags say which value is white, or else the brightest sample has to."""
    values, tags = np.asarray(image), getattr(image, "tag_v2", {})
    peak = float(values.max(initial=0, where=np.isfinite(values)))
    stated = float(np.max(tags.get(_S_MAX_SAMPLE_VALUE, 0)))
    if image.mode != "F" and peak < 2**16:
        bits = min(16, int(np.max(tags.get(_BITS_PER_SAMPLE, 16))))
        stated = float(np.max(tags.get(_MAX_SAMPLE_VALUE, stated)))
        if 0 < stated < 2**bits and peak <= stated:  # a limit that the samples pass is wrong
            bits = int(stated).bit_length()
        return Image.fromarray((values >> max(0, bits - 8)).clip(0, 255).astype(np.uint8))
    if 1 < peak < stated < 2**16:
        peak = stated
    # Floats run to 1 or to an integer type's limit. Highlights and sharpening overshoot either a little.
    white = next((limit for limit, top in ((1, 16), (255, 512), (4095, 4096), (65535, 65536)) if peak < top), peak)
    levels = np.nan_to_num(values.clip(0, white).astype(np.float32, copy=False), copy=False)
    levels *= 255 / white
    return Image.fromarray(levels.round(out=levels).astype(np.uint8))


def _transform_for(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    primaries = _PRIMARIES.get((image.info.get("nclx_profile") or {}).get("color_primaries", 0))
    profile = image.info.get("icc_profile") or (primaries and profile_with_primaries(primaries))
    if not isinstance(profile, bytes) or image.mode == "LAB":
        return None
    if image.mode == "CMYK":
        return _transform(profile, ("CMYK",))
    is_grey = image.mode != "P" and ImageMode.getmode(image.mode).basemode == "L"
    return _transform(profile, ("L", "RGB") if is_grey else ("RGB",))


@functools.lru_cache(maxsize=32)
def _transform(profile: bytes, modes: tuple[str, ...]) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from a profile to sRGB, or None if it is sRGB already, damaged, or for other `modes`."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (mode := _PROFILE_MODES.get(source.profile.xcolor_space)) not in modes:
            return None
        # Threads share the transform, so it must not cache its last pixel.
        flags = ImageCms.Flags.BLACKPOINTCOMPENSATION | ImageCms.Flags.NOCACHE
        intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", intent, flags=flags)
    except _PROFILE_ERRORS:
        return None
    return transform if mode == "CMYK" or _changes_colours(transform) else None


def _changes_colours(transform: ImageCms.ImageCmsTransform) -> bool:
    """Return True unless a profile acts as sRGB does. Its name would not tell: "linear sRGB" is another space."""
    colours = np.array([list(itertools.product(range(0, 256, 17), repeat=3))], np.uint8)
    probe = Image.fromarray(colours).convert(transform.input_mode)
    errors = np.abs(np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))).max(axis=2)
    return bool(np.quantile(errors, 0.9) > _SRGB_TOLERANCE)


@functools.cache
def profile_with_primaries(primaries: tuple[tuple[float, float, float], ...]) -> bytes:
    """Return an ICC profile with sRGB's tone curve and the given red, green and blue, each in XYZ."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 2**16) for value in xyz))
    return bytes(profile)
