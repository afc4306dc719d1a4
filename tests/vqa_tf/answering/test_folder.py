import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError
from vqa_tf.core.weights import WEIGHTS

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
        values = (
            np.log(model.score(photos, questions))[:, np.argsort(model.metadata.answers)]
            * model.keras_model.temperature
        )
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


@pytest.mark.parametrize("name", ["vocabulary.json", "answers.json", "manifest.json", WEIGHTS])
def test_a_change_that_still_parses_is_noticed(name, trained):
    file = Path(shutil.copytree(trained(), "model"), name)
    if name == WEIGHTS:
        shutil.copyfile(trained(steps=30) / WEIGHTS, file)
    else:
        content = json.loads(file.read_text())
        file.write_text(json.dumps(content | {"temperature": 9.0} if name == "manifest.json" else content[::-1]))
    for use in (lambda: vqa_tf.load_model("model"), lambda: vqa_tf.train("unread.csv", init="model")):
        with pytest.raises(UserError, match=rf"model is damaged \({name} (fails its checksum|has been changed)"):
            use()


def test_a_model_reads_questions_with_its_manifests_tokeniser(data, trained):
    manifest = json.loads(Path(shutil.copytree(trained(), "model"), "manifest.json").read_text())
    manifest["tokenizer"]["separators"].append([ord("x"), ord("x")])
    Path("model/manifest.json").write_text(json.dumps({key: manifest[key] for key in manifest.keys() - {"digest"}}))
    spaced, joined = vqa_tf.ask(data / "test/test0.png", ["where is the band", "wherexisxthexband"], "model")
    assert (joined.top, joined.unknown_words) == (spaced.top, [])


def test_a_fault_in_our_own_code_is_not_called_damage(data, trained, monkeypatch):
    folder = trained()
    monkeypatch.setattr("vqa_tf.models.blocks.classifier", None)
    with pytest.raises(TypeError):
        vqa_tf.predict(data / "test.csv", folder)


def test_a_loaded_model_outlives_its_folder_and_a_new_one_in_its_place_is_converted_afresh(data, trained):
    photo, model = data / "test/test0.png", vqa_tf.load_model(shutil.copytree(trained(), "model"))
    shutil.copytree(trained(steps=30), "model", dirs_exist_ok=True)
    assert vqa_tf.ask(photo, QUESTIONS, model) == vqa_tf.ask(photo, QUESTIONS, trained())
    assert vqa_tf.ask(photo, QUESTIONS, "model") == vqa_tf.ask(photo, QUESTIONS, trained(steps=30))
    assert vqa_tf.ask(photo, QUESTIONS, "model") != vqa_tf.ask(photo, QUESTIONS, model)
