import functools
import os

import pytest
from hypothesis import settings

import vqa_tf
from tests import toy

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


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
