"""A trained attribute predictor as a feature source. Once converted, it runs without TensorFlow."""

import functools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.core.arrays import chunked
from vqa_tf.core.conversion import cached_tflite, to_tflite
from vqa_tf.core.hashing import digest, file_digest
from vqa_tf.core.litert import CORES, signature_runner
from vqa_tf.core.manifest import MANIFEST, damaged
from vqa_tf.core.weights import WEIGHTS, read_arrays
from vqa_tf.data.images import Photo
from vqa_tf.features.store import BUNDLED_PREFIX, Features, FeatureSource


class AttributeFeatures(FeatureSource):
    """A feature source whose vector is the probability of each attribute word, given the grid of `base`."""

    def __init__(self, folder: Path, manifest: dict[str, Any], base: FeatureSource) -> None:
        if "grid" not in base.shapes:
            raise damaged(folder, f"{base.name} has no grid of regions")
        self._base, self._settings, self._weights = base, manifest["settings"], read_arrays(folder / WEIGHTS)
        self.attributes: list[str] = manifest["attributes"]
        self.name, self.preprocessing = str(folder), base.preprocessing
        self.shapes = {"vector": (len(self.attributes),)}
        self.fingerprint = digest([base.fingerprint, file_digest(folder / WEIGHTS).hex()])

    def encode(self, photos: Sequence[Photo]) -> Features:
        return self._predict(self._base.encode(photos)["grid"])

    def compute(self, images: Sequence[Path]) -> Iterator[Features]:
        grids = self._base.stored(images, ["grid"])["grid"]
        return (self._predict(grids[rows]) for rows in chunked(np.arange(len(images)), 64))

    def image_model(self, for_int8: bool = False) -> Any:
        from vqa_tf.core.tensorflow_setup import keras

        base = self._base.image_model(for_int8)
        return keras.Model(base.input, self._head(base.output["grid"]))

    def stored_name(self, folder: Path) -> str:
        """Copy the predictor into a model's folder, to keep that self-contained, and return its name there."""
        copy = folder / f"attributes-{self.fingerprint[:8]}"
        copy.mkdir(exist_ok=True)
        for name in (WEIGHTS, MANIFEST):
            shutil.copyfile(Path(self.name) / name, copy / name)
        return BUNDLED_PREFIX + copy.name

    def _predict(self, grids: np.ndarray) -> Features:
        return {
            "vector": np.concatenate([self._runner(grid=grid[None].astype(np.float32))["vector"] for grid in grids])
        }

    @functools.cached_property
    def _runner(self) -> Any:
        def convert() -> bytes:
            from vqa_tf.core.tensorflow_setup import tf

            specs = {"grid": tf.TensorSpec((1, *self._base.shapes["grid"]))}
            return to_tflite(self._head, specs, "float32", "attributes")

        key = digest([self.fingerprint, self._settings, len(self.attributes)])
        return signature_runner(cached_tflite(key, "the attribute predictor", convert), CORES)

    @functools.cached_property
    def _head(self) -> Any:
        """Return a function that maps a batch of grids to {"vector": probabilities}."""
        from vqa_tf.core.graphs import limit_weights, restore_weights
        from vqa_tf.features.attribute_head import attribute_probabilities, build_attribute_head

        sizes = self._base.shapes["grid"], len(self.attributes), self._settings["hidden_size"]
        with limit_weights(self._weights, Path(self.name)):
            head = build_attribute_head(*sizes, self._settings["vgg_head"])
        restore_weights(head, self._weights, Path(self.name))
        return lambda grid: {"vector": attribute_probabilities(head({"grid_0": grid}))}
