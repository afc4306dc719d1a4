"""Weights as plain named arrays in a safetensors file, which can hold no code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from vqa_tf.errors import UserError
from vqa_tf.files import atomic

WEIGHTS = "weights.safetensors"

Arrays = dict[str, np.ndarray]


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays))


def read_arrays(path: Path) -> Arrays:
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError):
        raise UserError(f"{path} is missing or damaged; restore it from a copy, or make it again.") from None


def weights_of(model: Any) -> Arrays:
    return {weight.path: weight.numpy() for weight in model.weights}


def set_weights(model: Any, arrays: Mapping[str, np.ndarray]) -> None:
    for weight in model.weights:
        weight.assign(arrays[weight.path].astype(weight.dtype, copy=False))


def carry_over(model: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Copy the weights that share a name. New words and answers come last, so old ones keep their place."""
    for weight in model.weights:
        if (old := arrays.get(weight.path)) is not None:
            value = weight.numpy()
            value[tuple(slice(size) for size in old.shape)] = old
            weight.assign(value)
