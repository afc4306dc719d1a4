"""Runs toy networks with a second logical CPU standing in for a GPU, and saves what they give as results.npz.

Logical devices must be set up before TensorFlow has run anything, so this is a process of its own.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

from tests import toy_blip
from vqa_tf.answering import blip_runtime
from vqa_tf.backbones import porting
from vqa_tf.backbones.catalogue import Backbone
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.images import Preprocessing
from vqa_tf.features import backbone

DEVICE = "/device:CPU:1"
QUESTIONS, ANSWER = ["what is this", "how many are there"], toy_blip.ids("red cat")


def build():
    random = np.random.default_rng(0)
    pixels, x = porting.scaled_pixels(32)
    x = porting.convolution(x, random.normal(size=(32, 3, 8, 8)), np.zeros(32), "relu", stride=8, padded=False)
    grid = porting.dense(x, random.normal(size=(48, 32)), np.zeros(48))
    return keras.Model(pixels, {"vector": keras.ops.mean(grid, axis=(1, 2)), "grid": grid})


BACKBONE = Backbone("toy", "toy", Preprocessing(32), {"vector": (48,), "grid": (4, 4, 48)}, "int8", build)


def main(photos):
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    backbone.gpu_device = blip_runtime.gpu_device = lambda: DEVICE

    runtime = blip_runtime.BlipRuntime(SimpleNamespace(tensors=lambda: toy_blip.TENSORS), toy_blip.SIZE, "int8")
    memory = runtime.encode_photo(np.asarray(Image.open(photos[0])))
    tokens = [(toy_blip.FIRST, *toy_blip.ids(question), toy_blip.END) for question in QUESTIONS]
    questions = runtime.encode_questions(memory, tokens)
    logits = runtime.next_logits(questions, [(index, (toy_blip.START, *ANSWER)) for index in range(len(tokens))])
    devices = [tensor.device for tensor in (*memory.values(), *questions.memory.values())]

    stored = backbone.BackboneFeatures(BACKBONE).stored(photos, ["vector", "grid"])
    np.savez("results.npz", logits=logits, devices=devices, **{part: rows[:] for part, rows in stored.items()})


if __name__ == "__main__":
    main(sorted(Path().glob("*.png")))
