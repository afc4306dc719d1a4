import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.photo_kinds import DISPLAY_P3, SRGB_PRIMARIES, encoded
from vqa_tf.data import images
from vqa_tf.data.colour import profile_with_primaries, to_rgb

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))
P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])


def profile(kind, space, connection, tag, content):
    """An ICC profile with one tag."""
    header = struct.pack(">I4xI4s4s4s12x4s", 144 + len(content), 0x02100000, kind, space, connection, b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, tag, 144, len(content)) + content


LINEAR_GREY = profile(b"mntr", b"GRAY", b"XYZ ", b"kTRC", b"curv" + struct.pack(">4xIH2x", 1, 256))


def neutral_inks():
    """A CMYK profile in which black ink is black, and the other inks are invisible."""
    ramp, identity = bytes(range(256)), struct.pack(">9i", *np.eye(3, dtype=int).ravel() << 16)
    table = bytes([255, 128, 128, 0, 128, 128]) * 8
    content = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + ramp * 4 + table + ramp * 3
    return profile(b"prtr", b"CMYK", b"Lab ", b"A2B0", content)


def pixels(data):
    return np.asarray(images.open_photo(data), int)


def p3_as_srgb(image):
    values = np.asarray(image) / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    linear = (linear @ P3_TO_SRGB.T).clip(0, 1)
    return 255 * np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("PNG", {"icc_profile": DISPLAY_P3}),
        ("TIFF", {"icc_profile": DISPLAY_P3}),
        ("WEBP", {"icc_profile": DISPLAY_P3, "lossless": True}),
        ("JPEG", {"icc_profile": DISPLAY_P3, "quality": 100, "subsampling": 0}),
        ("HEIF", {"icc_profile": DISPLAY_P3, "quality": -1, "chroma": 444}),
        ("HEIF", {"color_primaries": 12, "transfer_characteristics": 13, "quality": -1, "chroma": 444}),
    ],
)
def test_display_p3_becomes_the_srgb_that_its_matrix_gives(kind, options):
    data = encoded(NOISE, kind, **options)
    assert images.is_converted(data)
    assert np.abs(pixels(data) - p3_as_srgb(NOISE)).mean() < 1.5 < np.abs(NOISE - p3_as_srgb(NOISE)).mean() / 4


def test_palettes_and_transparency_are_converted_too_and_nothing_is_converted_twice():
    palette, clear = NOISE.quantize(64), NOISE.convert("RGBA")
    clear.putpixel((0, 0), (9, 9, 9, 0))
    assert (
        np.abs(pixels(encoded(palette, "PNG", icc_profile=DISPLAY_P3)) - p3_as_srgb(palette.convert("RGB"))).max() < 3
    )
    image = images.open_photo(encoded(clear, "PNG", icc_profile=DISPLAY_P3))
    assert image.getpixel((0, 0)) == (255, 255, 255) and to_rgb(image).tobytes() == image.tobytes()


def test_grey_and_cmyk_follow_their_profiles():
    for mode in ("L", "LA"):
        grey = Image.new("L", (8, 8), 128).convert(mode)
        assert pixels(encoded(grey, "PNG", icc_profile=LINEAR_GREY))[0, 0] == pytest.approx([188] * 3, abs=1)
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    assert pixels(encoded(cyan, "JPEG", icc_profile=neutral_inks()))[0, 0] == pytest.approx([255] * 3, abs=2)
    assert pixels(encoded(cyan, "JPEG"))[0, 0].tolist() == [0, 255, 255]


OTHER_SRGB = profile_with_primaries(SRGB_PRIMARIES)


@pytest.mark.parametrize("icc", [None, SRGB, OTHER_SRGB, b"junk", DISPLAY_P3[:200], LINEAR_GREY], ids=range(6))
def test_no_profile_an_srgb_one_or_an_unusable_one_leaves_the_pixels_alone(icc):
    data = encoded(NOISE, "PNG", icc_profile=icc)
    assert images.open_photo(data).tobytes() == NOISE.tobytes() and images.srgb_file(data) == data


def test_no_damage_to_a_profile_loses_the_photo():
    rng = np.random.default_rng(0)
    for _ in range(150):
        icc = np.frombuffer(DISPLAY_P3, np.uint8).copy()
        icc[rng.integers(0, len(icc), 4)] = rng.integers(0, 256, 4)
        assert pixels(encoded(NOISE, "PNG", icc_profile=icc.tobytes())).shape == (16, 16, 3)


@pytest.mark.parametrize(
    ("values", "dtype", "levels"),
    [
        ([0, 0.8, 1], "f4", [0, 204, 255]),
        ([-0.1, 0.8, 1.3], "f4", [0, 204, 255]),
        ([np.nan, 0.8, np.inf], "f4", [0, 204, 255]),
        ([0, 204, 255], "f4", [0, 204, 255]),
        ([0, 52428, 65535], "f4", [0, 204, 255]),
        ([0, 4000], "<u2", [0, 15]),
        ([0, 4200], "<u2", [0, 16]),
        ([0, 4000], ">u2", [0, 15]),
        ([0, 52428, 65535], "<u2", [0, 204, 255]),
        ([0, 800_000, 1_000_000], "i4", [0, 204, 255]),
    ],
)
def test_deep_tiffs_are_scaled(values, dtype, levels):
    assert pixels(encoded(Image.fromarray(np.array([values], dtype)), "TIFF"))[0, :, 0].tolist() == levels


@pytest.mark.parametrize(
    ("value", "dtype", "tags", "level"),
    [
        (3276, "<u2", {281: 4095}, 204),
        (3276, ">u2", {281: 4095}, 204),
        (816, "<u2", {281: 1023}, 204),
        (3276, "<u2", {281: 65535}, 12),
        (52428, "<u2", {281: 255}, 204),
        (12, "f4", {341: 255.0}, 12),
        (0.8, "f4", {341: 255.0}, 204),
    ],
)
def test_a_tiff_may_say_which_value_is_white(value, dtype, tags, level):
    assert pixels(encoded(Image.fromarray(np.array([[value]], dtype)), "TIFF", tiffinfo=tags)).max() == level


def test_a_tiff_of_packed_12_bit_samples():
    data = encoded(Image.fromarray(np.array([[0xCCCC, 0xCCCC]], "<u2")), "TIFF")
    sixteen, twelve = (struct.pack("<HHIH", 258, 3, 1, bits) for bits in (16, 12))
    assert sixteen in data and pixels(data.replace(sixteen, twelve))[0, :, 0].tolist() == [204, 204]


def test_a_dark_16_bit_png_stays_dark():
    assert pixels(encoded(Image.fromarray(np.array([[3276]], "u2")), "PNG")).max() == 12


def test_threads_take_turns_at_large_photos_and_a_failure_ends_a_turn(monkeypatch):
    monkeypatch.setattr(images, "_budget", images._PixelBudget(100))
    data, alone = encoded(NOISE, "PNG"), threading.Lock()
    assert "cut off" in images.photo_problem(data[:200])

    def is_alone(_):
        if not alone.acquire(blocking=False):
            return False
        time.sleep(0.01)
        alone.release()
        return True

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(images.shrunk_photo, [data] * 6, [is_alone] * 6))
