from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vqa_tf
from vqa_tf.answering.attention import Attention, lit_photo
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


@pytest.mark.parametrize(("centre_square", "column"), [(False, 125), (True, 112)])
def test_the_light_falls_on_the_cell_that_was_looked_at(centre_square, column):
    regions = np.zeros((4, 4))
    regions[1, 2] = 1
    lit = lit_photo(Image.new("RGB", (200, 100), "white"), Attention(regions, [], Preprocessing(32, centre_square)))
    rows, columns = np.nonzero(np.asarray(lit)[..., 0] > 200)
    assert (rows.mean(), columns.mean()) == pytest.approx((37, column), abs=4)
