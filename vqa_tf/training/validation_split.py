"""Holding out rows so that no photo or group is on both sides."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from vqa_tf.answering.trained_on import TrainedOn, photo_hashes
from vqa_tf.errors import UserError
from vqa_tf.examples.example import Example
from vqa_tf.progress import say
from vqa_tf.text.answers import answer_key

Split = tuple[list[Example], list[Example]]  # kept, held out


def validation_size(rows: int) -> float:
    return min(rows / 10, 5000)


def split_off_validation(examples: Sequence[Example], seed: int, trained_on: TrainedOn | None = None) -> Split:
    """Copies of a photo count as one photo. Rows that a starting model was `trained_on` are not held out."""
    unit = linked_units(examples, np.unique(photo_hashes(examples), return_inverse=True)[1])
    is_new = ~np.isin(unit, unit[(trained_on or TrainedOn()).has_rows(examples)])
    if not is_new.all() and len(np.unique(unit[is_new])) < 2:
        say("--init was trained on these photos, so validation scores will be too high; give --val to avoid that")
        is_new[:] = True
    new = list(compress(examples, is_new))
    wanted = min(validation_size(len(examples)), len(new) / 3)
    kept, held_out = hold_out(new, np.unique(unit[is_new], return_inverse=True)[1], wanted, seed)
    return [*compress(examples, ~is_new), *kept], held_out


def unseen(validation: list[Example], trained_on: TrainedOn, path: Path | None) -> list[Example]:
    """Trained rows would flatter the best epoch and the calibration."""
    seen = trained_on.has_rows(validation)
    if seen.all():
        raise UserError(f"Every row of {path} is also a training row; give other rows, or leave --val out.")
    if seen.any():
        say(f"leaving out {seen.sum():,} validation rows that are also training rows")
    return [example for example, is_seen in zip(validation, seen, strict=True) if not is_seen]


def hold_out(examples: Sequence[Example], unit: np.ndarray, wanted: float, seed: int) -> Split:
    """About `wanted` rows, in whole units. `unit` numbers each row's unit from 0."""
    sizes = np.bincount(unit)
    if len(sizes) < 2:
        raise UserError("The rows left for training share one photo or group, so none can be held out; add others.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[sizes[order] <= max(3 * wanted, int(sizes.min()))][: len(sizes) - 1]  # huge groups stay
    held_out = np.isin(unit, order[: np.searchsorted(np.cumsum(sizes[order]), wanted) + 1])
    return list(compress(examples, ~held_out)), list(compress(examples, held_out))


def linked_units(examples: Sequence[Example], photo: np.ndarray) -> np.ndarray:
    """A number for each row, the same for rows that photos or groups link. `photo` numbers them from 0."""
    photos = int(photo.max()) + 1
    groups: dict[str, int] = {}
    links = [
        (photo[row], groups.setdefault(answer_key(example.group), photos + len(groups)))
        for row, example in enumerate(examples)
        if example.group
    ]
    if not links:
        return photo
    from scipy.sparse import coo_array, csgraph  # slow to import

    size = photos + len(groups)
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1][photo]
