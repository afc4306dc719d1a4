import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import vqa_tf
from tests import toy
from tests.photo_kinds import encoded, photo_kinds
from vqa_tf.core.errors import UserError
from vqa_tf.data import images

KINDS = photo_kinds()


@pytest.mark.parametrize("kind", KINDS)
def test_a_photo_opens_as_the_pixels_a_person_sees_whatever_its_name(kind, tmp_path):
    data, seen = KINDS[kind]
    (tmp_path / "photo.jpg").write_bytes(data)
    assert np.abs(np.asarray(images.open_photo(tmp_path / "photo.jpg"), int) - seen).mean() < 3


def test_every_kind_gets_the_answer_of_an_upright_png(trained):
    model = vqa_tf.load_model(trained())
    for kind, (data, seen) in KINDS.items():
        (reply,), (expected,) = (vqa_tf.ask(file, "Where is the band?", model) for file in (data, encoded(seen, "PNG")))
        assert (reply.answer, reply.score) == (expected.answer, pytest.approx(expected.score, abs=0.02)), kind


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_a_cut_off_file_is_named(kind, tmp_path):
    data = encoded(toy.picture("red", "top", size=(200, 200)), kind)
    (tmp_path / "cut.jpg").write_bytes(data[: len(data) * 3 // 4])
    assert "cut.jpg" in images.photo_problem(tmp_path / "cut.jpg")
    with pytest.raises(UserError, match=r"cut\.jpg"):
        images.open_photo(tmp_path / "cut.jpg")


def test_a_photo_past_the_pixel_limit_is_refused_from_its_header():
    with pytest.raises(UserError, match="more than 250,000,000 pixels"):
        images.open_photo(b"P5 17000 17000 255\n")


def test_importing_the_package_leaves_pillows_pixel_limit_alone():
    script = "from PIL import Image; limit = Image.MAX_IMAGE_PIXELS; import vqa_tf; vqa_tf.ask; "
    subprocess.run([sys.executable, "-c", script + "assert Image.MAX_IMAGE_PIXELS == limit"], check=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_a_photo_past_the_host_programs_limit_opens_and_the_limit_stays(kind, monkeypatch):
    data = encoded(toy.picture("red", "top"), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert images.Preprocessing(8, centre_square=True)(images.open_photo(data))[0, 0, 0] > 200
    assert Image.MAX_IMAGE_PIXELS == 100
