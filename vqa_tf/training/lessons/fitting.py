"""Fitting a memory to its rows: the things, the discriminants, and how near a photo or question must be to count."""

import numpy as np

from vqa_tf.core.arrays import chunked
from vqa_tf.core.weights import Arrays
from vqa_tf.models.taught.memory import NAMING, Memory, directions, squared_distances
from vqa_tf.training.lessons.discriminant import Discriminant, class_sums, fit_discriminant

# Thresholds are cosines between photo vectors.
# With many things, a photo like theirs is more probably of one of them, so the threshold falls.
_THING_COUNTS, _THING_THRESHOLDS = (16, 80), (0.70, 0.62)
_ONE_PHOTO_SLACK = 0.03
_MIN_SPREAD, _DEVIATIONS = 0.15, 2.5  # how far a thing's photos may fall below their usual cosine
_FIELD_THRESHOLD = 0.62
_SIMILAR_PHOTO, _SAME_PHOTO = 0.82, 0.995
_REACHES = (0.35, 0.8)  # of a specialist, as squared distances between `directions`
_OUTLIERS = 3  # percent of a lesson's own rows that its gates may miss
_SAMPLE = 1000


def fitted(memory: Memory) -> tuple[Memory, Discriminant | None]:
    """Return the memory with every fitted array made afresh, and the discriminant of its things."""
    arrays, discriminant = _things(memory) if memory.things else ({}, None)
    arrays |= _repeated_questions(memory) | _specialists(memory) | {"pinned_thresholds": _pinned_thresholds(memory)}
    arrays = {name: array.astype(np.float32 if array.dtype.kind == "f" else np.int32) for name, array in arrays.items()}
    return Memory(memory.labels, memory.things, memory.arrays | arrays), discriminant


def thing_rows(memory: Memory) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that name a thing, and each one's position in `memory.things`."""
    rows, place = np.flatnonzero(memory["row_question"] == NAMING), {name: n for n, name in enumerate(memory.things)}
    return rows, np.array([place[memory.labels[label]] for label in memory["row_label"][rows]])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)


def _things(memory: Memory) -> tuple[Arrays, Discriminant]:
    rows, things = thing_rows(memory)
    vectors = memory["photos"][memory["row_photo"][rows]]
    sums, counts, discriminant = class_sums(vectors, things), np.bincount(things), fit_discriminant(vectors, things)
    usual = np.interp(np.log(len(counts)), np.log(_THING_COUNTS), _THING_THRESHOLDS) - _ONE_PHOTO_SLACK * (counts == 1)
    # A broad class, such as "kitchen", lies further from its mean than one product does.
    own = (vectors * _unit(sums[things] - vectors)).sum(axis=1)
    mean = np.bincount(things, own) / counts
    deviation = np.sqrt(np.bincount(things, np.square(own - mean[things])) / counts)
    broad = np.where(counts > 3, mean - np.maximum(_MIN_SPREAD, _DEVIATIONS * deviation), 1)
    arrays = {"means": _unit(sums), "thresholds": np.minimum(usual, np.maximum(broad, _lowest_threshold(counts)))}
    arrays |= {"weights": discriminant.weights, "biases": discriminant.biases}
    return {f"thing_{name}": array for name, array in arrays.items()}, discriminant


def _lowest_threshold(photos: np.ndarray | int) -> np.ndarray:
    """Return the lowest threshold that this many photos can justify."""
    return _FIELD_THRESHOLD - 0.1 * np.log(np.maximum(photos, 4) / 4)


def _field_threshold(vectors: np.ndarray) -> float:
    """Return the cosine to the nearest of some distinct photos that another photo of their field would reach."""
    sample = np.unique(np.linspace(0, len(vectors) - 1, _SAMPLE).astype(int))
    likeness = vectors[sample] @ vectors.T
    likeness[np.arange(len(sample)), sample] = -1
    usual = np.percentile(likeness.max(axis=1), _OUTLIERS) - 0.03
    return float(np.clip(usual, _lowest_threshold(len(vectors)), _FIELD_THRESHOLD))


def _repeated_questions(memory: Memory) -> Arrays:
    parts: list[Arrays] = []
    photos = memory["photos"]
    for question in np.flatnonzero(memory["is_repeated"]):
        rows = memory["row_question"] == question
        labels, classes, counts = np.unique(memory["row_label"][rows], return_inverse=True, return_counts=True)
        vectors = photos[memory["row_photo"][rows]]
        discriminant = fit_discriminant(vectors, classes, np.log(counts).astype(np.float32))
        parts.append(
            {
                "class_questions": np.full(len(labels), question),
                "class_labels": labels,
                "class_weights": discriminant.weights,
                "class_biases": discriminant.biases,
                "repeated_thresholds": np.array([_field_threshold(vectors)]),
                # Answers that no row has are about as likely as those that one row has, and only the network has them.
                "repeated_shares": np.array([1 - (0.5 + (counts == 1).sum()) / (1 + counts.sum())]),
            }
        )
    return {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}


def _specialists(memory: Memory) -> Arrays:
    thresholds, reaches = [], []
    for number in range(memory["row_specialist"].max(initial=-1) + 1):
        photo, question = (memory[f"row_{part}"][memory["row_specialist"] == number] for part in ("photo", "question"))
        questions, sample = directions(memory["questions"][question]), slice(None, None, 1 + len(photo) // _SAMPLE)
        distances = np.where(photo[sample, None] == photo, np.inf, squared_distances(questions[sample], questions))
        thresholds.append(_field_threshold(memory["photos"][np.unique(photo)]))
        reaches.append(np.percentile(distances.min(axis=1).clip(*_REACHES), 100 - _OUTLIERS))
    return {"specialist_threshold": np.array(thresholds), "specialist_reach": np.array(reaches)}


def _pinned_thresholds(memory: Memory) -> np.ndarray:
    """Return each pinned row's threshold, halfway to the nearest photo that has another answer to its question."""
    photos, photo, question, label = (memory[name] for name in ("photos", "row_photo", "row_question", "row_label"))
    nearest, is_pinned = np.full(len(photo), -1.0), memory["row_is_pinned"]
    for number in np.flatnonzero(np.bincount(question) > 1):
        rows = np.flatnonzero(question == number)
        for some in chunked(rows[is_pinned[rows]], _SAMPLE):
            likeness = photos[photo[some]] @ photos[photo[rows]].T
            nearest[some] = np.where(label[some, None] == label[rows], -1, likeness).max(axis=1)
    return (1 - (1 - nearest[is_pinned]) / 4).clip(_SIMILAR_PHOTO, _SAME_PHOTO)  # 1 - cosine is a squared distance
