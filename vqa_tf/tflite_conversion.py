"""Converting a TensorFlow function to a TFLite file that uses built-in ops only."""

from collections.abc import Callable
from typing import Any

from vqa_tf.native_logs import silenced
from vqa_tf.scratch import scratch_folder
from vqa_tf.tensorflow_faults import disk_faults_as_os_errors
from vqa_tf.tensorflow_setup import tf


def to_tflite(
    function: Callable[..., dict[str, Any]], inputs: dict[str, tf.TensorSpec], precision: str, signature: str
) -> bytes:
    """`int8` is dynamic-range quantisation, which needs no calibration data."""
    with silenced(), scratch_folder() as folder, disk_faults_as_os_errors():
        traced = tf.function(function, autograph=False).get_concrete_function(**inputs)
        module = tf.Module()
        module.weights = list(traced.variables)
        tf.saved_model.save(module, str(folder), signatures={signature: traced})
        converter = tf.lite.TFLiteConverter.from_saved_model(str(folder))
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        return converter.convert()
