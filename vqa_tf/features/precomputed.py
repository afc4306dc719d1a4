"""Photo vectors that were computed elsewhere: `.npz`, HDF5, or a `vgg_feats.mat`."""

import functools
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.features.source import Features, FeatureSource
from vqa_tf.files import read_json, read_text
from vqa_tf.hashing import KEY_BYTES, file_digest
from vqa_tf.images.photos import Photo

SUFFIXES = (".npz", ".h5", ".hdf5", ".mat")
_NAME_ARRAYS = ("names", "images", "ids", "image_ids", "filenames", "paths")

Vectors = tuple[list[str], Callable[[int], np.ndarray]]  # photo names, and a reader of the nth vector


class PrecomputedFeatures(FeatureSource):
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UserError(f"{path} does not exist; give the file of photo vectors (--precomputed, once trained).")
        try:
            names, self._vector = _read(path)
            (width,) = np.shape(self._vector(0))
        except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(
                f"Cannot read photo vectors from {path} ({error}); it must hold `names` and a matrix "
                "`features` with a row for each, or one vector under each photo's name."
            ) from None
        self.name, self.preparation, self.shapes = str(path.resolve()), None, {"vector": (width,)}
        self.fingerprint = file_digest(path).hex()
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(names):
            written = PurePosixPath(name.replace("\\", "/"))
            for ending in {*_endings(written), str(int(name)) if name.isdecimal() else name}:
                self._rows[ending].append(row)
        self._row = functools.cache(self._find)

    def _find(self, image: Path) -> int | None:
        """By the longest end of the path that the file knows, else by the name's stem or its COCO id."""
        coco_id = [str(int(digits)) for digits in re.findall(r"(?:^|_)(\d{12})$", image.stem)]
        for name in (*_endings(image), image.stem, *coco_id):
            if rows := self._rows.get(name):
                return rows[0] if len(rows) == 1 else None
        return None

    def problems(self, images: Sequence[Path]) -> dict[Path, str]:
        problems = {}
        owners: dict[int, Path] = {}
        for image in images:
            if (row := self._row(image)) is None:
                problems[image] = f"{self.name} has no vector, or more than one, for {image}."
            elif (owner := owners.setdefault(row, image)) != image and owner.resolve() != image.resolve():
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
        vectors = [np.asarray(self._vector(self._required_row(photo))) for photo in photos]
        for photo, vector in zip(photos, vectors, strict=True):
            if vector.shape != self.shapes["vector"] or not np.isfinite(vector).all():
                raise UserError(f"In {self.name}, the vector of {photo!s} has another size, or is not finite.")
        return {"vector": np.array(vectors, np.float32)}

    def image_model(self, for_int8: bool = False) -> Any:
        raise UserError(f"{self.name} holds precomputed vectors; there is no network that makes them.")


def _endings(path: Path | PurePosixPath) -> list[str]:
    return ["/".join(path.parts[start:]) for start in range(len(path.parts))]


def _read(path: Path) -> Vectors:
    if path.suffix.lower() == ".npz":
        return _from_arrays(np.load(path, allow_pickle=False))
    if path.suffix.lower() == ".mat":
        return _from_matlab(path)
    import h5py

    file = h5py.File(path)
    names: list[str] = []
    file.visit(names.append)
    return _from_arrays({name: file[name] for name in names if isinstance(file[name], h5py.Dataset)})


def _from_arrays(arrays: Mapping[str, Any]) -> Vectors:
    keys = list(arrays)
    name_array = next((key for key in keys if key.lower() in _NAME_ARRAYS), None)
    if name_array is None:
        return keys, lambda row: np.squeeze(arrays[keys[row]][()])
    names = [name.decode() if isinstance(name, bytes) else str(name) for name in arrays[name_array][()]]
    matrices = [array for key in keys if (array := arrays[key]).ndim == 2 and len(array) == len(names)]
    if len(matrices) != 1:
        raise ValueError(f"{len(matrices)} matrices have {len(names)} rows")
    return names, matrices[0].__getitem__


def _from_matlab(path: Path) -> Vectors:
    """Stanford's COCO features: `feats` has a column for each photo, and a file beside it says which."""
    import scipy.io

    if (id_map := path.with_name("coco_vgg_IDMap.txt")).exists():
        pairs = (line.split() for line in read_text(id_map).splitlines() if line.strip())
        columns = {name: int(column) for name, column in pairs}
    elif (dataset := path.with_name("dataset.json")).exists():
        columns = {image["filename"]: image["imgid"] for image in read_json(dataset)["images"]}
    else:
        raise UserError(f"{path} does not name its photos; put its dataset.json or {id_map.name} beside it.")
    try:
        matrix, order = scipy.io.loadmat(path)["feats"], list(columns.values())
    except (scipy.io.matlab.MatReadError, NotImplementedError) as error:
        raise ValueError(error) from None
    return list(columns), lambda row: matrix[:, order[row]]
