"""What every kind of photo feature offers, and the store that they share."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.features.shelf import Rows, Shelf
from vqa_tf.files import cache_folder
from vqa_tf.hashing import photo_key
from vqa_tf.images.photos import Photo
from vqa_tf.images.preparation import Preparation
from vqa_tf.progress import progress

STORE_FORMAT = 1
INSIDE = "./"  # starts the name of a source that a model folder holds itself
PART_TYPES = {"vector": "<f4", "grid": "<f2"}

Features = dict[str, np.ndarray]  # by part; the first axis is the photo


def store_folder(fingerprint: str) -> Path:
    return cache_folder() / f"features-v{STORE_FORMAT}" / fingerprint


class FeatureSource(ABC):
    name: str
    """What `--features` calls it."""
    fingerprint: str
    """Differs whenever the features would: it covers weights, preparation and precision."""
    shapes: dict[str, tuple[int, ...]]
    preparation: Preparation | None
    """None if the features do not come from pixels."""

    @abstractmethod
    def encode(self, photos: Sequence[Photo]) -> Features:
        """Features of a few photos, without touching the store."""

    @abstractmethod
    def image_model(self, for_int8: bool = False) -> Any:
        """The Keras model from prepared pixels to features, with the weights that the store's runtime has."""

    def stored_name(self, folder: Path) -> str:
        """The name by which the model in `folder` will find this source again."""
        return self.name

    def key(self, image: Path) -> bytes:
        return photo_key(image)

    def problems(self, images: Sequence[Path]) -> dict[Path, str]:
        """Why photos cannot have features, apart from their files being bad."""
        return {}

    def compute(self, images: Sequence[Path]) -> Iterator[Features]:
        """Features of many photos, in order, some at a time."""
        for start in range(0, len(images), 64):
            yield self.encode(images[start : start + 64])

    @functools.cached_property
    def folder(self) -> Path:
        return store_folder(self.fingerprint)

    @functools.cached_property
    def _shelves(self) -> dict[str, Shelf]:
        return {part: Shelf(self.folder, part, shape, PART_TYPES[part]) for part, shape in self.shapes.items()}

    def unstored(self, images: Sequence[Path], parts: Sequence[str]) -> list[Path]:
        """The photos that still lack one of `parts`."""
        keys = [self.key(image) for image in images]
        missing = set().union(*(self._shelves[part].missing(keys) for part in parts))
        return [image for image, key in zip(images, keys, strict=True) if key in missing]

    def stored(self, images: Sequence[Path], parts: Sequence[str] = ("vector",)) -> dict[str, Rows]:
        """A row for each of `images`, computing and storing those that the store lacks."""
        waiting = {self.key(image): image for image in self.unstored(images, parts)}
        if waiting:
            keys = list(waiting)
            # Vectors are small and come with the grid, so they are always kept.
            needed = {part: self._shelves[part].missing(keys) for part in {"vector", *parts}}
            done = 0
            with progress(f"{Path(self.name).name} features", total=len(keys), unit="photo") as bar:
                for features in self.compute(list(waiting.values())):
                    batch = keys[done : done + len(features["vector"])]
                    for part, wanted in needed.items():
                        if new := [index for index, key in enumerate(batch) if key in wanted]:
                            self._shelves[part].add([batch[index] for index in new], features[part][new])
                    done += len(batch)
                    bar.update(len(batch))
        keys = [self.key(image) for image in images]
        return {part: self._shelves[part].rows(keys) for part in parts}
