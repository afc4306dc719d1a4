"""Running a backbone over photos, on its fastest faithful runtime."""

import functools
import os
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from vqa_tf.backbones.catalogue import Backbone
from vqa_tf.features.source import PART_TYPES, Features, FeatureSource
from vqa_tf.hashing import digest
from vqa_tf.images.photos import Photo, open_photo
from vqa_tf.images.preparation import Preparation
from vqa_tf.litert import cached_tflite, signature_runner

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_RUNNERS = 8  # each packs its own copy of the weights


class BackboneFeatures(FeatureSource):
    preparation: Preparation

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.name, self.shapes, self.preparation = backbone.name, backbone.shapes, backbone.preparation
        self.fingerprint = digest([backbone.weights, backbone.preparation, backbone.runtime])

    def image_model(self) -> Any:
        return self.backbone.build()

    def encode(self, photos: Sequence[Photo]) -> Features:
        # One photo a core beats all cores on one photo, and keeps decoding off the critical path.
        workers = min(len(photos), _CORES, _MOST_RUNNERS)
        runners = self._runners(workers, _CORES // workers)

        def encode_one(photo: Photo) -> Features:
            pixels = self.preparation(open_photo(photo))[None]
            run = runners.get()
            try:
                return run(pixels=pixels)
            finally:
                runners.put(run)

        with ThreadPoolExecutor(workers) as pool:
            results = list(pool.map(encode_one, photos))
        return {
            part: np.concatenate([result[part] for result in results]).astype(PART_TYPES[part]) for part in self.shapes
        }

    @functools.cached_property
    def _runners(self) -> Callable[[int, int], queue.SimpleQueue]:
        """Runners by their number and threads each, made on first use."""
        if self.backbone.runtime == "tensorflow":
            from vqa_tf.tensorflow_setup import tf

            model = self.image_model()
            graph = tf.function(lambda pixels: model(pixels), autograph=False)
        else:
            file = cached_tflite(self.fingerprint, self.name, self._convert)

        @functools.lru_cache(maxsize=2)
        def runners(count: int, threads: int) -> queue.SimpleQueue:
            idle: queue.SimpleQueue = queue.SimpleQueue()
            for _ in range(count):
                idle.put(graph if self.backbone.runtime == "tensorflow" else signature_runner(file, threads))
            return idle

        return runners

    def _convert(self) -> bytes:
        from vqa_tf.backbones.rounding import round_for_int8
        from vqa_tf.tensorflow_setup import tf
        from vqa_tf.tflite_conversion import to_tflite

        model = self.image_model()
        if self.backbone.runtime == "int8":
            round_for_int8(model)
        inputs = {"pixels": tf.TensorSpec((1, *model.input.shape[1:]), tf.uint8)}
        return to_tflite(lambda pixels: model(pixels), inputs, self.backbone.runtime, "photo")
