"""An append-only, memory-mapped table of equal-sized arrays, found by key."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from vqa_tf.errors import UserError
from vqa_tf.hashing import KEY_BYTES
from vqa_tf.scratch import faults_named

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
        self._checksums: list[int] = []  # by row
        self._positions: dict[bytes, int] = {}  # of each key's latest row
        self._verified: set[bytes] = set()

    def missing(self, keys: Sequence[bytes]) -> set[bytes]:
        self._read_new_entries()
        wanted = set(keys) - self._verified
        if present := sorted((self._positions[key], key) for key in wanted if key in self._positions):
            data, checksums = self._mapped(), self._checksums
            self._verified.update(key for position, key in present if zlib.crc32(data[position]) == checksums[position])
        return wanted - self._verified

    def rows(self, keys: Sequence[bytes]) -> Rows:
        if self.missing(keys):
            raise UserError(f"{self._rows_file} was removed or damaged while in use; run the command again.")
        return Rows(self._mapped(), np.array([self._positions[key] for key in keys], np.int64))

    def add(self, keys: Sequence[bytes], arrays: np.ndarray) -> None:
        """Rows that the shelf already has, perhaps from another run, are left out."""
        arrays = np.asarray(arrays, self._row.base).reshape(len(keys), *self._row.shape)
        self._rows_file.parent.mkdir(parents=True, exist_ok=True)
        with faults_named(self._rows_file), self._lock:
            missing = self.missing(keys)
            if not (new := {key: index for index, key in enumerate(keys) if key in missing}):
                return
            arrays = np.ascontiguousarray(arrays[list(new.values())])
            entries = np.array([(key, zlib.crc32(row)) for key, row in zip(new, arrays, strict=True)], _ENTRY)
            for path, values in ((self._rows_file, arrays), (self._keys_file, entries)):
                with path.open("ab") as file:
                    os.truncate(path, len(self._checksums) * (values.nbytes // len(new)))  # drop what a crash left
                    file.write(values.tobytes())

    def _read_new_entries(self) -> None:
        count = self._count()
        if count < len(self._checksums):  # the cache was emptied meanwhile
            self._checksums, self._positions, self._verified = [], {}, set()
        if count > (known := len(self._checksums)):
            entries = np.fromfile(self._keys_file, _ENTRY, count - known, offset=known * _ENTRY.itemsize)
            keys = entries["key"].tolist()
            self._checksums += entries["checksum"].tolist()
            self._positions.update(zip(keys, range(known, count), strict=True))
            self._verified.difference_update(keys)

    def _count(self) -> int:
        if not (self._keys_file.exists() and self._rows_file.exists()):
            return 0
        keys = self._keys_file.stat().st_size // _ENTRY.itemsize
        return min(keys, self._rows_file.stat().st_size // self._row.itemsize)

    def _mapped(self) -> np.ndarray:
        shape = (len(self._checksums), *self._row.shape)
        return np.asarray(np.memmap(self._rows_file, self._row.base, "r", shape=shape))
