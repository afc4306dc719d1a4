"""Saving and loading weights as named arrays in a safetensors file, which cannot hold code."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from vqa_tf.core.errors import DamagedError
from vqa_tf.core.outputs import atomic

WEIGHTS = "weights.safetensors"
WORD_VECTORS = "word_vectors/embeddings"  # the weight that holds a model's `--vectors`

Arrays = dict[str, np.ndarray]


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Write arrays to a safetensors file atomically, with a checksum."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}  # the writer ignores strides
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {"crc32": _checksum(arrays)}))


def read_arrays(path: Path) -> Arrays:
    """Read a file made by `write_arrays`, or raise `DamagedError` if it is missing or fails its checksum."""
    damaged = DamagedError(f"{path} is missing or damaged; restore it from a copy, or make it again.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
            stored_checksum = (file.metadata() or {}).get("crc32")
    except safetensors.SafetensorError, OSError, TypeError:
        raise damaged from None
    if stored_checksum != _checksum(arrays):
        raise damaged
    return arrays


def _checksum(arrays: Arrays) -> str:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return f"{checksum:08x}"


def weights_of(model: Any) -> Arrays:
    """Return a Keras model's weights as arrays, keyed by path."""
    return {weight.path: weight.numpy() for weight in model.weights}


def set_weights(model: Any, arrays: Mapping[str, np.ndarray]) -> None:
    for weight in model.weights:
        weight.assign(arrays[weight.path].astype(weight.dtype, copy=False))


def copy_matching_weights(model: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Copy each array into the start of the weight of the same name, which may be larger.

    New words and answers are appended, so the old ones keep their rows.
    """
    for weight in model.weights:
        if (old := arrays.get(weight.path)) is not None:
            value = weight.numpy()
            value[tuple(slice(size) for size in old.shape)] = old
            weight.assign(value)
