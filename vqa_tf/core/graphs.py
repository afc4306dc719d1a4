"""Helpers for TensorFlow graphs: tracing Keras models, tf.data options, limits and errors."""

import contextlib
import errno
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.core.manifest import damaged
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.core.weights import WEIGHTS, Arrays, set_weights

without_autograph = tf.autograph.experimental.do_not_convert
_UNSTORED_VALUES = 1000  # dropout's random states
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


def as_inputs(model: keras.Model, batch: Mapping[str, Any]) -> dict[str, tf.Tensor]:
    """Select a model's inputs from a batch and cast them. TensorFlow widens float16 grids faster than NumPy."""
    return {name: tf.cast(batch[name], tensor.dtype) for name, tensor in model.input.items()}


def batch_specs(batch: Mapping[str, np.ndarray]) -> dict[str, tf.TensorSpec]:
    """Return a `TensorSpec` for each array in a batch, with the batch size left unknown."""
    return {name: tf.TensorSpec((None, *array.shape[1:]), array.dtype) for name, array in batch.items()}


def graph_function(function: Callable[[dict[str, tf.Tensor]], Any]) -> Callable[[dict[str, np.ndarray]], Any]:
    """Wrap `function` as a graph that takes and returns NumPy arrays. It is traced once, on the first batch."""
    traced: list[Callable] = []
    tracing = threading.Lock()

    def call(batch: dict[str, np.ndarray]) -> Any:
        with tracing:
            if not traced:
                traced.append(tf.function(function, autograph=False).get_concrete_function(batch_specs(batch)))
        return tf.nest.map_structure(np.asarray, traced[0](tf.nest.map_structure(tf.constant, batch)))

    return call


def without_autotune(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turn off a dataset's autotuner and graph rewrites.

    The autotuner's thread can keep an iterator from closing for a minute, and the rewrites cost our simple pipelines
    more than they save.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)


@contextlib.contextmanager
def limit_weights(arrays: Arrays, folder: Path) -> Iterator[None]:
    """Raise `DamagedError` before the block allocates more weights than the stored `arrays` have bytes."""
    remaining = sum(array.nbytes for array in arrays.values()) + _UNSTORED_VALUES

    def create(next_creator: Callable[..., Any], initial_value: Any, **options: Any) -> Any:
        nonlocal remaining
        if callable(initial_value):
            with tf.Graph().as_default():  # gives the shape, and allocates nothing
                remaining -= tf.convert_to_tensor(initial_value()).shape.num_elements()
        if remaining < 0:
            raise damaged(folder, f"its manifest describes a larger network than {WEIGHTS} holds")
        return next_creator(initial_value=initial_value, **options)

    with tf.variable_creator_scope(create):
        yield


def restore_weights(model: keras.Model, arrays: Arrays, folder: Path) -> None:
    """Load the `arrays` read from `folder` into `model`, or raise `DamagedError` if they do not fit it."""
    for weight in model.weights:
        if weight.path not in arrays or arrays[weight.path].shape != tuple(weight.shape):
            raise damaged(folder, f"its weights do not fit the layer {weight.path}")
    set_weights(model, arrays)


@contextlib.contextmanager
def disk_errors_as_os_errors() -> Iterator[None]:
    """Re-raise TensorFlow's errors about a full or unwritable disk as `OSError`."""
    try:
        yield
    except tf.errors.OpError as error:
        for code in _DISK_ERRORS:
            if os.strerror(code) in error.message:
                raise OSError(code, os.strerror(code)) from error
        raise
