"""Files of photo vectors: `.npz`, HDF5, or a `vgg_feats.mat`."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.features.npz_arrays import npz_arrays
from vqa_tf.files import read_json, read_text
from vqa_tf.unpacking import require_modest

_NAME_ARRAYS = ("names", "images", "ids", "imageids", "imagenames", "filenames", "paths")
_ID_AND_COLUMN = re.compile(r'\s*"?(.+?)"?[\s,;]+(\d+)(?:\.0)?[\s,;]*')

Vectors = tuple[list[str], Callable[[int], np.ndarray]]  # photo names, and a reader of the nth vector


def read_photo_vectors(path: Path) -> Vectors:
    if path.suffix.lower() == ".npz":
        return _from_arrays(npz_arrays(path))
    if path.suffix.lower() == ".mat":
        return _from_matlab(path)
    import h5py

    file = h5py.File(path)
    names: list[str] = []
    file.visit(names.append)
    arrays = {name: array for name in names if isinstance(array := file[name], h5py.Dataset)}
    require_modest(path, sum(array.nbytes for array in arrays.values()))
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
    """Stanford's COCO features: `feats` has a column for each photo, and a file beside it says which."""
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
        require_modest(path, sum(4 * math.prod(shape) for _, shape, _ in scipy.io.whosmat(path)))
        matrix, order = scipy.io.loadmat(path)["feats"], list(columns.values())
    except (scipy.io.matlab.MatReadError, NotImplementedError) as error:
        raise ValueError(error) from None
    return list(columns), lambda row: matrix[:, order[row]]
