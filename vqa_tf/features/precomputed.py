"""Photo vectors that were computed elsewhere, matched to photos by name."""

import functools
import itertools
import operator
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.examples.photo_paths import folded
from vqa_tf.features.source import Features, FeatureSource
from vqa_tf.features.vector_files import read_photo_vectors
from vqa_tf.files import is_file
from vqa_tf.hashing import KEY_BYTES, file_digest, folder_names
from vqa_tf.images.photos import Photo

SUFFIXES = (".npz", ".h5", ".hdf5", ".mat")
MAX_WIDTH = 1_000_000
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:\.0)?")
_COCO_ID = re.compile(r"(?:^|_(?=\d{12}$))(\d+)$")
_UNREADABLE = (
    struct.error,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    MemoryError,
    zipfile.BadZipFile,
    zlib.error,
)


class PrecomputedFeatures(FeatureSource):
    def __init__(self, path: Path) -> None:
        if not is_file(path):
            raise UserError(f"{path} does not exist; give the file of photo vectors (--precomputed, once trained).")
        try:
            names, self._vector = read_photo_vectors(path)
            (width,) = np.shape(self._vector(0))
            if width > MAX_WIDTH:
                raise ValueError(f"they are over {MAX_WIDTH:,} wide")
        except _UNREADABLE as error:
            raise UserError(
                f"Cannot read photo vectors from {path} ({error}); it must hold `names` and a matrix "
                "`features` with a row for each, or one vector under each photo's name."
            ) from None
        self.name, self.preparation, self.shapes = str(path.resolve()), None, {"vector": (width,)}
        self.fingerprint = file_digest(path).hex()
        self._names = [name.strip("\ufeff \t\r\n").replace("\\", "/") for name in names]
        self._by_file_name: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(self._names):
            self._by_file_name[_file_key(name.rpartition("/")[2])].append(row)
        self._row = functools.cache(self._find)

    def _find(self, image: Path) -> int | None:
        """By the file's name, its stem or its COCO id. If folders are named, the nearest must agree too."""
        for name in _names_of(image):
            agreeing = defaultdict(list)
            for row in self._by_file_name.get(_file_key(name), ()):
                folder, _, file_name = self._names[row].rpartition("/")
                if (depth := _shared_folders(folder, image) if folder else 0) is not None:
                    agreeing[depth, file_name == name].append(row)
            if agreeing:
                best = agreeing[max(agreeing)]
                return best[0] if len(best) == 1 else None
        return None

    def problems(self, images: Sequence[Path]) -> dict[Path, str]:
        problems = {}
        owners: dict[int, Path] = {}
        for image in images:
            if (row := self._row(image)) is None:
                problems[image] = f"{self.name} has no vector, or more than one, for {image}."
            elif (owner := owners.setdefault(row, image)) is not image and owner.resolve() != image.resolve():
                problems[image] = f"{self.name} has one vector for both {owner} and {image}; name them in full."
        return problems

    def key(self, image: Path) -> bytes:
        return self._required_row(image).to_bytes(KEY_BYTES)

    def _required_row(self, photo: Photo) -> int:
        if isinstance(photo, bytes):
            raise UserError("This model was trained on precomputed vectors, so it cannot look at a new photo.")
        if (row := self._row(photo)) is None:
            raise UserError(self.problems([photo])[photo])
        return row

    def encode(self, photos: Sequence[Photo]) -> Features:
        rows = [self._required_row(photo) for photo in photos]
        try:
            vectors = np.array([self._vector(row) for row in rows], np.float32).reshape(
                len(rows), *self.shapes["vector"]
            )
        except _UNREADABLE as error:
            raise UserError(
                f"{self.name} is damaged, or its vectors differ in size ({error}); make it again."
            ) from None
        for row in np.flatnonzero(~np.isfinite(vectors).all(axis=1)).tolist():
            raise UserError(f"In {self.name}, the vector of {photos[row]!s} is not finite; compute it again.")
        return {"vector": vectors}

    def image_model(self, for_int8: bool = False) -> Any:
        raise UserError(f"{self.name} holds precomputed vectors; there is no network that makes them.")


def _file_key(name: str) -> str:
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(name)) else folded(name)


def _names_of(image: Path) -> Iterator[str]:
    yield image.name
    yield image.stem
    yield from _COCO_ID.findall(image.stem)


def _shared_folders(folder: str, image: Path) -> int | None:
    """How many folders agree, counting from the nearest. None if some are named and the nearest differs."""
    named = [part for part in folded(folder).split("/")[::-1] if part not in (".", "..")]
    depth = sum(itertools.takewhile(bool, map(operator.eq, named, map(folded, folder_names(image)), strict=False)))
    return depth if depth or not named else None
