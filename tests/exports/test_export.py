import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from tests.photo_kinds import photo_kinds
from vqa_tf.answering import loading
from vqa_tf.answering.keras_model import KerasModel
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import Preprocessing, open_photo
from vqa_tf.exports import tflite_bundle
from vqa_tf.settings.training import ARCHITECTURE_NAMES

FORMATS = ["savedmodel", "tflite"]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("model", [*ARCHITECTURE_NAMES, "question only", "precomputed", "late fusion"])
def test_an_export_answers_as_its_source_does(model, kind, data, trained, outside_features):
    if model == "late fusion":
        early = trained(arch="2", lstm_layers=2, features=f"{outside_features['hub']}+thumbnail")
        source = vqa_tf.fuse([trained(), early], "fused")
    elif model in ARCHITECTURE_NAMES:
        source = trained(arch=model)
    else:
        source = trained(features=outside_features.get(model, "none"))
    result = vqa_tf.export(source, format=kind, out="export", data=data / "test.csv", precision="float32")
    assert result.agreement == 100 and result.max_score_error < 0.002 and result.accuracy == result.source_accuracy


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_stands_in_for_the_model(kind, data, trained, exported):
    export, source = vqa_tf.load_model(exported(kind)), vqa_tf.load_model(trained())
    assert vqa_tf.predict(data / "test.csv", export) == vqa_tf.predict(data / "test.csv", source)
    with pytest.raises(UserError, match="trained on every row"):
        vqa_tf.evaluate(data / "train.csv", export)
    for name, (photo, _) in photo_kinds().items():
        ours, theirs = (
            vqa_tf.ask(photo, "Where is the band?", model, choice=["Top", "bottom"])[0] for model in (export, source)
        )
        assert (ours.answer, ours.score) == (theirs.answer, pytest.approx(theirs.score, abs=0.02)), name
    with pytest.raises(UserError, match="none of 'mauve'"):
        vqa_tf.ask(photo, "What colour?", export, choice="mauve")
    with pytest.raises(UserError, match="not a picture"):
        vqa_tf.ask(b"text", "What colour?", export)


@pytest.mark.parametrize("kind", FORMATS)
def test_no_pixels_questions_or_words_leave_with_an_export_but_its_vocabulary(kind, data, capsys):
    photos = sorted((data / "train").iterdir())[:6]
    rows = [(photo, f"Okonkwo {name}?", len(name)) for photo in photos for name in ("lindqvist", "nakamura")]
    model = vqa_tf.train(toy.write_csv(Path("q.csv"), rows), **toy.SETTINGS | {"steps": 2})
    vqa_tf.export(model, format=kind, out="export", precision="float32")
    assert "export holds the words of your questions and answers" in capsys.readouterr().err
    files = {file: file.read_bytes() for file in Path("export").rglob("*") if file.is_file()}

    def holding(*parts):
        return {file.name for file, content in files.items() if any(part in content for part in parts)}

    # A model cannot read a question without its list of words, which a SavedModel also has in its graph.
    assert holding(b"konkwo", b"lindqvist", b"nakamura") - {"saved_model.pb"} == {"vocabulary.json"}
    assert not holding(b"konkwo lindqvist", b"konkwo nakamura", b"train0.png")
    vectors = vqa_tf.load_model(model).photo_inputs.encode(photos)["vector_0"]
    for photo, vector in zip(photos, vectors, strict=True):
        image = open_photo(photo)
        pixels = [np.asarray(image)[-1], np.asarray(image)[0], Preprocessing(32)(image)[16], vector[-24:]]
        assert not holding(photo.read_bytes()[100:200], *(row.tobytes() for row in pixels))
    for picture in Path("export").rglob("*.jpg"):
        small = Preprocessing(8)(open_photo(picture)).astype(int)
        assert min(np.abs(small - Preprocessing(8)(open_photo(photo))).mean() for photo in photos) > 20


def test_a_wrong_export_is_not_left_behind(trained, monkeypatch):
    convert = KerasModel.one_question_tflite

    def with_scores_reversed(model, *arguments):
        model.temperature *= -1
        return convert(model, *arguments)

    monkeypatch.setattr(KerasModel, "one_question_tflite", with_scores_reversed)
    with pytest.raises(UserError, match="does not answer as its source"):
        vqa_tf.export(trained(), format="tflite", out="export")
    assert list(Path().iterdir()) == []


def test_the_default_precision_is_the_smallest_that_keeps_the_answers(data, trained, exported, monkeypatch):
    assert json.loads((exported("tflite") / "manifest.json").read_text())["precision"] == {
        "answer": "float16",
        "photo": "float16",
    }
    convert, untrained = (
        tflite_bundle.BundleWriter._answer_model,
        tflite_bundle.BundleWriter(vqa_tf.load_model(trained(steps=1)).keras_model, {}),
    )
    monkeypatch.setattr(
        tflite_bundle.BundleWriter,
        "_answer_model",
        lambda self, precision: convert(untrained if precision == "int8" else self, precision),
    )
    assert vqa_tf.export(trained(), format="tflite", out="export", data=data / "test.csv").precision == {
        "answer": "float16",
        "photo": "int8",
    }


def test_a_new_model_becomes_the_next_version_and_other_folders_are_left_alone(trained, exported):
    folder = Path(shutil.copytree(exported("savedmodel"), "export"))
    (folder / "batching.config").write_text("mine")
    for _ in range(2):
        vqa_tf.export(trained(features="none"), format="savedmodel", out=folder)
    assert sorted(path.name for path in folder.iterdir() if path.is_dir()) == ["1", "2"]
    assert vqa_tf.load_model(folder).folder.name == "2" and (folder / "batching.config").read_text() == "mine"
    for kind, out in (("tflite", folder), ("savedmodel", trained()), ("tflite", exported("tflite"))):
        with pytest.raises(UserError, match="already holds"):
            vqa_tf.export(trained(features="none"), format=kind, out=out)


def test_a_model_on_precomputed_vectors_is_refused_for_the_web(trained, outside_features):
    with pytest.raises(UserError, match="which a browser cannot make"):
        vqa_tf.export(trained(features=outside_features["precomputed"]), format="web", out="export")


def test_verify_takes_the_ready_model_by_name(trained, exported, monkeypatch):
    monkeypatch.setattr(loading, "READY", trained())
    assert vqa_tf.verify(exported("tflite"), model="ready").passed
    for module in (loading, sys.modules["vqa_tf.exports.verify"]):
        monkeypatch.setattr(module, "READY", trained(features="none"))
    with pytest.raises(UserError, match="has since been replaced"):
        vqa_tf.verify(exported("tflite"), model="ready")


def test_verify_finds_its_source_and_refuses_another(data, trained, exported, outside_features):
    assert vqa_tf.verify(exported("tflite"), data / "test.csv").accuracy == 100
    moved = Path(shutil.copytree(trained(), "moved"))
    (moved / "job.json").rename(moved / "results.json")
    assert vqa_tf.verify(exported("tflite"), model=moved).passed
    with pytest.raises(UserError, match="was not made from"):
        vqa_tf.verify(exported("tflite"), model=trained(features="none"))
    source = vqa_tf.train(
        data / "train.csv", **toy.SETTINGS | {"features": outside_features["precomputed"], "steps": 5}
    )
    assert vqa_tf.export(source, format="tflite", out="export").generated
