import ctypes
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests import toy_blip
from tests.vqa_tf.core.on_second_device import ANSWER, BACKBONE, DEVICE, QUESTIONS
from vqa_tf.core import gpu, tensorflow_setup
from vqa_tf.data.images import generated_picture
from vqa_tf.features import backbone, on_gpu


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("VQA_TF_CACHE", str(tmp_path / "cache"))
    for seed in range(3):
        generated_picture(seed, 32).save(f"{seed}.png")
    return sorted(Path().glob("*.png"))


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3]), "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-P", *arguments], env=environment, check=True)


def test_with_no_gpu_the_choice_does_not_import_tensorflow():
    python("-c", "import sys, vqa_tf.core.gpu as gpu; sys.exit(gpu.gpu_device() or 'tensorflow' in sys.modules)")


@pytest.mark.parametrize(
    ("is_loaded", "driver_status", "is_seen", "device"),
    [
        (False, 0, True, "/device:GPU:0"),
        (False, 0, False, None),  # a driver, but not TensorFlow's CUDA libraries
        (False, 100, True, None),  # the driver has no device, so TensorFlow is not asked
        (True, 100, True, "/device:GPU:0"),  # another maker's GPU
    ],
)
def test_a_gpu_is_chosen_only_if_tensorflow_sees_it(is_loaded, driver_status, is_seen, device, monkeypatch):
    monkeypatch.setattr(gpu, "sys", SimpleNamespace(modules=["tensorflow"] * is_loaded))
    monkeypatch.setattr(gpu, "_driver_has_gpu", gpu._driver_has_gpu.__wrapped__)
    monkeypatch.setattr(ctypes, "CDLL", lambda name: SimpleNamespace(cuInit=lambda flags: driver_status))
    monkeypatch.setattr(tensorflow_setup, "HAS_GPU", is_seen)
    assert gpu.gpu_device() == device


def test_another_device_gives_blips_logits_and_features_that_stand_in_for_literts(photos, monkeypatch):
    python("-m", "tests.vqa_tf.core.on_second_device")
    results, source = np.load("results.npz"), backbone.BackboneFeatures(BACKBONE)
    assert all(device.endswith(DEVICE) for device in results["devices"])
    assert not list(Path("cache").rglob("*.tflite"))
    expected = [toy_blip.plain_logits(photos[0], question, ANSWER)[-1] for question in QUESTIONS]
    np.testing.assert_allclose(results["logits"], expected, atol=2e-3)

    monkeypatch.setattr(backbone, "gpu_device", lambda: None)
    assert not source.unstored(photos, ["vector", "grid"])
    for part, rows in source.encode(photos).items():
        assert rows.dtype == results[part].dtype
        assert np.linalg.norm(np.float32(rows - results[part])) < 0.01 * np.linalg.norm(np.float32(rows))
    pixels = np.stack([BACKBONE.preprocessing(generated_picture(seed, 32)) for seed in range(3)])
    np.testing.assert_allclose(results["vector"], source.image_model()(pixels)["vector"], atol=1e-3)
    assert not np.allclose(results["vector"], BACKBONE.build()(pixels)["vector"], atol=1e-3)  # the unrounded weights


def test_a_lone_photo_waits_for_no_gpu_and_weights_are_rounded_once(photos, monkeypatch):
    monkeypatch.setattr(backbone, "gpu_device", lambda: "/device:CPU:0")
    source = backbone.BackboneFeatures(BACKBONE)
    in_litert = source.encode(photos[:1])["vector"]
    assert not list(Path("cache").rglob("*.safetensors"))
    on_device = source.encode(photos)["vector"]
    assert not np.allclose(in_litert, on_device[:1], atol=1e-3)
    np.testing.assert_allclose(source.encode(photos[:1])["vector"], on_device[:1], atol=1e-3)  # it stays there

    monkeypatch.setattr(on_gpu, "quantize_kernels", None)
    monkeypatch.setattr(on_gpu, "_BATCH_PIXELS", 2 * 32**2)
    np.testing.assert_allclose(backbone.BackboneFeatures(BACKBONE).encode(photos)["vector"], on_device, atol=1e-3)
