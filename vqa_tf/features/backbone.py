"""Running a backbone over photos and, if it has a text tower, over texts."""

import functools
import queue
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from vqa_tf.backbones.catalogue import Backbone
from vqa_tf.core.arrays import chunked
from vqa_tf.core.console import progress_bar
from vqa_tf.core.conversion import cached_tflite
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import bytes_digest
from vqa_tf.core.litert import CORES, signature_runner
from vqa_tf.data.images import Photo, Preprocessing, open_photo
from vqa_tf.features.store import PART_TYPES, Features, FeatureSource, FeatureStore, store_folder

_MAX_RUNNERS = 8  # each packs its own copy of the weights


class BackboneFeatures(FeatureSource):
    preprocessing: Preprocessing

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.name, self.shapes, self.preprocessing = backbone.name, backbone.shapes, backbone.preprocessing
        self.fingerprint = backbone.fingerprint
        self._image_models: dict[bool, Any] = {}
        self._idle_runners: dict[int, queue.SimpleQueue] = defaultdict(queue.SimpleQueue)  # by their threads

    def image_model(self, for_int8: bool = False) -> Any:
        from vqa_tf.backbones.quantization import quantize_kernels

        rounded = for_int8 or self.backbone.runtime == "int8"
        if rounded not in self._image_models:
            self._image_models[rounded] = self.backbone.build()
            if rounded:
                quantize_kernels(self._image_models[rounded])
        return self._image_models[rounded]

    def encode(self, photos: Sequence[Photo]) -> Features:
        # One photo a core beats all cores on one photo, and keeps decoding off the critical path.
        workers = min(len(photos), CORES, _MAX_RUNNERS)
        threads = CORES if workers == 1 else max(1, CORES // _MAX_RUNNERS)
        idle = self._idle_runners[threads]

        def encode_one(photo: Photo) -> Features:
            pixels = self.preprocessing(open_photo(photo))[None]
            run = idle.get()
            try:
                outputs = run(pixels=pixels)
            finally:
                idle.put(run)
            return {part: np.asarray(outputs[part], PART_TYPES[part]) for part in self.shapes}

        while idle.qsize() < workers:
            idle.put(self._runner_maker(threads))
        with ThreadPoolExecutor(workers) as pool:
            results = list(pool.map(encode_one, photos))
        return {part: np.concatenate([row[part] for row in results]) for part in self.shapes}

    @functools.cached_property
    def _runner_maker(self) -> Callable[[int], Any]:
        """From a number of threads to a callable that serves one photo at a time."""
        if self.backbone.runtime != "tensorflow":
            return functools.partial(signature_runner, cached_tflite(self.fingerprint, self.name, self._convert))
        from vqa_tf.core.tensorflow_setup import tf

        model = self.image_model()
        graph = tf.function(lambda pixels: model(pixels), autograph=False)
        return lambda threads: graph

    def _convert(self) -> bytes:
        from vqa_tf.core.conversion import to_tflite
        from vqa_tf.core.tensorflow_setup import tf

        model = self.image_model()
        inputs = {"pixels": tf.TensorSpec((1, *model.input.shape[1:]), tf.uint8)}
        return to_tflite(lambda pixels: model(pixels), inputs, self.backbone.runtime, "photo")


_PROMPT = "a photo of {}."
_BATCH = 16


def text_backbone(sources: Sequence[FeatureSource]) -> Backbone:
    match sources:
        case [BackboneFeatures(backbone=backbone)] if backbone.encode_texts:
            return backbone
    raise UserError("--arch grounded needs a backbone that also reads text; use --features siglip.")


def text_vectors(backbone: Backbone, texts: Sequence[str]) -> np.ndarray:
    """Of unit length, with shape (texts, width)."""
    assert backbone.encode_texts
    store = FeatureStore(store_folder(backbone.text_fingerprint), "text", backbone.shapes["vector"], "<f4")
    prompts = [_PROMPT.format(text) for text in texts]
    keys = [bytes_digest(prompt.encode()) for prompt in prompts]
    prompt_of, missing = dict(zip(keys, prompts, strict=True)), sorted(store.missing(keys))
    with progress_bar("text vectors", total=len(missing), unit="text") as bar:
        for batch in chunked(missing, _BATCH):
            store.add(batch, backbone.encode_texts([prompt_of[key] for key in batch]))
            bar.update(len(batch))
    vectors = store.rows(keys)[:]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
