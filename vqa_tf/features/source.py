"""What every kind of photo feature offers, and the store that they share."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.features.shelf import Rows, Shelf
from vqa_tf.files import cache_folder
from vqa_tf.hashing import photo_key
from vqa_tf.images.photos import Photo
from vqa_tf.images.preparation import Preparation
from vqa_tf.parts import in_parts
from vqa_tf.progress import progress

STORE_FORMAT = 1
INSIDE = "./"  # starts the name of a source that a model folder holds itself
PART_TYPES = {"vector": "<f4", "grid": "<f2"}

Features = dict[str, np.ndarray]  # by part; the first axis is the photo


def store_folder(fingerprint: str) -> Path:
    folder = cache_folder() / f"features-v{STORE_FORMAT}" / fingerprint
    for other in [] if folder.exists() else cache_folder().glob(f"features-v*/{fingerprint}"):
        version = other.parent.name.removeprefix("features-v")
        if version.isdecimal() and int(version) > STORE_FORMAT:
            raise UserError(
                f"{other} has format version {version}, and this vqa-tf reads up to {STORE_FORMAT}; "
                "upgrade vqa-tf, or set VQA_TF_CACHE to another folder."
            )
    return folder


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
        return map(self.encode, in_parts(images, 64))

    @functools.cached_property
    def folder(self) -> Path:
        return store_folder(self.fingerprint)

    @functools.cached_property
    def _shelves(self) -> dict[str, Shelf]:
        return {part: Shelf(self.folder, part, shape, PART_TYPES[part]) for part, shape in self.shapes.items()}

    def _missing(self, keys: Sequence[bytes], parts: Sequence[str]) -> set[bytes]:
        return set().union(*(self._shelves[part].missing(keys) for part in parts))

    def unstored(self, images: Sequence[Path], parts: Sequence[str]) -> list[Path]:
        """The photos that still lack one of `parts`."""
        keys = [self.key(image) for image in images]
        missing = self._missing(keys, parts)
        return [image for image, key in zip(images, keys, strict=True) if key in missing]

    def stored(self, images: Sequence[Path], parts: Sequence[str] = ("vector",)) -> dict[str, Rows]:
        """A row for each of `images`, computing and storing those that the store lacks."""
        keys = [self.key(image) for image in images]
        if missing := self._missing(keys, parts):
            waiting = {key: image for key, image in zip(keys, images, strict=True) if key in missing}
            self._fill(waiting, {"vector", *parts})  # vectors are small and come with the grid
        return {part: self._shelves[part].rows(keys) for part in parts}

    def _fill(self, waiting: dict[bytes, Path], parts: set[str]) -> None:
        keys = iter(waiting)
        with progress(f"{Path(self.name).name} features", total=len(waiting), unit="photo") as bar:
            for features in self.compute(list(waiting.values())):
                batch = list(itertools.islice(keys, len(features["vector"])))
                for part in parts:
                    self._shelves[part].add(batch, features[part])
                bar.update(len(batch))
