import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vqa_tf
from vqa_tf.answering.attention import Attention, attention_picture, draw_attention, shrink_photo
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import Preprocessing

QUESTIONS = ["What colour is the band?", "Où est <b>" + "w" * 200, "Where?", "Where is the band?"]


@pytest.mark.parametrize("arch", ["coattention", "grounded", "fusion"])
def test_explaining_draws_a_picture_and_leaves_the_answers_alone(arch, data, trained):
    folder = vqa_tf.fuse([trained(), trained(arch="coattention")], "fused") if arch == "fusion" else trained(arch=arch)
    model, photo = vqa_tf.load_model(folder), data / "test/test0.png"
    plain, explained = vqa_tf.ask(photo, QUESTIONS, model), vqa_tf.ask(photo, QUESTIONS, model, explain="a.png")
    assert [reply.score for reply in explained] == pytest.approx([reply.score for reply in plain], abs=1e-5)
    assert Image.open("a.png").format == "PNG"
    for attention in model.explain([photo] * len(QUESTIONS), QUESTIONS)[1]:
        assert attention.regions.sum() == pytest.approx(1)
        assert sum(weight for _, weight in attention.words) == pytest.approx(1)


def test_another_picture_is_replaced_only_when_asked(data, trained):
    model, photo = vqa_tf.load_model(trained(arch="coattention")), data / "test/test0.png"
    Path("a.png").write_text("mine")
    with pytest.raises(UserError, match="already exists"):
        vqa_tf.ask(photo, "Where?", model, explain="a.png")
    assert Path("a.png").read_text() == "mine"
    vqa_tf.ask(photo, "Where?", model, explain="a.png", overwrite=True)
    assert Image.open("a.png").format == "PNG"


def test_a_model_without_attention_says_so(data, trained):
    with pytest.raises(UserError, match="a model with attention"):
        vqa_tf.ask(data / "test/test0.png", "Where?", trained(), explain="a.png")


def attention_on(cells, centre_square=False):
    regions = np.zeros((7, 7))
    for cell, weight in cells.items():
        regions[cell] = weight
    return Attention(regions / regions.sum(), [("what", 1.0)], Preprocessing(32, centre_square))


def outline_centre(picture):
    """The middle of the amber outline, as shares of the width and the height."""
    rows, columns = np.nonzero(np.abs(np.asarray(picture, int) - (255, 176, 32)).max(axis=2) < 40)
    return columns.mean() / picture.width, rows.mean() / picture.height


@pytest.mark.parametrize("colour", ["black", "white"])
@pytest.mark.parametrize(("centre_square", "x", "place"), [(False, 4.5 / 7, "top right"), (True, 4 / 7, "top")])
def test_the_outline_and_the_caption_agree_on_any_background(colour, centre_square, x, place):
    photo = shrink_photo(Image.new("RGB", (200, 100), colour))
    picture, caption = draw_attention(photo, attention_on({(1, 4): 1}, centre_square))
    assert outline_centre(picture) == pytest.approx((x, 1.5 / 7), abs=0.01)
    assert caption == f"It looked most at the {place}."


@pytest.mark.parametrize(
    ("cells", "caption"),
    [
        ({(1, 1): 1, (5, 2): 0.9, (5, 3): 0.9, (5, 4): 0.9}, "most at the bottom"),  # an area outweighs one cell
        ({(1, 1): 0.9, (3, 3): 1, (5, 5): 0.9}, "in several places, most at the centre"),
        (dict.fromkeys(np.ndindex(7, 7), 1), "at most of the photo"),
    ],
)
def test_the_caption_follows_the_bulk_of_the_attention(cells, caption):
    assert draw_attention(Image.new("RGB", (140, 140)), attention_on(cells))[1] == f"It looked {caption}."


def test_a_dark_photo_is_brightened():
    photo = Image.new("RGB", (140, 140), (4, 4, 4))
    photo.paste((24, 24, 24), (70, 0, 140, 140))
    picture, _ = draw_attention(photo, attention_on({(0, 0): 1}))
    assert picture.getpixel((100, 100))[0] - picture.getpixel((40, 100))[0] > 40  # even where the model did not look


@pytest.mark.parametrize("is_tall", [False, True])
def test_a_panorama_gets_a_close_up_of_the_place(is_tall):
    def turned(picture):
        return picture.transpose(Image.Transpose.TRANSPOSE) if is_tall else picture

    photo = Image.new("RGB", (600, 100), "white")
    photo.paste("cyan", (300, 0, 600, 100))
    picture, caption = draw_attention(shrink_photo(turned(photo)), attention_on({(5, 3) if is_tall else (3, 5): 1}))
    assert caption == f"It looked most at the {'bottom' if is_tall else 'right'} of the whole panorama."
    picture = turned(picture)
    whole, close_up = picture.crop((0, 0, 768, 128)), picture.crop((0, 160, 768, picture.height))
    assert close_up.height == 307 and close_up.getpixel((5, 5)) == (0, 127, 127)
    assert outline_centre(whole) == pytest.approx((5.5 / 7, 0.5), abs=0.02)
    assert outline_centre(close_up) == pytest.approx((0.5, 0.5), abs=0.02)


@pytest.mark.parametrize("size", [(1, 1), (9000, 1), (1, 9000)])
def test_a_photo_of_any_shape_is_drawn(size):
    png = attention_picture(Image.new("RGB", size), [attention_on({(6, 6): 1}, centre_square=True)], ["yes"])
    assert Image.open(io.BytesIO(png)).width == 544
