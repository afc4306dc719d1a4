"""The attribute predictor's network, which gives the probability that each of its words applies to a photo."""

import math
from typing import Any

from vqa_tf.backbones import porting
from vqa_tf.backbones.catalogue import VGG16
from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.layers.dropout import Dropout
from vqa_tf.layers.feature_scaler import FeatureScaler

_INITIAL_PROBABILITY = 0.2  # of each word; with the original paper's 144 regions, this gives its bias of -6.58


def build_attribute_head(grid_shape: tuple[int, ...], attributes: int, hidden_size: int, vgg_head: bool) -> keras.Model:
    """Build a model that maps a grid of regions to the log probability that each attribute is *absent*.

    This is the numerically stable form of a noisy-OR over the regions.
    """
    grid = keras.Input(grid_shape, name="grid_0")
    x: Any
    if vgg_head:
        x = keras.layers.Conv2D(4096, 7, activation="relu", kernel_initializer="zeros", name="fc6")(grid)
        x = keras.layers.Conv2D(4096, 1, activation="relu", kernel_initializer="zeros", name="fc7")(x)
    else:
        x = FeatureScaler("grid_0", spread=4.0, name="scale_grid_0")(grid)
        x = keras.layers.Dense(hidden_size, "relu", name="hidden")(x)
    regions = x.shape[1] * x.shape[2]
    logits = keras.layers.Dense(
        attributes,
        kernel_initializer=keras.initializers.RandomNormal(stddev=0.001),
        bias_initializer=keras.initializers.Constant(math.log(_INITIAL_PROBABILITY / regions)),
        name="attributes",
    )(Dropout(0.5)(x))
    return keras.Model({"grid_0": grid}, -keras.ops.sum(keras.ops.softplus(logits), axis=(1, 2)))


def attribute_probabilities(log_absent: Any) -> Any:
    """Convert the head's output to the probability that each attribute is present."""
    return 1 - keras.ops.exp(log_absent)


def load_vgg_layers(head: keras.Model) -> None:
    """Load VGG-16's pretrained fc6 and fc7 into a head that was built with `vgg_head`."""
    tensors = VGG16.tensors()
    for name, published in (("fc6", "pre_logits.fc1"), ("fc7", "pre_logits.fc2")):
        weight, bias = porting.weight_and_bias(tensors, published)
        head.get_layer(name).set_weights([weight.transpose(2, 3, 1, 0), bias])
