"""Choosing a GPU for the pretrained networks, and running a Keras model on it."""

import ctypes
import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any


def gpu_device() -> str | None:
    """Return the name of the first GPU that TensorFlow sees, or None.

    TensorFlow takes seconds to import, so it is asked only if it is loaded already or NVIDIA's driver has a GPU.
    """
    if "tensorflow" not in sys.modules and not _driver_has_gpu():
        return None
    from vqa_tf.core.tensorflow_setup import HAS_GPU

    return "/device:GPU:0" if HAS_GPU else None


@functools.cache
def _driver_has_gpu() -> bool:
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0  # it fails if CUDA_VISIBLE_DEVICES hides every GPU
    except OSError:
        return False


def device_runner(function: Callable[..., Any], inputs: Mapping[str, Any], device: str) -> Callable[..., Any]:
    """Trace a function of the named `tf.TensorSpec` inputs, and return a callable that runs it on `device`.

    It is called as a LiteRT runner is, but its outputs are tensors that stay on the device.
    """
    from vqa_tf.core.tensorflow_setup import tf

    with tf.device(device):
        graph = tf.function(function, autograph=False).get_concrete_function(**inputs)

    def run(**arrays: Any) -> Any:
        with tf.device(device):
            return graph(**{name: tf.convert_to_tensor(array) for name, array in arrays.items()})

    return run
