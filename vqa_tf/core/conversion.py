"""Converting TensorFlow functions to TFLite files, and caching the results."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vqa_tf.core.console import log
from vqa_tf.core.files import cache_folder
from vqa_tf.core.litert import suppress_native_logs
from vqa_tf.core.outputs import atomic, scratch_folder


def cached_tflite(fingerprint: str, description: str, convert: Callable[[], bytes]) -> Path:
    """Return the cached TFLite file for `fingerprint`, calling `convert` to make it if necessary.

    The file's name includes its checksum, so a damaged file is detected and converted again.
    """
    folder = cache_folder() / "converted"
    for file in folder.glob(f"{fingerprint}-*.tflite"):
        if file.stem.endswith(f"{zlib.crc32(file.read_bytes()):08x}"):
            return file
        file.unlink(missing_ok=True)
    log(f"preparing {description} for this machine (once only)")
    model = convert()
    file = folder / f"{fingerprint}-{zlib.crc32(model):08x}.tflite"
    with atomic(file) as scratch:
        scratch.write_bytes(model)
    return file


def to_tflite(function: Callable[..., dict[str, Any]], inputs: dict[str, Any], precision: str, signature: str) -> bytes:
    """Convert a function of the named `tf.TensorSpec` inputs to a TFLite file's bytes.

    The precision is `float32`, `float16` or `int8`, which is dynamic-range quantisation and needs no calibration data.
    """
    # A cached conversion is used without TensorFlow, so it is imported only here.
    from vqa_tf.core.graphs import disk_errors_as_os_errors
    from vqa_tf.core.tensorflow_setup import tf

    with suppress_native_logs(), scratch_folder() as folder, disk_errors_as_os_errors():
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
