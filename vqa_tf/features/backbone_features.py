"""Running a backbone over photos, on its fastest faithful runtime."""

import functools
import queue
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from vqa_tf.backbones.catalogue import Backbone
from vqa_tf.conversion_cache import cached_tflite
from vqa_tf.features.source import PART_TYPES, Features, FeatureSource
from vqa_tf.images.photos import Photo, open_photo
from vqa_tf.images.preparation import Preparation
from vqa_tf.litert import CORES, signature_runner

_MOST_RUNNERS = 8  # each packs its own copy of the weights


class BackboneFeatures(FeatureSource):
    preparation: Preparation

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.name, self.shapes, self.preparation = backbone.name, backbone.shapes, backbone.preparation
        self.fingerprint = backbone.fingerprint
        self._image_models: dict[bool, Any] = {}
        self._idle_runners: dict[int, queue.SimpleQueue] = defaultdict(queue.SimpleQueue)  # by their threads

    def image_model(self, for_int8: bool = False) -> Any:
        from vqa_tf.backbones.rounding import round_for_int8

        rounded = for_int8 or self.backbone.runtime == "int8"
        if rounded not in self._image_models:
            self._image_models[rounded] = self.backbone.build()
            if rounded:
                round_for_int8(self._image_models[rounded])
        return self._image_models[rounded]

    def encode(self, photos: Sequence[Photo]) -> Features:
        # One photo a core beats all cores on one photo, and keeps decoding off the critical path.
        workers = min(len(photos), CORES, _MOST_RUNNERS)
        threads = CORES if workers == 1 else max(1, CORES // _MOST_RUNNERS)
        idle = self._idle_runners[threads]

        def encode_one(photo: Photo) -> Features:
            pixels = self.preparation(open_photo(photo))[None]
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
        from vqa_tf.tensorflow_setup import tf

        model = self.image_model()
        graph = tf.function(lambda pixels: model(pixels), autograph=False)
        return lambda threads: graph

    def _convert(self) -> bytes:
        from vqa_tf.tensorflow_setup import tf
        from vqa_tf.tflite_conversion import to_tflite

        model = self.image_model()
        inputs = {"pixels": tf.TensorSpec((1, *model.input.shape[1:]), tf.uint8)}
        return to_tflite(lambda pixels: model(pixels), inputs, self.backbone.runtime, "photo")
