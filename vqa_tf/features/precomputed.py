"""Photo vectors that were computed elsewhere: `.npz`, HDF5, or a `vgg_feats.mat`."""

import functools
import itertools
import operator
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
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
        self._by_file_name: dict[str, list[tuple[int, tuple[str, ...]]]] = defaultdict(list)
        for row, name in enumerate(names):
            *folders, file_name = name.replace("\\", "/").split("/")
            key = str(int(file_name)) if file_name.isdecimal() else file_name
            self._by_file_name[key].append((row, tuple(folder for folder in folders if folder not in (".", ".."))))
        self._row = functools.cache(self._find)

    def _find(self, image: Path) -> int | None:
        """By the file's name, its stem or its COCO id. If folders are named, the nearest must agree too."""
        own = Path(os.path.abspath(image)).parts[-2::-1]  # noqa: PTH100  (links must not be followed)
        number = [str(int(digits)) for digits in re.findall(r"(?:^|_(?=\d{12}$))(\d+)$", image.stem)]
        for name in (image.name, image.stem, *number):
            agreeing = defaultdict(list)
            for row, folders in self._by_file_name.get(name, ()):
                depth = sum(itertools.takewhile(bool, map(operator.eq, own, folders[::-1])))
                if depth or not folders:
                    agreeing[depth].append(row)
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
