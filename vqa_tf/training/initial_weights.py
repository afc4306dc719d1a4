"""A network's weights before its first step."""

from collections.abc import Mapping

import numpy as np

from vqa_tf.features.shelf import Rows
from vqa_tf.models.weights import WEIGHTS, carry_over, read_arrays
from vqa_tf.settings.fitting import FitSettings
from vqa_tf.tensorflow_setup import keras
from vqa_tf.training.starting_point import StartingPoint

_SAMPLED_VALUES = 1 << 24


def set_initial_weights(
    network: keras.Model, settings: FitSettings, features: Mapping[str, Rows], start: StartingPoint | None
) -> None:
    """Random weights, then the training photos' statistics, then whatever `start` has."""
    random = np.random.default_rng(settings.seed)
    if settings.uniform_init:
        for weight in network.trainable_weights:
            weight.assign(random.uniform(-settings.uniform_init, settings.uniform_init, weight.shape))
    for layer in network.layers:
        if stored := features.get(getattr(layer, "reads", "")):
            sample = random.permutation(len(stored))[: max(1, _SAMPLED_VALUES // stored.data[0].size)]
            layer.adapt(stored[np.sort(sample)])
    if start:
        carry_over(network, read_arrays(start.folder / WEIGHTS))
