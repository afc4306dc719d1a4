"""Calling a Keras model as one traced graph, whatever the batch's size."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from vqa_tf.tensorflow_setup import keras, tf


def as_inputs(model: keras.Model, batch: Mapping[str, Any]) -> dict[str, tf.Tensor]:
    """The entries that the model takes. Grids arrive as float16, which TensorFlow widens faster than NumPy."""
    return {name: tf.cast(batch[name], tensor.dtype) for name, tensor in model.input.items()}


def batch_specs(batch: Mapping[str, np.ndarray]) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec((None, *array.shape[1:]), array.dtype) for name, array in batch.items()}


def graph_function(function: Callable[[dict[str, tf.Tensor]], Any]) -> Callable[[dict[str, np.ndarray]], Any]:
    """From a batch of NumPy arrays to NumPy arrays. It is traced for the first batch's types."""
    traced: list[Callable] = []
    tracing = threading.Lock()

    def call(batch: dict[str, np.ndarray]) -> Any:
        with tracing:
            if not traced:
                traced.append(tf.function(function, autograph=False).get_concrete_function(batch_specs(batch)))
        return tf.nest.map_structure(np.asarray, traced[0](tf.nest.map_structure(tf.constant, batch)))

    return call
