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

from vqa_tf.data.images import Preprocessing
from vqa_tf.features.inputs import PhotoInputs

SIDE, _MARGIN, _LINE_HEIGHT, _COLUMNS = 384, 16, 32, 3
_TEXT_COLOUR, _HIGHLIGHT_COLOUR = (25, 28, 40), (255, 176, 32)
_MIN_BRIGHTNESS = 0.2
_MAX_TEXT_LENGTH = 30  # letters that fit across a panel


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
    """Resize a photo so that its longer side is `SIDE` pixels."""
    scale = SIDE / max(photo.size)
    return photo.resize((max(1, round(scale * photo.width)), max(1, round(scale * photo.height))))


def lit_photo(photo: Image.Image, attention: Attention) -> Image.Image:
    """Darken the photo except where the model looked. What lies outside the backbone's crop is dark too."""
    left, top, right, bottom = attention.preprocessing.box(photo.size)
    heatmap = Image.fromarray((attention.regions / attention.regions.max()).astype(np.float32))
    heatmap = heatmap.resize((right - left, bottom - top), Image.Resampling.BICUBIC)
    brightness = np.zeros((photo.height, photo.width, 1), np.float32)
    brightness[top:bottom, left:right, 0] = np.asarray(heatmap)
    return Image.fromarray(
        (np.asarray(photo) * (_MIN_BRIGHTNESS + (1 - _MIN_BRIGHTNESS) * brightness.clip(0, 1))).astype(np.uint8)
    )


def encode_image(picture: Image.Image, kind: str) -> bytes:
    stream = io.BytesIO()
    picture.save(stream, kind)
    return stream.getvalue()


def attention_picture(photo: Image.Image, attentions: Sequence[Attention], captions: Sequence[str]) -> bytes:
    """Return a PNG file with a panel for each question."""
    photo = shrink_photo(photo)
    panels = [_panel(photo, attention, caption) for attention, caption in zip(attentions, captions, strict=True)]
    width, height = SIDE + _MARGIN, max(panel.height for panel in panels) + _MARGIN
    columns, rows = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    sheet = Image.new("RGB", (columns * width - _MARGIN, rows * height - _MARGIN), "white")
    for number, panel in enumerate(panels):
        sheet.paste(panel, (number % _COLUMNS * width, number // _COLUMNS * height))
    return encode_image(ImageOps.expand(sheet, _MARGIN, "white"), "PNG")


def _panel(photo: Image.Image, attention: Attention, caption: str) -> Image.Image:
    panel = Image.new("RGB", (SIDE, photo.height + _MARGIN + _LINE_HEIGHT * (len(attention.words) + 2)), "white")
    panel.paste(lit_photo(photo, attention), ((SIDE - photo.width) // 2, 0))
    draw, font = ImageDraw.Draw(panel, "RGBA"), _font()
    x, y, max_weight = 0.0, photo.height + _MARGIN // 2, max(weight for _, weight in attention.words) or 1
    for word, weight in attention.words:
        width = font.getlength(word[:_MAX_TEXT_LENGTH]) + 8
        if x and x + width > SIDE:
            x, y = 0, y + _LINE_HEIGHT
        draw.rounded_rectangle(
            (x, y, x + width, y + _LINE_HEIGHT - 4), 5, (*_HIGHLIGHT_COLOUR, round(255 * weight / max_weight))
        )
        draw.text((x + 4, y + _LINE_HEIGHT / 2 - 2), word[:_MAX_TEXT_LENGTH], _TEXT_COLOUR, font, anchor="lm")
        x += width + 3
    for line in textwrap.wrap(caption, _MAX_TEXT_LENGTH, max_lines=2):
        y += _LINE_HEIGHT
        draw.text((4, y + _LINE_HEIGHT / 2), line, _TEXT_COLOUR, font, anchor="lm")
    return panel.crop((0, 0, SIDE, y + _LINE_HEIGHT))


@functools.cache
def _font() -> Any:
    for name in ("Arial Unicode.ttf", "DejaVuSans.ttf"):  # these have far more scripts than Pillow's own
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, 19)
    return ImageFont.load_default(20)
