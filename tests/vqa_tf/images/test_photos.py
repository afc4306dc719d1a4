import numpy as np
import pytest

import vqa_tf
from tests import toy
from tests.photo_kinds import encoded, photo_kinds
from vqa_tf.errors import UserError
from vqa_tf.images import photos

KINDS = photo_kinds()


@pytest.mark.parametrize("kind", KINDS)
def test_a_photo_opens_as_the_pixels_a_person_sees_whatever_its_name(kind, tmp_path):
    data, seen = KINDS[kind]
    (tmp_path / "photo.jpg").write_bytes(data)
    assert np.abs(np.asarray(photos.open_photo(tmp_path / "photo.jpg"), int) - seen).mean() < 3


def test_every_kind_gets_the_answer_of_an_upright_png(trained):
    model = vqa_tf.load_model(trained())
    for kind, (data, seen) in KINDS.items():
        (reply,), (expected,) = (vqa_tf.ask(file, "Where is the band?", model) for file in (data, encoded(seen, "PNG")))
        assert (reply.answer, reply.score) == (expected.answer, pytest.approx(expected.score, abs=0.02)), kind


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_a_cut_off_file_is_named(kind, tmp_path):
    data = encoded(toy.picture("red", "top", size=(200, 200)), kind)
    (tmp_path / "cut.jpg").write_bytes(data[: len(data) * 3 // 4])
    assert "cut.jpg" in photos.photo_problem(tmp_path / "cut.jpg")
    with pytest.raises(UserError, match=r"cut\.jpg"):
        photos.open_photo(tmp_path / "cut.jpg")


def test_a_photo_past_the_pixel_limit_is_refused_from_its_header():
    with pytest.raises(UserError, match="more than 250,000,000 pixels"):
        photos.open_photo(b"P5 17000 17000 255\n")
