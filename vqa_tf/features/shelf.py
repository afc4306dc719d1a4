"""An append-only, memory-mapped table of equal-sized arrays, found by key."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from vqa_tf.hashing import KEY_BYTES

_ENTRY = np.dtype([("key", f"V{KEY_BYTES}"), ("checksum", "<u4")])


@dataclass(frozen=True)
class Rows:
    """Chosen rows of a mapped file, read only when indexed."""

    data: np.ndarray
    positions: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: np.ndarray | slice) -> np.ndarray:
        return self.data[self.positions[index]]


class Shelf:
    """`NAME.rows` holds the arrays and `NAME.keys` a key and a checksum for each.

    A row counts only once its key is written and only while its checksum holds, so neither a crash nor damage
    can yield wrong features: the row is simply missing. Several processes may add at once.
    """

    def __init__(self, folder: Path, name: str, shape: tuple[int, ...], dtype: str) -> None:
        self._rows_file, self._keys_file = folder / f"{name}.rows", folder / f"{name}.keys"
        self._lock = FileLock(folder / f"{name}.lock")
        self._row = np.dtype((dtype, shape))
        self._verified: dict[bytes, int] = {}

    def missing(self, keys: Sequence[bytes]) -> set[bytes]:
        wanted = set(keys) - self._verified.keys()
        if wanted and (count := self._count()):
            data = self._mapped()
            for position, (key, checksum) in enumerate(np.fromfile(self._keys_file, _ENTRY, count).tolist()):
                if key in wanted and zlib.crc32(data[position]) == checksum:
                    self._verified[key] = position
        return wanted - self._verified.keys()

    def rows(self, keys: Sequence[bytes]) -> Rows:
        self.missing(keys)
        return Rows(self._mapped(), np.array([self._verified[key] for key in keys], np.int64))

    def add(self, keys: Sequence[bytes], arrays: np.ndarray) -> None:
        arrays = np.ascontiguousarray(arrays, self._row.base).reshape(len(keys), *self._row.shape)
        entries = np.array([(key, zlib.crc32(row)) for key, row in zip(keys, arrays, strict=True)], _ENTRY)
        self._rows_file.parent.mkdir(parents=True, exist_ok=True)
        with self._lock:
            count = self._count()
            for path, values in ((self._rows_file, arrays), (self._keys_file, entries)):
                with path.open("ab") as file:
                    os.truncate(path, count * (values.nbytes // len(keys)))  # drop what a crash left
                    file.write(values.tobytes())

    def _count(self) -> int:
        if not (self._keys_file.exists() and self._rows_file.exists()):
            return 0
        keys = self._keys_file.stat().st_size // _ENTRY.itemsize
        return min(keys, self._rows_file.stat().st_size // self._row.itemsize)

    def _mapped(self) -> np.ndarray:
        return np.asarray(np.memmap(self._rows_file, self._row.base, "r", shape=(self._count(), *self._row.shape)))
