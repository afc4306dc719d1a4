"""Running a backbone over photos and, if it has a text tower, over texts."""

import functools
import queue
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.backbones.catalogue import Backbone
from vqa_tf.core.arrays import chunked
from vqa_tf.core.console import progress_bar
from vqa_tf.core.conversion import cached_tflite
from vqa_tf.core.errors import UserError
from vqa_tf.core.gpu import gpu_device
from vqa_tf.core.hashing import bytes_digest
from vqa_tf.core.litert import CORES, signature_runner
from vqa_tf.data.images import Photo, Preprocessing, shrunk_photo
from vqa_tf.features.store import PART_TYPES, Features, FeatureSource, FeatureStore, store_folder

_MAX_RUNNERS = 8  # each packs its own copy of the weights

_PROMPT = "a photo of {}."
_TEXT_BATCH_SIZE = 16


class BackboneFeatures(FeatureSource):
    """A feature source that runs a backbone on photos."""

    preprocessing: Preprocessing

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.name, self.shapes, self.preprocessing = backbone.name, backbone.shapes, backbone.preprocessing
        self.fingerprint = backbone.fingerprint
        self._image_models: dict[bool, Any] = {}
        self._idle_runners: dict[int, queue.SimpleQueue] = defaultdict(queue.SimpleQueue)  # by thread count
        self._gpu_encoder: Callable[[Sequence[Photo]], Features] | None = None

    def image_model(self, for_int8: bool = False) -> Any:
        from vqa_tf.backbones.quantization import quantize_kernels

        rounded = for_int8 or self.backbone.runtime == "int8"
        if rounded not in self._image_models:
            self._image_models[rounded] = self.backbone.build()
            if rounded:
                quantize_kernels(self._image_models[rounded])
        return self._image_models[rounded]

    def encode(self, photos: Sequence[Photo]) -> Features:
        # LiteRT is done with a lone photo before TensorFlow has started. A TF Hub module picks its own device.
        if (
            not self._gpu_encoder
            and len(photos) > 1
            and self.backbone.runtime != "tensorflow"
            and (gpu := gpu_device())
        ):
            from vqa_tf.features.on_gpu import GpuEncoder  # imports TensorFlow

            self._gpu_encoder = GpuEncoder(self.backbone, gpu)
        if self._gpu_encoder:
            return self._gpu_encoder(photos)
        # One photo per core is faster than all cores on one photo, and it decodes photos in parallel too.
        workers = min(len(photos), CORES, _MAX_RUNNERS)
        threads = CORES if workers == 1 else max(1, CORES // _MAX_RUNNERS)
        idle = self._idle_runners[threads]

        def encode_one(photo: Photo) -> Features:
            pixels = shrunk_photo(photo, self.preprocessing)[None]
            run = idle.get()
            try:
                outputs = run(pixels=pixels)
            finally:
                idle.put(run)
            return {part: np.asarray(outputs[part], PART_TYPES[part]) for part in self.shapes}

        while idle.qsize() < workers:
            idle.put(self._make_runner(threads))
        with ThreadPoolExecutor(workers) as pool:
            results = list(pool.map(encode_one, photos))
        return {part: np.concatenate([row[part] for row in results]) for part in self.shapes}

    @functools.cached_property
    def _make_runner(self) -> Callable[[int], Any]:
        """Return a factory that takes a thread count and makes a runner for one photo at a time."""
        if self.backbone.runtime != "tensorflow":
            return functools.partial(signature_runner, self.tflite_file())
        from vqa_tf.core.tensorflow_setup import tf

        model = self.image_model()
        graph = tf.function(lambda pixels: model(pixels), autograph=False)
        return lambda threads: graph

    def tflite_file(self) -> Path:
        """Return the cached conversion that makes this source's features, unless TensorFlow makes them."""
        return cached_tflite(self.fingerprint, self.name, self._convert)

    def _convert(self) -> bytes:
        from vqa_tf.core.conversion import to_tflite
        from vqa_tf.core.tensorflow_setup import tf

        model = self.image_model()
        inputs = {"pixels": tf.TensorSpec((1, *model.input.shape[1:]), tf.uint8)}
        return to_tflite(lambda pixels: model(pixels), inputs, self.backbone.runtime, "photo")


def text_backbone(sources: Sequence[FeatureSource]) -> Backbone:
    """Return the backbone of the only source, or raise `UserError` unless it is one with a text tower."""
    match sources:
        case [BackboneFeatures(backbone=backbone)] if backbone.encode_texts:
            return backbone
    raise UserError("--arch grounded needs a backbone that also reads text; use --features siglip.")


def text_vectors(backbone: Backbone, texts: Sequence[str]) -> np.ndarray:
    """Return unit-length text embeddings of shape (texts, width), computing those that are not yet cached."""
    assert backbone.encode_texts
    store = FeatureStore(store_folder(backbone.text_fingerprint), "text", backbone.shapes["vector"], "<f4")
    prompts = [_PROMPT.format(text) for text in texts]
    keys = [bytes_digest(prompt.encode()) for prompt in prompts]
    prompt_of, missing = dict(zip(keys, prompts, strict=True)), sorted(store.missing(keys))
    with progress_bar("text vectors", total=len(missing), unit="text") as bar:
        for batch in chunked(missing, _TEXT_BATCH_SIZE):
            store.add(batch, backbone.encode_texts([prompt_of[key] for key in batch]))
            bar.update(len(batch))
    vectors = store.rows(keys)[:]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
