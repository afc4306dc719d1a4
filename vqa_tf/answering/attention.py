"""A model's attention over photo regions and question words, and pictures of it."""

import contextlib
import functools
import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage

from vqa_tf.data.images import Preprocessing
from vqa_tf.features.inputs import PhotoInputs

SIDE = 768  # the longer side of a picture of attention, in pixels
_PANEL_WIDTH, _MARGIN, _LINE_HEIGHT, _COLUMNS = 512, 16, 32, 3
_MAX_TEXT_LENGTH = 40  # letters that fit across a panel
_TEXT_COLOUR, _HIGHLIGHT_COLOUR, _WEDGE_COLOUR = (25, 28, 40), (255, 176, 32), (133, 139, 160)
_MIN_BRIGHTNESS, _TINT = 0.5, 0.3
_DARK_MEAN, _MAX_GAIN = 0.35, 6  # a photo with a lower mean is brightened
_OUTLINE_LEVEL, _OUTLINE_WIDTH = 0.4, 4  # a share of the highest attention, and pixels
_MAX_FOCUS_SHARE = 0.6  # an outline around more of the photo marks no one place
_MAX_ASPECT = 2.5  # a longer photo is a panorama, and its close-up has this shape
_MAX_PANORAMA_SIDE = 4 * SIDE
_CENTRE_BAND = (0.4, 0.6)  # narrower than a third, whose corners nobody would call the centre
_PLACES = (("top left", "top", "top right"), ("left", "centre", "right"), ("bottom left", "bottom", "bottom right"))


@dataclass(frozen=True)
class Attention:
    """The attention weights for one question."""

    regions: np.ndarray  # (rows, columns), summing to 1
    words: list[tuple[str, float]]
    """The words that the model read, with weights that sum to 1."""
    preprocessing: Preprocessing
    """The backbone's crop, which is the part of the photo that the regions cover."""


def attention_of(
    outputs: Mapping[str, np.ndarray], words: Sequence[list[str]], photo_inputs: PhotoInputs
) -> list[Attention]:
    """Return each question's attention, from a network's outputs `regions` and `words` and the questions' words."""
    pairs = zip(photo_inputs.sources, photo_inputs.parts, strict=True)
    preprocessing = next(source.preprocessing for source, parts in pairs if "grid" in parts)
    assert preprocessing
    side = math.isqrt(outputs["regions"].shape[1])
    return [
        Attention(regions.reshape(side, side), list(zip(question, weights.tolist(), strict=False)), preprocessing)
        for question, regions, weights in zip(words, outputs["regions"], outputs["words"], strict=True)
    ]


def shrink_photo(photo: Image.Image) -> Image.Image:
    """Resize a photo for `draw_attention`. A panorama stays large enough for a close-up."""
    long, short = max(photo.size), min(photo.size)
    side = min(SIDE * long / short / _MAX_ASPECT, _MAX_PANORAMA_SIDE) if _is_panorama(photo) else SIDE
    return _scaled(photo, side / long)


def draw_attention(photo: Image.Image, attention: Attention) -> tuple[Image.Image, str]:
    """Return the photo lit where the model looked, and a sentence that names the place.

    The area that holds the most attention is outlined, as is any that holds over half as much. The sentence names
    the place of the first, and a panorama comes with a close-up of it.

    Args:
        photo: The photo, from `shrink_photo`.
        attention: The attention for one question.
    """
    heatmap = _heatmap(photo.size, attention)
    areas, count = ndimage.label(heatmap >= _OUTLINE_LEVEL)
    weights = ndimage.sum_labels(heatmap, areas, range(1, count + 1))
    strong = np.flatnonzero(weights > weights.max() / 2) + 1
    focus = np.isin(areas, strong)
    x, y = _centre(heatmap, areas == weights.argmax() + 1)
    if focus.mean() > _MAX_FOCUS_SHARE:
        caption = "It looked at most of the photo."
    else:
        row, column = np.digitize((y, x), _CENTRE_BAND)
        place = _PLACES[row][column] + (" of the whole panorama" if _is_panorama(photo) else "")
        elsewhere = "in several places, " if len(strong) > 1 else ""
        caption = f"It looked {elsewhere}most at the {place}."
    picture = _lit(photo, heatmap, focus)
    return _with_close_up(picture, x, y) if _is_panorama(photo) else picture, caption


def _is_panorama(photo: Image.Image) -> bool:
    return max(photo.size) > _MAX_ASPECT * min(photo.size)


def _scaled(picture: Image.Image, scale: float) -> Image.Image:
    return picture.resize((max(1, round(scale * picture.width)), max(1, round(scale * picture.height))))


def _heatmap(size: tuple[int, int], attention: Attention) -> np.ndarray:
    """Return each pixel's attention, from 0 to 1. It is 0 outside the backbone's crop."""
    left, top, right, bottom = attention.preprocessing.box(size)
    grid = Image.fromarray(attention.regions.astype(np.float32))
    heatmap = np.zeros(size[::-1], np.float32)
    heatmap[top:bottom, left:right] = grid.resize((right - left, bottom - top), Image.Resampling.BICUBIC)
    return (heatmap / heatmap.max()).clip(0, 1)


def _centre(heatmap: np.ndarray, area: np.ndarray) -> tuple[float, float]:
    """Return the point of `area` that is nearest to its centre of mass, as shares of the width and the height."""
    points = np.argwhere(area)
    mean = np.average(points, axis=0, weights=heatmap[area])  # it may lie outside a curved area
    y, x = (points[np.square(points - mean).sum(axis=1).argmin()] + 0.5) / area.shape
    return x, y


def _lit(photo: Image.Image, heatmap: np.ndarray, focus: np.ndarray) -> Image.Image:
    """Dim the photo except where the model looked, and outline `focus`."""
    pixels, light = np.asarray(photo, np.float32) / 255, heatmap[..., None]
    if pixels.mean() < _DARK_MEAN:  # stretch its range, and then lift the shadows if a lamp took that range
        pixels /= max(pixels.max(), 1 / _MAX_GAIN)
    if 0 < (mean := pixels.mean()) < _DARK_MEAN:
        pixels **= math.log(_DARK_MEAN) / math.log(mean)
    pixels *= 255 * (_MIN_BRIGHTNESS + (1 - _MIN_BRIGHTNESS) * light)
    pixels += _TINT * light * (np.array(_HIGHLIGHT_COLOUR) - pixels)  # brightness alone cannot show on black
    # A bright line inside a black one shows on any background. The padding closes it along the photo's edges.
    depth = ndimage.distance_transform_edt(np.pad(focus, 1))[1:-1, 1:-1]
    pixels[focus & (depth <= _OUTLINE_WIDTH + 2)] = _HIGHLIGHT_COLOUR
    pixels[focus & (depth <= 2)] = 0
    return Image.fromarray(pixels.astype(np.uint8))


def _with_close_up(panorama: Image.Image, x: float, y: float) -> Image.Image:
    """Return the whole panorama with a close-up around (x, y): below a wide one, or beside a tall one."""
    if panorama.height > panorama.width:
        flip = Image.Transpose.TRANSPOSE
        return _with_close_up(panorama.transpose(flip), y, x).transpose(flip)
    width = round(_MAX_ASPECT * panorama.height)
    left = min(max(0, round(x * panorama.width - width / 2)), panorama.width - width)
    whole = _scaled(panorama, SIDE / panorama.width)
    close_up = _scaled(panorama.crop((left, 0, left + width, panorama.height)), SIDE / width)
    # A wedge joins the close-up to its place in the whole.
    start, end = (SIDE * edge / panorama.width for edge in (left, left + width))
    top = whole.height + 2 * _MARGIN
    sheet = Image.new("RGB", (SIDE, top + close_up.height), _TEXT_COLOUR)
    ImageDraw.Draw(sheet).polygon([(start, whole.height), (end, whole.height), (SIDE, top), (0, top)], _WEDGE_COLOUR)
    sheet.paste(whole)
    sheet.paste(close_up, (0, top))
    return sheet


def encode_image(picture: Image.Image, kind: str) -> bytes:
    """Return the picture as a file in the Pillow format `kind`."""
    stream = io.BytesIO()
    picture.save(stream, kind, quality=85)
    return stream.getvalue()


def attention_picture(photo: Image.Image, attentions: Sequence[Attention], answers: Sequence[str]) -> bytes:
    """Return a PNG file with a panel for each question."""
    photo = shrink_photo(photo)
    panels = [_panel(photo, attention, answer) for attention, answer in zip(attentions, answers, strict=True)]
    width, height = _PANEL_WIDTH + _MARGIN, max(panel.height for panel in panels) + _MARGIN
    columns, rows = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    sheet = Image.new("RGB", (columns * width - _MARGIN, rows * height - _MARGIN), "white")
    for number, panel in enumerate(panels):
        sheet.paste(panel, (number % _COLUMNS * width, number // _COLUMNS * height))
    return encode_image(ImageOps.expand(sheet, _MARGIN, "white"), "PNG")


def _panel(photo: Image.Image, attention: Attention, answer: str) -> Image.Image:
    picture, caption = draw_attention(photo, attention)
    picture = _scaled(picture, _PANEL_WIDTH / SIDE)
    lines = [*textwrap.wrap(answer, _MAX_TEXT_LENGTH, max_lines=2), *textwrap.wrap(caption, _MAX_TEXT_LENGTH)]
    height = picture.height + _MARGIN + _LINE_HEIGHT * (len(attention.words) + len(lines))
    panel = Image.new("RGB", (_PANEL_WIDTH, height), "white")
    panel.paste(picture, ((_PANEL_WIDTH - picture.width) // 2, 0))
    draw, font = ImageDraw.Draw(panel, "RGBA"), _font()
    x, y, max_weight = 0.0, picture.height + _MARGIN // 2, max(weight for _, weight in attention.words) or 1
    for word, weight in attention.words:
        width = font.getlength(word[:_MAX_TEXT_LENGTH]) + 8
        if x and x + width > _PANEL_WIDTH:
            x, y = 0, y + _LINE_HEIGHT
        draw.rounded_rectangle(
            (x, y, x + width, y + _LINE_HEIGHT - 4), 5, (*_HIGHLIGHT_COLOUR, round(255 * weight / max_weight))
        )
        draw.text((x + 4, y + _LINE_HEIGHT / 2 - 2), word[:_MAX_TEXT_LENGTH], _TEXT_COLOUR, font, anchor="lm")
        x += width + 3
    for line in lines:
        y += _LINE_HEIGHT
        draw.text((4, y + _LINE_HEIGHT / 2), line, _TEXT_COLOUR, font, anchor="lm")
    return panel.crop((0, 0, _PANEL_WIDTH, y + _LINE_HEIGHT))


@functools.cache
def _font() -> Any:
    for name in ("Arial Unicode.ttf", "DejaVuSans.ttf"):  # these have far more scripts than Pillow's own
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, 19)
    return ImageFont.load_default(20)
