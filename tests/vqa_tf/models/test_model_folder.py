import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.errors import UserError
from vqa_tf.models.weights import WEIGHTS

QUESTIONS = ["What colour is the band?", "Where is the band?"]


def test_a_moved_model_scores_the_same_without_its_data_or_cache(tmp_path, monkeypatch):
    data = toy.write_questions(tmp_path / "data", "train", 12)
    toy.picture("blue", "top", 99).save("new.png")
    folder = vqa_tf.train(data, **toy.SETTINGS | {"steps": 20})
    before = vqa_tf.ask("new.png", QUESTIONS, folder)
    shutil.rmtree(tmp_path / "data")
    monkeypatch.setenv("VQA_TF_CACHE", str(tmp_path / "other-cache"))
    assert vqa_tf.ask("new.png", QUESTIONS, shutil.move(folder, "elsewhere")) == before


@pytest.mark.parametrize("name", [WEIGHTS, "manifest.json", "vocabulary.json", "answers.json", "trained_on.npz"])
def test_a_damaged_model_is_named(name, trained):
    file = Path(shutil.copytree(trained(), "model"), name)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(UserError, match="model"):
        vqa_tf.load_model("model")


def test_a_newer_format_is_refused_by_name(trained):
    file = Path(shutil.copytree(trained(), "model"), "manifest.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match="format version 99"):
        vqa_tf.load_model("model")


def test_late_fusion_is_the_mean_of_the_logits_and_stands_alone(data, trained, outside_features):
    Path("words.txt").write_text("aardvark")
    other = toy.SETTINGS | {"arch": 2, "features": outside_features["hub"], "max_words": 3, "steps": 30}
    folders = [
        trained(steps=30),
        vqa_tf.train(data / "train.csv", **other, vocab="words.txt"),
        trained(features="none"),
    ]
    photos, questions = [data / "test/test0.png"] * 2, [QUESTIONS[0], "Aardvark, where?"]

    def logits(folder):
        model = vqa_tf.load_model(folder)
        values = np.log(model.score(photos, questions))[:, np.argsort(model.knowledge.answers)] * model.temperature
        return values - values.mean(axis=1, keepdims=True)

    expected = np.mean([logits(folder) for folder in folders], axis=0)
    fused = vqa_tf.fuse(folders, "fused")
    assert vqa_tf.fuse(folders, "fused") == fused
    shutil.rmtree(folders[1])
    np.testing.assert_allclose(logits(fused), expected, atol=1e-3)
    with pytest.raises(UserError, match="already holds"):
        vqa_tf.fuse([folders[0], folders[2]], "fused")


def test_a_fusion_is_not_calibrated_on_training_rows(data, trained):
    members = [trained(val=data / "test.csv", features=name) for name in ("thumbnail", "none")]
    with pytest.raises(UserError, match="also a training row"):
        vqa_tf.fuse(members, "fused", val=data / "train.csv")
