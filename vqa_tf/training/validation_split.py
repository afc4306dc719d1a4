"""Holding out validation rows so that no photo or group is on both sides."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vqa_tf.answering.knowledge import photo_hashes
from vqa_tf.errors import UserError
from vqa_tf.examples.example import Example
from vqa_tf.text.answers import answer_key

_SHARE, _MOST_ROWS = 0.1, 5000


def split_off_validation(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Training and validation rows. Copies of a photo under several names count as one photo."""
    unit = _units(examples)
    sizes = np.bincount(unit)
    if len(sizes) < 2:
        raise UserError("All rows share one photo or group, so none can be held out; add more, or give --val.")
    wanted = min(_SHARE * len(examples), _MOST_ROWS)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(sizes[order] > 3 * wanted, kind="stable")]  # huge groups belong in training
    count = min(np.searchsorted(np.cumsum(sizes[order]), wanted) + 1, (sizes <= 3 * wanted).sum(), len(sizes) - 1)
    held_out = np.isin(unit, order[:count] if count else sizes.argmin())
    return [examples[row] for row in np.flatnonzero(~held_out)], [examples[row] for row in np.flatnonzero(held_out)]


def _units(examples: Sequence[Example]) -> np.ndarray:
    """A number for each row, the same for rows that photos or groups link."""
    photos, photo = np.unique(photo_hashes(examples), return_inverse=True)
    groups: dict[str, int] = {}
    links = [
        (photo[row], groups.setdefault(answer_key(example.group), len(photos) + len(groups)))
        for row, example in enumerate(examples)
        if example.group
    ]
    if not links:
        return photo
    size = len(photos) + len(groups)
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(size, size))
    return connected_components(graph, directed=False)[1][photo]
