"""tests/stored holds folders of format 1. They must always open and score the same: never make them again."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from vqa_tf.answering.folder import ModelFolder
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import digest, file_digest
from vqa_tf.core.manifest import possible_digests
from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.exports.tflite_bundle import runner_script
from vqa_tf.features.inputs import feature_source
from vqa_tf.settings.training import ARCHITECTURE_NAMES

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())
PHOTOS, QUESTIONS = [STORED / name for name in EXPECTED["photos"]], EXPECTED["questions"]
SCORES = json.loads((STORED / "scores.json").read_text())
SUFFIXES = (".json", ".safetensors")


def newer(name):
    file = Path(shutil.copytree(STORED / name, name), "manifest.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
    return name


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setenv("VQA_TF_CACHE", "cache")
    return Path(shutil.copytree(STORED / "cache", "cache"))


@pytest.mark.parametrize("name", ["model", "bundle"])
def test_it_scores_the_same(name):
    model = vqa_tf.load_model(STORED / name)
    assert model.metadata.answers == EXPECTED["answers"]
    np.testing.assert_allclose(model.score(PHOTOS, QUESTIONS), EXPECTED["scores"], atol=1e-4)


@pytest.mark.parametrize("name", SCORES["models"])
def test_every_architecture_and_export_scores_the_same(name):
    model, expected = vqa_tf.load_model(STORED / name), SCORES["models"][name]
    assert model.metadata.answers == expected["answers"]
    scores = model.score([STORED / photo for photo in SCORES["photos"]], SCORES["questions"])
    # A relative bound holds the unlikely answers too. Grids are rounded to float16, which processors may do apart.
    np.testing.assert_allclose(scores, expected["scores"], rtol=5e-3, atol=1e-9)
    if isinstance(model, ModelFolder):  # files are answered by the Keras graph, not by its conversion
        scores = model.keras_model.score([STORED / photo for photo in SCORES["photos"]], SCORES["questions"])
        np.testing.assert_allclose(scores, expected["scores"], rtol=5e-3, atol=1e-9)


def test_a_taught_model_scores_the_same():
    model, expected = vqa_tf.load_model(STORED / "taught"), json.loads((STORED / "taught.json").read_text())
    scores = model.keras_model.score([STORED / photo for photo in expected["photos"]], expected["questions"])
    assert model.answers == expected["answers"]
    np.testing.assert_allclose(scores, expected["scores"], atol=2e-3)


def test_no_architecture_lacks_a_stored_model():
    manifests = [json.loads(file.read_text()) for file in STORED.glob("*/manifest.json")]
    assert {manifest["settings"]["arch"] for manifest in manifests if manifest["kind"] == "model"} == set(
        ARCHITECTURE_NAMES
    )


def test_the_attribute_folder_gives_the_same_features():
    source, expected = feature_source(str(STORED / "attributes")), SCORES["attributes"]
    assert source.attributes == expected["words"]
    np.testing.assert_allclose(source.encode(PHOTOS)["vector"], expected["chances"], atol=1e-4)


@pytest.mark.parametrize("name", ["fusion-savedmodel", "fusion-bundle"])
def test_an_export_still_verifies_against_its_source(name):
    source = Path(shutil.copytree(STORED / "fusion", "source"))
    (source / "results.json").write_text("[]")
    assert vqa_tf.verify(STORED / name, model=source).passed


def test_a_released_digest_that_covered_a_users_file_still_fits():
    folder = Path(shutil.copytree(STORED / "architecture-2", "model"))
    (folder / "notes.json").write_text("[1]")
    os.utime(folder / "notes.json", (0, 0))
    released = digest([file_digest(file).hex() for file in sorted(folder.iterdir()) if file.suffix in SUFFIXES])
    (folder / "later.json").write_text("[2]")
    assert released in possible_digests(folder)
    (folder / "answers.json").write_text("[]")
    assert released not in possible_digests(folder)


def test_a_bundle_passes_its_own_self_test():
    result = subprocess.run([sys.executable, STORED / "fusion-bundle/run.py"], capture_output=True, text=True)
    assert result.returncode == 0 and "passed: 6 cases" in result.stdout


def test_the_store_gives_the_same_scores_with_nothing_computed(cache):
    source = feature_source("thumbnail")
    assert source.unstored(PHOTOS, ["vector", "grid"]) == []
    scores = vqa_tf.load_model(STORED / "model").score_features(
        {"vector_0": source.stored(PHOTOS)["vector"][:]}, QUESTIONS
    )
    np.testing.assert_allclose(scores, EXPECTED["scores"], atol=1e-4)


def test_the_autoencoder_hands_on_the_same_encoder(data):
    folder = vqa_tf.train(data / "train.csv", init=STORED / "autoencoder", features="none", steps=1, learning_rate=1e-9)
    model = vqa_tf.load_model(folder).keras_model
    encoder = keras.Model(model.network.full_model.input, model.network.full_model.get_layer("question").input)
    state = encoder({"tokens": model.metadata.vocabulary.encode(QUESTIONS[:1], model.max_words)})
    np.testing.assert_allclose(state[0], EXPECTED["autoencoder"], atol=1e-4)


def test_a_newer_format_is_refused_by_name(cache, data):
    (cache / "features-v1").rename(cache / "features-v2")
    for use in (
        lambda: vqa_tf.load_model(newer("model")),
        lambda: vqa_tf.load_model(newer("bundle")),
        lambda: vqa_tf.train(data / "train.csv", init=newer("autoencoder")),
        lambda: vqa_tf.store_features(data / "test.csv", features="thumbnail"),
    ):
        with pytest.raises(UserError, match=r"format version 2, .* upgrade"):
            use()


def test_the_bundles_own_runner_refuses_a_newer_format():
    runner = Path(newer("bundle"), "run.py")
    runner.write_text(runner_script(), encoding="utf-8")
    result = subprocess.run([sys.executable, runner], capture_output=True, text=True)
    assert result.returncode == 1 and "has format version 2" in result.stderr
