import numpy as np
import pytest
from PIL import Image

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError

VARIANTS = ["parallel", "alternating", "report"]
QUESTIONS = ["What colour is the spot?", "Colour?"]
CELL = 8  # pixels, in the thumbnail backbone's grid of 4 x 4


def spotted(folder, seed):
    """One cell holds a spot, and all others stripes of any colour, so the picture's mean tells nothing."""
    random = np.random.default_rng(seed)
    row, column, colour = *random.integers(4, size=2), random.choice(list(toy.COLOURS))
    pixels = np.uint8(random.choice(list(toy.COLOURS.values()), (4, 4))).repeat(CELL, 0).repeat(CELL, 1)
    pixels[::2] = 255
    pixels[row * CELL : (row + 1) * CELL, column * CELL : (column + 1) * CELL] = toy.COLOURS[colour]
    Image.fromarray(pixels).save(folder / f"{seed}.png")
    return folder / f"{seed}.png", (row, column), colour


@pytest.fixture(scope="module", params=VARIANTS)
def spotter(request, tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("spots")
    pictures = [spotted(folder, seed) for seed in range(300)]
    rows = [(image, question, colour) for image, _, colour in pictures for question in QUESTIONS]
    settings = toy.SETTINGS | {"arch": "coattention", "attention": request.param, "attention_size": 16, "steps": 200}
    return vqa_tf.load_model(vqa_tf.train(toy.write_csv(folder / "train.csv", rows), **settings, runs=folder))


def test_attention_peaks_on_the_cell_that_holds_the_answer(spotter, tmp_path):
    for seed in range(1000, 1020):
        image, cell, colour = spotted(tmp_path, seed)
        scores, (attention,) = spotter.explain([image], QUESTIONS[:1])
        assert spotter.metadata.answers[scores.argmax()] == colour
        assert np.unravel_index(attention.regions.argmax(), (4, 4)) == cell


def test_padding_gets_no_attention_and_changes_nothing(spotter, tmp_path):
    image = spotted(tmp_path, 1000)[0]
    together, (long, short) = spotter.keras_model.explain([image] * 2, QUESTIONS)
    assert short.words == [("colour", pytest.approx(1))]
    assert sum(weight for _, weight in long.words) == pytest.approx(1) and len(long.words) == 5
    np.testing.assert_allclose(together[1], spotter.score([image], QUESTIONS[1:])[0], atol=1e-5)


def test_it_must_have_a_photo(data):
    with pytest.raises(UserError, match="must see the photo"):
        vqa_tf.train(data / "train.csv", arch="coattention", features="none")
