import dataclasses
from pathlib import Path

import numpy as np
import pytest

from tests.exports.web.helpers import STORED
from vqa_tf.answering.folder import load_folder
from vqa_tf.answering.keras_model import SingleModel
from vqa_tf.backbones import catalogue, porting
from vqa_tf.core.litert import signature_runner
from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.data.images import open_photo
from vqa_tf.exports.export import default_precisions
from vqa_tf.exports.tflite_bundle import BundleWriter
from vqa_tf.exports.tflite_files import oldest_runtime
from vqa_tf.features.backbone import BackboneFeatures
from vqa_tf.features.inputs import PhotoInputs


def build():
    """A backbone whose grid has half a megabyte of weights to itself."""
    rng = np.random.default_rng(0)
    pixels, x = porting.scaled_pixels(32)
    cells = porting.convolution(x, rng.normal(0, 0.1, (64, 3, 8, 8)), np.zeros(64), stride=8, padded=False)
    vector = porting.dense(keras.ops.mean(cells, axis=(1, 2)), rng.normal(0, 0.1, (192, 64)), np.zeros(192))
    grid = porting.dense(cells, rng.normal(0, 0.1, (8000, 64)), np.zeros(8000))[..., :192]
    return keras.Model(pixels, {"vector": vector, "grid": grid})


def test_by_default_a_bundle_holds_the_int8_backbone_that_training_ran(monkeypatch):
    backbone = dataclasses.replace(catalogue.built_in_backbone("thumbnail"), runtime="int8", build=build)
    stored, source, photo = load_folder(STORED / "model"), BackboneFeatures(backbone), STORED / "red-top.png"
    model = SingleModel(stored.settings, stored.metadata, PhotoInputs.of([source]))
    expected = model.network.image_encoder(model.photo_inputs.encode([photo]))["code_0"]
    assert default_precisions(model) == ("int8", "float16")

    monkeypatch.setattr(source, "image_model", lambda *_: pytest.fail("the backbone was built again"))
    Path("photo.tflite").write_bytes(file := BundleWriter(model, {}).photo_model("int8"))
    outputs = signature_runner(Path("photo.tflite"), 1)(pixels_0=backbone.preprocessing(open_photo(photo))[None])
    np.testing.assert_allclose(outputs["code_0"], expected, atol=0.002)
    assert len(file) < source.tflite_file().stat().st_size - 400_000  # the model does not read the grid
    assert oldest_runtime([file]) == "2.17.0"
