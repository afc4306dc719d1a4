"""Computing a backbone's features with its Keras model on a GPU, to match those that LiteRT computes."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import numpy as np

from vqa_tf.backbones.catalogue import Backbone
from vqa_tf.backbones.quantization import quantize_kernels
from vqa_tf.core.console import log
from vqa_tf.core.errors import DamagedError
from vqa_tf.core.files import cache_folder
from vqa_tf.core.gpu import device_runner
from vqa_tf.core.litert import CORES
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.core.weights import read_arrays, write_arrays
from vqa_tf.data.images import Photo, shrunk_photo
from vqa_tf.features.store import PART_TYPES, Features

_BATCH_PIXELS = 32 * 224**2  # VGG-16's first layers take 0.4 GB each for this many


class GpuEncoder:
    """A callable that gives photos' features. An int8 backbone runs in float, with the weights that LiteRT has."""

    def __init__(self, backbone: Backbone, device: str) -> None:
        self._backbone, size = backbone, backbone.preprocessing.size
        self._batch_size = max(1, _BATCH_PIXELS // size**2)
        with tf.device(device):
            model = backbone.build()
        if backbone.runtime == "int8":
            _round_weights(model, backbone)
        inputs = {"pixels": tf.TensorSpec((None, size, size, 3), tf.uint8)}
        self._run = device_runner(lambda pixels: model(pixels), inputs, device)

    def __call__(self, photos: Sequence[Photo]) -> Features:
        with ThreadPoolExecutor(CORES) as pool:  # later photos are decoded while the GPU works
            pixels = pool.map(lambda photo: shrunk_photo(photo, self._backbone.preprocessing), photos)
            batches = [self._run(pixels=np.stack(batch)) for batch in batched(pixels, self._batch_size, strict=False)]
        return {
            part: np.concatenate([np.asarray(batch[part], PART_TYPES[part]) for batch in batches])
            for part in self._backbone.shapes
        }


def _round_weights(model: keras.Model, backbone: Backbone) -> None:
    """Give the model its rounded weights. They are cached, since rounding takes up to a minute."""
    file = cache_folder() / "converted" / f"{backbone.fingerprint}.safetensors"
    with contextlib.suppress(DamagedError):
        arrays = read_arrays(file)
        model.set_weights([arrays[str(index)] for index in range(len(arrays))])
        return
    log(f"preparing {backbone.name} for the GPU (once only)")
    quantize_kernels(model)
    write_arrays(file, {str(index): array for index, array in enumerate(model.get_weights())})
