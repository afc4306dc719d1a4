"""The feature store, and the base class of the feature sources that fill it."""

import contextlib
import functools
import itertools
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from vqa_tf.core.arrays import chunked
from vqa_tf.core.console import progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import cache_folder
from vqa_tf.core.hashing import KEY_BYTES, bytes_digest, photo_key
from vqa_tf.core.outputs import wrap_disk_errors
from vqa_tf.data.images import Photo, Preprocessing, is_converted

_ENTRY = np.dtype([("key", f"V{KEY_BYTES}"), ("checksum", "<u4")])

STORE_FORMAT = 1
BUNDLED_PREFIX = "./"  # starts the name of a source that a model folder holds itself
PART_TYPES = {"vector": "<f4", "grid": "<f2"}
Features = dict[str, np.ndarray]  # by part; the first axis is the photo


@dataclass(frozen=True)
class StoredRows:
    """A selection of rows from a memory-mapped file, which are read only when indexed."""

    data: np.ndarray
    positions: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: np.ndarray | slice) -> np.ndarray:
        return self.data[self.positions[index]]


class FeatureStore:
    """An append-only store of equally shaped arrays on disk, keyed by hash.

    `NAME.rows` holds the arrays, and `NAME.keys` holds a key and a checksum for each. A row counts only if its key has
    been written and its checksum matches, so a crash or damage makes it missing, never wrong. Several processes may add
    rows at once.
    """

    def __init__(self, folder: Path, name: str, shape: tuple[int, ...], dtype: str) -> None:
        self._rows_file, self._keys_file = folder / f"{name}.rows", folder / f"{name}.keys"
        self._lock = FileLock(folder / f"{name}.lock")
        self._row = np.dtype((dtype, shape))
        self._data = np.empty(0, self._row)
        self._keys: list[bytes] = []  # by row
        self._checksums: list[int] = []
        self._positions: dict[bytes, int] = {}  # of each key's latest row
        self._verified: set[bytes] = set()

    def missing(self, keys: Sequence[bytes]) -> set[bytes]:
        """Return the keys that have no valid row."""
        self._refresh(keys)
        unverified = set(keys) - self._verified
        if present := sorted((self._positions[key], key) for key in unverified if key in self._positions):
            data, checksums = self._data, self._checksums
            self._verified.update(key for position, key in present if zlib.crc32(data[position]) == checksums[position])
        return unverified - self._verified

    def rows(self, keys: Sequence[bytes]) -> StoredRows:
        """Return the rows for `keys`, all of which must be in the store."""
        if self.missing(keys):
            raise UserError(f"{self._rows_file} was removed or damaged while in use; run the command again.")
        return StoredRows(self._data, np.array([self._positions[key] for key in keys], np.int64))

    def add(self, keys: Sequence[bytes], arrays: np.ndarray) -> None:
        """Append rows, skipping those that the store already has, perhaps from another process."""
        arrays = np.asarray(arrays, self._row.base).reshape(len(keys), *self._row.shape)
        self._rows_file.parent.mkdir(parents=True, exist_ok=True)
        with wrap_disk_errors(self._rows_file), self._lock:
            missing = self.missing(keys)
            if not (new := {key: index for index, key in enumerate(keys) if key in missing}):
                return
            arrays = np.ascontiguousarray(arrays[list(new.values())])
            entries = np.array([(key, zlib.crc32(row)) for key, row in zip(new, arrays, strict=True)], _ENTRY)
            for path, values in ((self._rows_file, arrays), (self._keys_file, entries)):
                path.touch()
                with path.open("r+b") as file:
                    # Rows that a crash left are written over, since Windows cannot shorten a file that is mapped.
                    end = file.seek(len(self._checksums) * (values.nbytes // len(new)))
                    if path == self._keys_file and path.stat().st_size > end:
                        file.truncate()
                    file.write(values.tobytes())

    def _refresh(self, keys: Sequence[bytes]) -> None:
        """Map the files as they are now, and index the rows that were added since the last call."""
        count = self._count()
        self._data = _map(self._rows_file, self._row, count)
        entries = _map(self._keys_file, _ENTRY, count)
        # If the cache was deleted and filled again, the rows that we know of now hold other photos.
        known = len(self._keys)
        rows = [self._positions[key] for key in (*self._keys[-1:], *keys) if key in self._positions]
        if count < known or entries["key"][rows].tolist() != [self._keys[row] for row in rows]:
            self._keys, self._checksums, self._positions, self._verified, known = [], [], {}, set(), 0
        new_keys = entries["key"][known:].tolist()
        self._keys += new_keys
        self._checksums += entries["checksum"][known:].tolist()
        self._positions.update(zip(new_keys, range(known, count), strict=True))
        self._verified.difference_update(new_keys)

    def _count(self) -> int:
        if not (self._keys_file.exists() and self._rows_file.exists()):
            return 0
        keys = self._keys_file.stat().st_size // _ENTRY.itemsize
        return min(keys, self._rows_file.stat().st_size // self._row.itemsize)


def _map(file: Path, row: np.dtype, count: int) -> np.ndarray:
    return np.asarray(np.memmap(file, row.base, "r", shape=(count, *row.shape))) if count else np.empty(0, row)


def store_folder(fingerprint: str) -> Path:
    """Return the cache folder for a fingerprint, or raise `UserError` if only a newer format has one."""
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
    """The base class of everything that gives photos features. It caches them in feature stores."""

    name: str
    """The source's name in `--features`."""
    fingerprint: str
    """A hash of everything that affects the features: weights, preprocessing and precision."""
    shapes: dict[str, tuple[int, ...]]
    preprocessing: Preprocessing | None
    """None if the features do not come from pixels."""

    @abstractmethod
    def encode(self, photos: Sequence[Photo]) -> Features:
        """Compute the features of a few photos without using the store."""

    @abstractmethod
    def image_model(self, for_int8: bool = False) -> Any:
        """Return the Keras model from preprocessed pixels to features, with the weights that fill the store.

        With `for_int8`, the weights are rounded for int8 even if the source itself runs in float.
        """

    def stored_name(self, folder: Path) -> str:
        """Return the name to record in the manifest of the model in `folder`."""
        return self.name

    def keys(self, images: Sequence[Path]) -> list[bytes]:
        """Return the key of each photo's row in the store.

        It is the hash of the photo's content, and is hashed again if the photo's colours are converted, because a
        store may still hold a row that was computed from the unconverted ones.
        """
        keys = [photo_key(image) for image in images]
        converted = self._are_converted(keys, images)
        return [bytes_digest(key + b"sRGB") if flag else key for key, flag in zip(keys, converted, strict=True)]

    def _are_converted(self, keys: Sequence[bytes], images: Sequence[Path]) -> list[bool]:
        """Return `is_converted` of each photo. That is stored too, since reading a header takes as long as hashing."""
        store, photos = self._converted_store, dict(zip(keys, images, strict=True))
        found = {key: is_converted(photos[key]) for key in store.missing(keys)}
        known = [key for key in photos if key not in found]
        flags = found | dict(zip(known, store.rows(known)[:].ravel().tolist(), strict=True))
        if found:
            with contextlib.suppress(OSError, UserError):  # a full store may be read-only
                store.add(list(found), np.array(list(found.values())))
        return [flags[key] for key in keys]

    @functools.cached_property
    def _converted_store(self) -> FeatureStore:
        return FeatureStore(self.folder, "converted", (1,), "?")

    def problems(self, images: Sequence[Path]) -> dict[Path, str]:
        """Return the problem with each photo that this source cannot handle. Files are not checked here."""
        return {}

    def compute(self, images: Sequence[Path]) -> Iterator[Features]:
        """Yield the features of many photos in order, a batch at a time."""
        return map(self.encode, chunked(images, 64))

    @functools.cached_property
    def folder(self) -> Path:
        return store_folder(self.fingerprint)

    @functools.cached_property
    def _stores(self) -> dict[str, FeatureStore]:
        return {part: FeatureStore(self.folder, part, shape, PART_TYPES[part]) for part, shape in self.shapes.items()}

    def _missing(self, keys: Sequence[bytes], parts: Sequence[str]) -> set[bytes]:
        return set().union(*(self._stores[part].missing(keys) for part in parts))

    def unstored(self, images: Sequence[Path], parts: Sequence[str]) -> list[Path]:
        """Return the photos for which the store lacks any of `parts`."""
        keys = self.keys(images)
        missing = self._missing(keys, parts)
        return [image for image, key in zip(images, keys, strict=True) if key in missing]

    def stored(self, images: Sequence[Path], parts: Sequence[str] = ("vector",)) -> dict[str, StoredRows]:
        """Return a row of each part for each photo, computing and storing those that are missing."""
        keys = self.keys(images)
        if missing := self._missing(keys, parts):
            pending = {key: image for key, image in zip(keys, images, strict=True) if key in missing}
            self._fill(pending, {"vector", *parts})  # vectors are small and come with the grid
        return {part: self._stores[part].rows(keys) for part in parts}

    def _fill(self, pending: dict[bytes, Path], parts: set[str]) -> None:
        keys = iter(pending)
        with progress_bar(f"{Path(self.name).name} features", total=len(pending), unit="photo") as bar:
            for features in self.compute(list(pending.values())):
                batch = list(itertools.islice(keys, len(features["vector"])))
                for part in parts:
                    self._stores[part].add(batch, features[part])
                bar.update(len(batch))
