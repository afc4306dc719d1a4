"""Importing TensorFlow and Keras without their start-up logs. Other modules import them from here."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or the first process takes all of a GPU's memory
os.environ["KERAS_BACKEND"] = "tensorflow"

from vqa_tf.core.litert import suppress_native_logs

with suppress_native_logs():
    import keras
    import tensorflow as tf

    HAS_GPU = bool(tf.config.list_physical_devices("GPU"))

tf.get_logger().setLevel("ERROR")

__all__ = ["HAS_GPU", "keras", "tf"]
