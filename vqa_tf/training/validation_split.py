"""Holding out rows so that no photo or group is on both sides."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from vqa_tf.answering.knowledge import photo_hashes
from vqa_tf.errors import UserError
from vqa_tf.examples.example import Example
from vqa_tf.text.answers import answer_key

Split = tuple[list[Example], list[Example]]  # kept, held out


def validation_size(rows: int) -> float:
    return min(rows / 10, 5000)


def split_off_validation(examples: Sequence[Example], seed: int) -> Split:
    """Copies of a photo under several names count as one photo."""
    return hold_out(examples, _units(examples), validation_size(len(examples)), seed)


def hold_out(examples: Sequence[Example], unit: np.ndarray, wanted: float, seed: int) -> Split:
    """About `wanted` rows, in whole units. `unit` numbers each row's unit from 0."""
    sizes = np.bincount(unit)
    if len(sizes) < 2:
        raise UserError("All rows share one photo or group, so none can be held out for validation; add others.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[sizes[order] <= max(3 * wanted, sizes.min())][: len(sizes) - 1]  # huge groups stay
    held_out = np.isin(unit, order[: np.searchsorted(np.cumsum(sizes[order]), wanted) + 1])
    return list(compress(examples, ~held_out)), list(compress(examples, held_out))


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
    from scipy.sparse import coo_array, csgraph  # slow to import

    size = len(photos) + len(groups)
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1][photo]
