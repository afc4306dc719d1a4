"""A network's weights before its first step."""

from collections.abc import Mapping

import numpy as np

from vqa_tf.features.shelf import Rows
from vqa_tf.settings.fitting import FitSettings
from vqa_tf.tensorflow_setup import keras

_SAMPLED_VALUES = 1 << 24


def set_initial_weights(network: keras.Model, settings: FitSettings, features: Mapping[str, Rows]) -> None:
    """Random weights, and the training photos' statistics in the layers that say which input they read."""
    random = np.random.default_rng(settings.seed)
    if settings.uniform_init:
        for weight in network.trainable_weights:
            weight.assign(random.uniform(-settings.uniform_init, settings.uniform_init, weight.shape))
    for layer in network.layers:
        if stored := features.get(getattr(layer, "reads", "")):
            sample = random.permutation(len(stored))[: max(1, _SAMPLED_VALUES // stored.data[0].size)]
            layer.adapt(stored[np.sort(sample)])
