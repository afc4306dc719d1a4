"""The arrays of an `.npz` file. NumPy would read a matrix of vectors whole, and it can be gigabytes."""

import struct
import zipfile
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.unpacking import require_modest_zip

_LEAST_MAPPED_BYTES = 1 << 22
_MEMBER_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the two fields that follow it


def npz_arrays(path: Path) -> Mapping[str, Any]:
    """Large arrays are memory-mapped, unless they are compressed."""
    require_modest_zip(path)
    arrays = np.load(path, allow_pickle=False)
    mapped = {
        member.filename.removesuffix(".npy"): array
        for member in arrays.zip.infolist()
        if member.compress_type == zipfile.ZIP_STORED and member.file_size >= _LEAST_MAPPED_BYTES
        if (array := _mapped(path, member)) is not None
    }
    if mapped and (damaged := arrays.zip.testzip()):
        raise ValueError(f"{damaged} fails its checksum")
    return ChainMap(mapped, arrays)


def _mapped(path: Path, member: zipfile.ZipInfo) -> np.ndarray | None:
    """None for anything but a plain array of numbers."""
    with path.open("rb") as file:
        file.seek(member.header_offset)
        file.seek(sum(_MEMBER_HEADER.unpack(file.read(_MEMBER_HEADER.size))), 1)
        if file.read(np.lib.format.MAGIC_LEN) != np.lib.format.magic(1, 0):
            return None
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind not in "fiu":
            return None
        return np.asarray(np.memmap(path, dtype, "r", file.tell(), shape, "F" if by_column else "C"))
