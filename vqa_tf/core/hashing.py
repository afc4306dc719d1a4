"""Content hashes, which name stored features and tell whether work is already done."""

import contextlib
import functools
import hashlib
import json
import os
from pathlib import Path
from typing import Any

KEY_BYTES = 16


def bytes_digest(data: bytes) -> bytes:
    """Return the first `KEY_BYTES` of the SHA-256 of `data`."""
    return hashlib.sha256(data).digest()[:KEY_BYTES]


def digest(value: Any) -> str:
    """Return a hexadecimal hash of a value's JSON form. Values that JSON cannot hold are hashed as their `str`."""
    return bytes_digest(json.dumps(value, sort_keys=True, default=str).encode()).hex()


def file_digest(path: Path) -> bytes:
    """Return the first `KEY_BYTES` of a file's SHA-256."""
    return file_sha256(path)[:KEY_BYTES]


def file_sha256(path: Path) -> bytes:
    """Return a file's SHA-256. The file is read again only if it has changed."""
    status = path.stat()
    return _file_sha256(path, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


@functools.lru_cache(maxsize=1 << 18)
def _file_sha256(path: Path, *_version: int) -> bytes:
    hashed = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            hashed.update(block)
    return hashed.digest()


def photo_key(path: Path) -> bytes:
    """Return a hash of a photo's content or, if its file is not available, of its name."""
    with contextlib.suppress(OSError):
        if path.is_file():  # a device or a pipe may never end
            return file_digest(path)
    return photo_name_key(path)


def photo_hash(path: Path) -> bytes:
    """Return the 64-bit hash by which a model records a training photo."""
    return bytes_digest(photo_key(path))[:8]


def photo_name_key(path: Path) -> bytes:
    """Return a hash of a photo's name and its folder's, since train/1.jpg and test/1.jpg are different photos."""
    return bytes_digest(os.fsencode(f"{folder_names(path)[0]}/{path.name}"))


def folder_names(path: Path) -> list[str]:
    """Return the names of the folders that contain `path`, nearest first, without following links."""
    return os.path.abspath(path).split(os.sep)[-2::-1]  # noqa: PTH100, PTH206  (text is ten times as quick)
