"""A trained attribute predictor as photo features: the chance of each of its words."""

import functools
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.features.source import INSIDE, Features, FeatureSource
from vqa_tf.hashing import digest, file_digest
from vqa_tf.images.photos import Photo
from vqa_tf.manifest import MANIFEST, damage_named, read_manifest
from vqa_tf.models.attribute_head import build_attribute_head, chances
from vqa_tf.models.graph_function import as_inputs, graph_function
from vqa_tf.models.weight_budget import no_larger_than
from vqa_tf.models.weights import WEIGHTS, read_arrays, set_weights
from vqa_tf.parts import in_parts
from vqa_tf.tensorflow_setup import keras


class AttributeFeatures(FeatureSource):
    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder, "attributes")
        with damage_named(folder):
            (self._base,) = PhotoInputs.referred_to(manifest["features"], folder).sources
            self.attributes: list[str] = manifest["attributes"]
            grid = self._base.shapes["grid"]
            with no_larger_than(folder / WEIGHTS):
                self._head = build_attribute_head(grid, len(self.attributes), **manifest["settings"])
            set_weights(self._head, read_arrays(folder / WEIGHTS))
        self.name, self.preparation = str(folder), self._base.preparation
        self.shapes = {"vector": (len(self.attributes),)}
        self.fingerprint = digest([self._base.fingerprint, file_digest(folder / WEIGHTS).hex()])

    @functools.cached_property
    def _predict(self) -> Callable[[dict], Features]:
        return graph_function(lambda batch: {"vector": chances(self._head(as_inputs(self._head, batch)))})

    def encode(self, photos: Sequence[Photo]) -> Features:
        return self._predict({"grid_0": self._base.encode(photos)["grid"]})

    def compute(self, images: Sequence[Path]) -> Iterator[Features]:
        grids = self._base.stored(images, ["grid"])["grid"]
        return (self._predict({"grid_0": grids[rows]}) for rows in in_parts(np.arange(len(images)), 64))

    def image_model(self, for_int8: bool = False) -> Any:
        base = self._base.image_model(for_int8)
        return keras.Model(base.input, {"vector": chances(self._head({"grid_0": base.output["grid"]}))})

    def stored_name(self, folder: Path) -> str:
        """It is copied into the model's folder, which must stand alone."""
        copy = folder / f"attributes-{self.fingerprint[:8]}"
        copy.mkdir(exist_ok=True)
        for name in (WEIGHTS, MANIFEST):
            shutil.copyfile(Path(self.name) / name, copy / name)
        return INSIDE + copy.name
