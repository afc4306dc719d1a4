"""Using a TF Hub image feature vector model as a backbone."""

from pathlib import Path
from typing import Any

from vqa_tf.backbones.catalogue import Backbone
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import digest, file_digest
from vqa_tf.core.litert import suppress_native_logs
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.images import Preprocessing

_DEFAULT_SIZE = 224


def hub_backbone(handle: str) -> Backbone:
    """Load a backbone from a TF Hub URL or SavedModel folder that maps pixels in [0, 1] to a vector per photo."""
    try:
        with suppress_native_logs():
            import tensorflow_hub
    except ImportError:
        raise UserError(f"{handle} needs TF Hub; install vqa-tf with its extra: pip install '.[hub]'.") from None
    try:
        folder = Path(tensorflow_hub.resolve(handle))
        module = tensorflow_hub.load(str(folder))
        images = tf.nest.flatten(module.__call__.concrete_functions[0].structured_input_signature)[0]
        size = images.shape[1] or _DEFAULT_SIZE
        _, width = module(tf.zeros((1, size, size, 3))).shape
    except (OSError, ValueError, TypeError, AttributeError, IndexError, tf.errors.OpError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"Cannot use {handle} as a TF Hub image feature vector: {cause}") from error

    def build() -> Any:
        pixels = keras.Input((size, size, 3), dtype="uint8", name="pixels")
        layer = keras.layers.Lambda(lambda x: module(tf.cast(x, tf.float32) / 255), output_shape=(width,))
        return keras.Model(pixels, {"vector": layer(pixels)}, name="hub")

    files = sorted([folder / "saved_model.pb", *folder.glob("variables/*")])
    weights = digest([file_digest(path).hex() for path in files])
    return Backbone(handle, weights, Preprocessing(size), {"vector": (width,)}, "tensorflow", build)
