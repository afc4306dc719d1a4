"""A model or export from someone else runs no code of theirs, and reads nothing outside its folder."""

import json
import os
import shutil
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import vqa_tf
from vqa_tf.answering.saved_model import check_graph_ops
from vqa_tf.core.errors import UserError
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.features import precomputed
from vqa_tf.training.plan import plan_training

STORED = Path(__file__).parents[2] / "stored"
PHOTO = STORED / "red-top.png"


@pytest.fixture(autouse=True)
def nothing_trusted(monkeypatch):
    monkeypatch.setenv("VQA_TF_CACHE", "cache")


def edited(name, change=lambda manifest: None):
    file = Path(shutil.copytree(STORED / name, name), "manifest.json")
    change(manifest := json.loads(file.read_text()))
    file.write_text(json.dumps(manifest))
    return file.parent


def naming(features):
    return edited("model", lambda manifest: manifest["features"][0].update(name=str(features)))


@pytest.mark.parametrize("name", ["http://127.0.0.1:9/module", "module", "./..", "./attributes-1/../../module"])
def test_a_program_that_the_manifest_names_is_not_loaded(name, monkeypatch):
    monkeypatch.setattr("vqa_tf.backbones.hub.hub_backbone", pytest.fail)
    Path("module").mkdir()
    Path("module/saved_model.pb").touch()
    with pytest.raises(UserError, match="run `vqa-tf trust "):
        vqa_tf.load_model(naming(name))


def test_outside_vectors_are_read_only_once_the_user_names_them(monkeypatch):
    np.savez("v.npz", names=[PHOTO.name], features=np.ones((1, 192)))
    model = naming(Path("v.npz").resolve())
    bundle = edited(
        "bundle", lambda manifest: manifest.update(vectors={"vector_0": {"file": str(Path("v.npz").resolve())}})
    )
    with monkeypatch.context() as patch:
        patch.setattr(precomputed, "read_photo_vectors", pytest.fail)
        for folder in (model, bundle):
            with pytest.raises(UserError, match="--precomputed"):
                vqa_tf.ask(PHOTO, "Where?", folder)
    replies = vqa_tf.ask(PHOTO, "Where?", model, precomputed="v.npz")
    vqa_tf.trust("v.npz")
    assert vqa_tf.ask(PHOTO, "Where?", model) == replies


@pytest.mark.parametrize("name", ["answers.json", "manifest.json", "attributes-1/weights.safetensors", "pipe"])
def test_links_and_devices_are_refused(name):
    file = edited("model") / name
    file.parent.mkdir(exist_ok=True)
    file.unlink(missing_ok=True)
    os.mkfifo(file) if name == "pipe" else file.symlink_to(STORED / "model" / file.name)
    with pytest.raises(UserError, match=f"{name} is a link or a device"):
        vqa_tf.load_model("model")


def test_links_in_a_folder_that_is_never_read_do_no_harm():
    (Path(shutil.copytree(STORED / "bundle", "phone")) / ".venv").mkdir()
    Path("phone/.venv/lib64").symlink_to("lib")
    assert vqa_tf.load_model("phone").metadata.answers


def test_a_link_to_the_folder_itself_is_the_users_own():
    Path("latest").symlink_to(STORED / "bundle")
    assert vqa_tf.ask(PHOTO, "What colour is the band?", "latest")[0].answer == "red"


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model", lambda manifest: manifest["settings"].update(lstm_size=2048), "larger network than"),
        ("model", lambda manifest: manifest.update(padding=" " * 50_000_000), "over 50,000,000 bytes"),
        ("model", lambda manifest: manifest.update(settings=[]), "is damaged"),
        ("model", lambda manifest: manifest["settings"].update(arch="3"), "is damaged .--arch must"),
        ("model", lambda manifest: manifest["settings"].update(lstm_size=4), "do not fit the layer"),
        ("model", lambda manifest: manifest.update(temperature="1"), "is damaged .temperature"),
        ("model", lambda manifest: manifest["features"][0].pop("shapes"), "is damaged .features.0.shapes"),
        ("bundle", lambda manifest: manifest.update(pixels=[1]), "is damaged .pixels"),
        ("bundle", lambda manifest: manifest.update(max_words=10**9), "over 256 words"),
        ("bundle", lambda manifest: manifest["pixels"]["pixels_0"].update(size=10**5), "2048 pixels"),
    ],
)
def test_sizes_that_the_manifest_claims_are_not_believed(name, change, cause):
    with pytest.raises(UserError, match=cause):
        vqa_tf.ask(PHOTO, "Where?", edited(name, change))


def test_a_bundle_does_not_open_the_files_that_its_manifest_lists():
    folder = edited("bundle", lambda manifest: manifest["sha256"].update({"../private.txt": "0"}))
    assert vqa_tf.load_model(folder).metadata.answers


def test_a_starting_point_sets_only_the_models_shape(data):
    start = edited("autoencoder", lambda manifest: manifest["settings"].update(out="theirs", val="private.csv"))
    settings = plan_training(data / "train.csv", {"init": start, "features": "none"}).settings
    assert (settings.out, settings.val, settings.lstm_size) == (None, None, 8)


def test_a_bundle_with_custom_ops_is_refused():
    file = edited("bundle") / "answer.tflite"
    model, builder = schema.ModelT.InitFromPackedBuf(file.read_bytes()), flatbuffers.Builder()
    model.operatorCodes[0].customCode = "FlexReadFile"
    builder.Finish(model.Pack(builder), b"TFL3")
    file.write_bytes(builder.Output())
    with pytest.raises(UserError, match="needs ops or weights from outside"):
        vqa_tf.load_model("bundle")


def save_graph(function):
    module = tf.Module()
    module.weight = tf.Variable(1.0)
    module.run = tf.function(lambda name: (function(name), name)[1], [tf.TensorSpec((), tf.string)], autograph=False)
    tf.saved_model.save(module, "bundle")


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("ReadFile", lambda name: tf.cond(name == "", lambda: name, lambda: tf.io.read_file(name))),
        ("WriteFile", lambda name: tf.io.write_file(name, "text")),
        ("SaveV2", lambda name: tf.raw_ops.SaveV2(prefix=name, tensor_names=["a"], shape_and_slices=[""], tensors=[1])),
    ],
)
def test_a_saved_model_that_uses_files_is_not_loaded(op, function, monkeypatch):
    edited("bundle", lambda manifest: manifest.update(kind="savedmodel"))
    save_graph(function)
    monkeypatch.setattr(tf.saved_model, "load", pytest.fail)
    with pytest.raises(UserError, match=f"holds '{op}'"):
        vqa_tf.load_model("bundle")


def test_a_saved_models_own_checkpoint_function_may_not_be_called():
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    save_graph(tf.strings.lower)
    check_graph_ops(Path("bundle"))
    saved = SavedModel.FromString(Path("bundle/saved_model.pb").read_bytes())
    functions = {function.signature.name: function for function in saved.meta_graphs[0].graph_def.library.function}
    (saver,) = (name for name in functions if "traced_save" in name)
    caller = next(function for name, function in functions.items() if "traced" not in name)
    caller.node_def.add(op="StatefulPartitionedCall").attr["f"].func.name = saver
    Path("bundle/saved_model.pb").write_bytes(saved.SerializeToString())
    with pytest.raises(UserError, match="SaveV2"):
        check_graph_ops(Path("bundle"))
