"""Reading photo vectors that were computed elsewhere, and matching them to photos by name."""

import functools
import itertools
import math
import operator
import re
import struct
import zipfile
import zlib
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import check_size, check_zip_size, is_file, read_json, read_text
from vqa_tf.core.hashing import KEY_BYTES, file_digest, folder_names
from vqa_tf.data.images import Photo
from vqa_tf.data.photo_paths import fold_name
from vqa_tf.features.store import Features, FeatureSource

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

_NAME_ARRAYS = ("names", "images", "ids", "imageids", "imagenames", "filenames", "paths")
_ID_AND_COLUMN = re.compile(r'\s*"?(.+?)"?[\s,;]+(\d+)(?:\.0)?[\s,;]*')
Vectors = tuple[list[str], Callable[[int], np.ndarray]]  # photo names, and a reader of the nth vector
_MIN_MAPPED_BYTES = 1 << 22
_MEMBER_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the two fields that follow it


class PrecomputedFeatures(FeatureSource):
    """A feature source that looks photos up in a NumPy, HDF5 or MATLAB file of vectors."""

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
        self.name, self.preprocessing, self.shapes = str(path.resolve()), None, {"vector": (width,)}
        self.fingerprint = file_digest(path).hex()
        self._names = [name.strip("\ufeff \t\r\n").replace("\\", "/") for name in names]
        self._by_file_name: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(self._names):
            self._by_file_name[_file_key(name.rpartition("/")[2])].append(row)
        self._row = functools.cache(self._find)

    def _find(self, image: Path) -> int | None:
        """Return a photo's row, found by file name, stem or COCO id, or None if there is no single match.

        If the stored name includes folders, the nearest one must match too.
        """
        for name in _names_of(image):
            matches = defaultdict(list)
            for row in self._by_file_name.get(_file_key(name), ()):
                folder, _, file_name = self._names[row].rpartition("/")
                if (depth := _shared_folders(folder, image) if folder else 0) is not None:
                    matches[depth, file_name == name].append(row)
            if matches:
                best = matches[max(matches)]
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

    def keys(self, images: Sequence[Path]) -> list[bytes]:
        return [self._required_row(image).to_bytes(KEY_BYTES) for image in images]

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
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(name)) else fold_name(name)


def _names_of(image: Path) -> Iterator[str]:
    yield image.name
    yield image.stem
    yield from _COCO_ID.findall(image.stem)


def _shared_folders(folder: str, image: Path) -> int | None:
    """Count the matching folder names, nearest first. Return None if the nearest ones differ."""
    named = [part for part in fold_name(folder).split("/")[::-1] if part not in (".", "..")]
    depth = sum(itertools.takewhile(bool, map(operator.eq, named, map(fold_name, folder_names(image)), strict=False)))
    return depth if depth or not named else None


def read_photo_vectors(path: Path) -> Vectors:
    """Return the photo names in a file of vectors, and a function that reads the vector at an index."""
    if path.suffix.lower() == ".npz":
        return _from_arrays(npz_arrays(path))
    if path.suffix.lower() == ".mat":
        return _from_matlab(path)
    import h5py

    file = h5py.File(path)
    names: list[str] = []
    file.visit(names.append)
    arrays = {name: array for name in names if isinstance(array := file[name], h5py.Dataset)}
    check_size(path, sum(array.nbytes for array in arrays.values()))
    return _from_arrays(arrays)


def _from_arrays(arrays: Mapping[str, Any]) -> Vectors:
    keys = list(arrays)
    name_array = next((key for key in keys if re.sub("[ _-]", "", key.lower()) in _NAME_ARRAYS), None)
    if name_array is None:
        return keys, lambda row: np.squeeze(arrays[keys[row]][()])
    try:
        listed = np.ravel(arrays[name_array][()]).tolist()
    except ValueError:  # NumPy's own message advises allowing pickles, which are programs
        raise ValueError(f"its `{name_array}` are Python objects or damaged: save them with .astype(str)") from None
    names = [name.decode() if isinstance(name, bytes) else str(name) for name in listed]
    others = (arrays[key] for key in keys if key != name_array)
    matrices = [array for array in others if array.ndim == 2 and len(array) == len(names)]
    if len(matrices) != 1:
        raise ValueError(f"{len(matrices)} matrices have {len(names)} rows")
    return names, matrices[0].__getitem__


def _from_matlab(path: Path) -> Vectors:
    """Read Stanford's COCO features, in which `feats` has a column for each photo and a file beside it names them."""
    import scipy.io

    if (id_map := path.with_name("coco_vgg_IDMap.txt")).exists():
        pairs = filter(None, map(_ID_AND_COLUMN.fullmatch, read_text(id_map).splitlines()))
        columns = {pair[1]: int(pair[2]) for pair in pairs}
    elif (dataset := path.with_name("dataset.json")).exists():
        columns = {image["filename"]: int(image["imgid"]) for image in read_json(dataset)["images"]}
    else:
        columns = {}
    if not columns:
        raise UserError(f"{path} does not name its photos; put its dataset.json or {id_map.name} beside it.")
    try:
        check_size(path, sum(4 * math.prod(shape) for _, shape, _ in scipy.io.whosmat(path)))
        matrix, order = scipy.io.loadmat(path)["feats"], list(columns.values())
    except (scipy.io.matlab.MatReadError, NotImplementedError) as error:
        raise ValueError(error) from None
    return list(columns), lambda row: matrix[:, order[row]]


def npz_arrays(path: Path) -> Mapping[str, Any]:
    """Return the arrays of an `.npz` file, memory-mapping those that are large and not compressed."""
    check_zip_size(path)
    arrays = np.load(path, allow_pickle=False)
    mapped = {
        member.filename.removesuffix(".npy"): array
        for member in arrays.zip.infolist()
        if member.compress_type == zipfile.ZIP_STORED and member.file_size >= _MIN_MAPPED_BYTES
        if (array := _memory_map(path, member)) is not None
    }
    if mapped and (damaged := arrays.zip.testzip()):
        raise ValueError(f"{damaged} fails its checksum")
    return ChainMap(mapped, arrays)


def _memory_map(path: Path, member: zipfile.ZipInfo) -> np.ndarray | None:
    """Memory-map a member of an `.npz` file, or return None if it is not a plain array of numbers."""
    with path.open("rb") as file:
        file.seek(member.header_offset)
        file.seek(sum(_MEMBER_HEADER.unpack(file.read(_MEMBER_HEADER.size))), 1)
        if file.read(np.lib.format.MAGIC_LEN) != np.lib.format.magic(1, 0):
            return None
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind not in "fiu":
            return None
        return np.asarray(np.memmap(path, dtype, "r", file.tell(), shape, "F" if by_column else "C"))
