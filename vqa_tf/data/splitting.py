"""Keeping training rows apart from held-out ones: hashes of rows, and splits by photo."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.core.arrays import factorize
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import bytes_digest, photo_key, photo_name_key
from vqa_tf.data.example import Example
from vqa_tf.data.near_copies import find_matches, find_originals
from vqa_tf.data.signatures import SIGNATURE, photo_signatures
from vqa_tf.text.answers import answer_key
from vqa_tf.text.tokenizer import tokenize

Key = Callable[[Path], bytes]


def _hashes(values: Iterable[bytes] = ()) -> np.ndarray:
    return np.frombuffer(b"".join(bytes_digest(value)[:8] for value in values), "<u8")


def _answer_hashes(answers: Iterable[str]) -> np.ndarray:
    return _hashes(answer_key(answer).encode(errors="replace") for answer in answers)


def _hash_values(values: Sequence[Any], as_bytes: Callable[[Any], bytes]) -> np.ndarray:
    """Return a hash for each value, computing it once for each distinct value."""
    distinct, index = factorize(values)
    return _hashes(map(as_bytes, distinct))[index]


def photo_hashes(examples: Sequence[Example], key: Key = photo_key) -> np.ndarray:
    """Return a 64-bit hash of each example's photo."""
    return _hash_values([example.image for example in examples], key)


def _signatures(examples: Sequence[Example]) -> np.ndarray:
    """Return the signatures of the examples' photos. A photo with no readable file has none."""
    return photo_signatures([image for image in dict.fromkeys(row.image for row in examples) if image.is_file()])[0]


def original_hashes(examples: Sequence[Example]) -> np.ndarray:
    """Return `photo_hashes`, except that the resized and re-saved copies of a photo share the hash of the best one."""
    hashes, signatures = photo_hashes(examples), _signatures(examples)
    photos = signatures["photo"]
    originals = photos[find_originals(signatures, dict.fromkeys(example.image for example in examples))]
    if copies := np.count_nonzero(photos != originals):
        log(f"keeping resized or re-saved copies with their originals: {copies:,} of {len(photos):,} photos")
        is_readable = np.isin(hashes, photos)
        hashes[is_readable] = originals[np.searchsorted(photos, hashes[is_readable])]
    return hashes


def _question_hashes(examples: Sequence[Example]) -> np.ndarray:
    return _hash_values([example.question for example in examples], lambda text: " ".join(tokenize(text)).encode())


def row_hashes(examples: Sequence[Example]) -> np.ndarray:
    """Hash each row's photo and question words, so that renaming or repunctuating does not change the hash."""
    return photo_hashes(examples) ^ _question_hashes(examples)


def overruled_labels(examples: Sequence[Example]) -> np.ndarray:
    """Return a mask of a model's rows for which a person has answered the same question about the same photo."""
    is_models = np.array([bool(example.model) for example in examples], bool)
    if is_models.all() or not is_models.any():
        return np.zeros_like(is_models)
    rows = row_hashes(examples)
    return is_models & np.isin(rows, rows[~is_models])


def _recorded_name_key(image: Path) -> bytes:
    """Return the name key that is recorded for every training photo, whether or not it has a file."""
    return b"noted" + photo_name_key(image)


def _lookup_name_key(image: Path) -> bytes:
    """Return the key that matches a photo by name when its file was missing in training or is missing now."""
    return photo_name_key(image) if image.is_file() else _recorded_name_key(image)


@dataclass(frozen=True)
class TrainingHashes:
    """Hashes of the rows, photos and answers that a model was trained on.

    Photos are compared by content, or by name if the file is missing on either side. With `signatures`, which older
    models lack, a resized or re-saved copy counts as the photo. The `has_*` methods return a Boolean array with an
    entry for each item.
    """

    rows: np.ndarray = field(default_factory=_hashes)
    photos: np.ndarray = field(default_factory=_hashes)
    answers: np.ndarray = field(default_factory=_hashes)
    signatures: np.ndarray = field(default_factory=lambda: np.empty(0, SIGNATURE))

    @classmethod
    def of(cls, examples: Sequence[Example]) -> TrainingHashes:
        photos = np.stack([photo_hashes(examples), photo_hashes(examples, _recorded_name_key)])
        answers = _answer_hashes({answer for example in examples for answer in example.answers})
        rows = photos ^ _question_hashes(examples)
        return cls(np.unique(rows), np.unique(photos), np.unique(answers), _signatures(examples))

    @staticmethod
    def _lookup_hashes(examples: Sequence[Example]) -> np.ndarray:
        return np.stack([photo_hashes(examples), photo_hashes(examples, _lookup_name_key)])

    def _copied_photos(self, examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows whose photos are copies of training photos, and a training photo's hash for each."""
        signatures = _signatures(examples if len(self.signatures) else [])
        copy, known = find_matches(signatures, self.signatures)
        sources = defaultdict(list)
        for photo, source in zip(signatures["photo"][copy].tolist(), self.signatures["photo"][known], strict=True):
            sources[photo].append(source)
        by_row = [sources.get(photo, ()) for photo in photo_hashes(examples).tolist()]
        return np.repeat(np.arange(len(examples)), list(map(len, by_row))), np.fromiter(chain(*by_row), "<u8")

    def has_rows(self, examples: Sequence[Example]) -> np.ndarray:
        if not len(self.rows):
            return np.zeros(len(examples), bool)
        questions, (rows, sources) = _question_hashes(examples), self._copied_photos(examples)
        seen = np.logical_or(*np.isin(self._lookup_hashes(examples) ^ questions, self.rows))
        seen[rows[np.isin(sources ^ questions[rows], self.rows)]] = True
        return seen

    def has_photos(self, examples: Sequence[Example]) -> np.ndarray:
        seen = np.logical_or(*np.isin(self._lookup_hashes(examples), self.photos))
        seen[self._copied_photos(examples)[0]] = True
        return seen

    def has_answers(self, answers: Iterable[str]) -> np.ndarray:
        return np.isin(_answer_hashes(answers), self.answers)

    def __or__(self, other: TrainingHashes) -> TrainingHashes:
        return TrainingHashes(**{name: np.union1d(mine, vars(other)[name]) for name, mine in vars(self).items()})


Split = tuple[list[Example], list[Example]]  # kept, held out


def validation_size(rows: int) -> float:
    """Return how many of `rows` rows to hold out for validation."""
    return min(rows / 10, 5000)


def split_off_validation(examples: Sequence[Example], seed: int, trained_on: TrainingHashes | None = None) -> Split:
    """Split examples into training and validation rows, keeping each photo and each group on one side.

    Copies of a photo, even resized or re-saved ones, count as one photo. Rows that the --init model was `trained_on`
    are not held out.
    """
    unit = linked_units(examples, np.unique(original_hashes(examples), return_inverse=True)[1])
    is_new = ~np.isin(unit, unit[(trained_on or TrainingHashes()).has_rows(examples)])
    if not is_new.all() and len(np.unique(unit[is_new])) < 2:
        log("--init was trained on these photos, so validation scores will be too high; give --val to avoid that")
        is_new[:] = True
    new = list(compress(examples, is_new))
    target_size = min(validation_size(len(examples)), len(new) / 3)
    kept, held_out = hold_out(new, np.unique(unit[is_new], return_inverse=True)[1], target_size, seed)
    return [*compress(examples, ~is_new), *kept], held_out


def without_training_rows(validation: list[Example], trained_on: TrainingHashes, path: Path | None) -> list[Example]:
    """Drop validation rows that were trained on, which would bias the choice of epoch and the calibration."""
    seen = trained_on.has_rows(validation)
    if seen.all():
        raise UserError(f"Every row of {path} is also a training row; give other rows, or leave --val out.")
    if seen.any():
        log(f"leaving out {seen.sum():,} validation rows that are also training rows")
    return [example for example, is_seen in zip(validation, seen, strict=True) if not is_seen]


def hold_out(examples: Sequence[Example], unit: np.ndarray, target_size: float, seed: int) -> Split:
    """Hold out about `target_size` rows at random, in whole units. `unit` numbers each row's unit from 0."""
    sizes = np.bincount(unit)
    if len(sizes) < 2:
        raise UserError("The rows left for training share one photo or group, so none can be held out; add others.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[sizes[order] <= max(3 * target_size, int(sizes.min()))][: len(sizes) - 1]  # huge groups stay
    held_out = np.isin(unit, order[: np.searchsorted(np.cumsum(sizes[order]), target_size) + 1])
    return list(compress(examples, ~held_out)), list(compress(examples, held_out))


def linked_units(examples: Sequence[Example], photo: np.ndarray) -> np.ndarray:
    """Return a unit number for each row, shared by rows that are connected through photos or groups.

    `photo` numbers each row's photo from 0.
    """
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
