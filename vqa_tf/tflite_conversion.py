"""Converting a TensorFlow function to a TFLite file that uses built-in ops only."""

import tempfile
from collections.abc import Callable
from typing import Any

from vqa_tf.native_logs import silenced
from vqa_tf.tensorflow_setup import tf


def to_tflite(
    function: Callable[..., dict[str, Any]], inputs: dict[str, tf.TensorSpec], precision: str, signature: str
) -> bytes:
    """`int8` is dynamic-range quantisation, which needs no calibration data."""
    with silenced(), tempfile.TemporaryDirectory() as folder:
        traced = tf.function(function, autograph=False).get_concrete_function(**inputs)
        module = tf.Module()
        module.weights = list(traced.variables)
        tf.saved_model.save(module, folder, signatures={signature: traced})
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        return converter.convert()
