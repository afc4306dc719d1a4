import contextlib
import functools
import os
import sys

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import vqa_tf
from tests import toy
from vqa_tf.backbones import catalogue
from vqa_tf.text.word_lists import general_list

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
catalogue.TEXT_TOWERS["thumbnail"] = toy.text_vectors


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never touch the user's feature stores."""
    os.environ["VQA_TF_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def private_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A folder with train.csv, test.csv and their pictures. Tests must not change it."""
    folder = tmp_path_factory.mktemp("data")
    toy.write_questions(folder, "train", 60)
    toy.write_questions(folder, "test", 12, first_seed=1000)
    return folder


@pytest.fixture(scope="session")
def trained(data, tmp_path_factory, private_cache):
    """Gives the folder of a toy model with these settings, trained once. Tests must not change it."""

    @functools.cache
    def train(**settings):
        return vqa_tf.train(data / "train.csv", **toy.SETTINGS | settings, runs=tmp_path_factory.mktemp("runs"))

    return train


@pytest.fixture(scope="session")
def thing_rows(tmp_path_factory):
    """Rows about 150 things, none of them a zebra or a quokka. No row is about a thing that is absent."""
    folder, things = tmp_path_factory.mktemp("things"), [thing for thing in general_list("things") if thing != "zebra"]
    photos = {thing: toy.thing_photo(folder / f"{thing}0.png", thing) for thing in [*things[:150], "hot dog"]}
    rows = [(photo, "What is this?", thing) for thing, photo in photos.items()]
    rows += [(photos[thing], f"How many {thing} are there?", "1") for thing in things[:150:3]]
    return toy.write_csv(folder / "train.csv", rows)


@pytest.fixture(scope="session")
def open_model(thing_rows, private_cache):
    """The folder of a grounded model with open answers, trained on `thing_rows`. Tests must not change it."""
    settings = toy.SETTINGS | {"learning_rate": 0.01, "steps": 400, "absence": 3}
    return vqa_tf.train(thing_rows, arch="grounded", runs=thing_rows.parent, **settings)


@pytest.fixture(scope="session")
def outside_features(data, tmp_path_factory):
    """Names for `--features`: a TF Hub module, and a file of its vectors for the toy pictures."""
    from vqa_tf.core.tensorflow_setup import tf

    folder, module = tmp_path_factory.mktemp("features"), tf.Module()
    module.shift = tf.Variable(0.5)
    module.__call__ = tf.function(
        lambda images: tf.reshape(tf.nn.avg_pool2d(images, 8, 8, "VALID") - module.shift, (-1, 12)),
        input_signature=[tf.TensorSpec((None, 16, 16, 3))],
    )
    tf.saved_model.save(module, str(folder / "hub"))
    images = sorted(data.glob("*/*.png"))
    vectors = module.__call__(np.stack([np.float32(Image.open(image).resize((16, 16))) / 255 for image in images]))
    np.savez(folder / "vectors.npz", names=[image.name for image in images], features=vectors)
    return {"hub": str(folder / "hub"), "precomputed": str(folder / "vectors.npz")}


@pytest.fixture
def without_gensim(monkeypatch):
    """Importing gensim fails, as on the plain install. Gives a pattern for the refusal, which names both cures."""
    monkeypatch.setitem(sys.modules, "gensim", None)
    return r"needs word vectors; give --vectors .* pip install \S+gensim"


@pytest.fixture(scope="session")
def tensorflow_text():
    """Skips a test of the corpus pipeline where its library is not installed."""
    return pytest.importorskip("tensorflow_text")


@pytest.fixture
def interrupt_at(monkeypatch):
    """A block in which training saves after every step, and meets Ctrl-C at the given one."""
    from vqa_tf.training import loop

    learning_rate = loop.learning_rate

    @contextlib.contextmanager
    def interrupted(last):
        def rate_or_interrupt(settings, step, steps):
            if step == last:
                raise KeyboardInterrupt
            return learning_rate(settings, step, steps)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(loop, "_MAX_UNSAVED_SECONDS", 0)
            patch.setattr(loop, "learning_rate", rate_or_interrupt)
            yield

    return interrupted
