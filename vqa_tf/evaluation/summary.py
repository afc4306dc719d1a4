"""Summarising per-question accuracies: means by group, confidence intervals, comparisons and calibration."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqa_tf.core.arrays import factorize
from vqa_tf.data.example import ANSWER_TYPES, Example, answer_type, expected_answer, model_labels, question_type
from vqa_tf.evaluation.rules import default_rules
from vqa_tf.evaluation.scoring import Evaluated

Rows = dict[str, np.ndarray]

_NO_ROWS = np.zeros(0, int)
_Z_95 = 1.96
_BINS = 15
_COVERAGES = (25, 50, 75, 100)
_SCORE_NOISE = 1e-6  # `ask` runs LiteRT and `evaluate` runs Keras, so a score of 1.0 here may be 0.9999999 there
_THRESHOLD_DIGITS = (3, 4, 5, 6)
_COVERAGE_SLACK = 0.001


@dataclass(frozen=True)
class Groups:
    """The groups of rows that scores are broken down by."""

    photos: np.ndarray
    """The index of each row's photo."""
    parts: Rows
    """The rows of each answer type, and under "novel" the rows of the Novel column."""
    question_types: Rows

    @classmethod
    def of(cls, examples: Sequence[Example], is_novel: Sequence[bool] | None) -> Groups:
        parts = dict.fromkeys(ANSWER_TYPES, _NO_ROWS) | _rows_by(map(answer_type, examples))
        if is_novel is not None:
            parts["novel"] = np.flatnonzero(is_novel)
        photos = factorize(example.image for example in examples)[1]
        return cls(photos, parts, _rows_by(map(question_type, examples)))


def _rows_by(labels: Iterable[str]) -> Rows:
    """Return the rows that have each label, commonest label first."""
    rows = defaultdict(list)
    for row, label in enumerate(labels):
        rows[label].append(row)
    return {label: np.array(rows[label]) for label in sorted(rows, key=lambda label: -len(rows[label]))}


def summarize(evaluated: Evaluated, groups: Groups, rule: str | None) -> dict[str, Any]:
    """Return the summary that `evaluate --json` prints for one model or results file."""
    examples, accuracies, photos = evaluated.examples, evaluated.accuracies, groups.photos

    def part(rows: np.ndarray) -> dict[str, Any]:
        selected = accuracies[rows]
        bounds = interval(selected, photos[rows]) if len(selected) else None
        return {"score": percent(selected), "interval": bounds, "questions": len(selected)}

    columns = {name: rows for name, rows in groups.parts.items() if name in (*ANSWER_TYPES, "novel")}
    parts = {name: part(rows) for name, rows in groups.parts.items()}
    summary: dict[str, Any] = {
        "overall": percent(accuracies),
        **{name: percent(accuracies[rows]) for name, rows in columns.items()},
        "questions": len(examples),
        "interval": interval(accuracies, photos),
        "rule": rule or " and ".join(sorted(set(default_rules(examples)))),
        "task": " and ".join(sorted({"multiple choice" if row.choices else "open-ended" for row in examples})),
    }
    if evaluated.coverage is not None:
        summary["coverage"] = evaluated.coverage
    if evaluated.min_score:
        summary["min_score"] = evaluated.min_score
    if evaluated.min_score or evaluated.withheld.any():
        summary["withheld"] = int(evaluated.withheld.sum())
        summary["when_answered"] = percent(accuracies[~evaluated.withheld])
    trained_on = evaluated.answerer and evaluated.answerer.trained_on
    if trained_on or evaluated.left_out:
        summary["left_out"] = evaluated.left_out
    if evaluated.confidences is not None and evaluated.unthresholded_accuracies is not None:
        summary["calibration_error"] = calibration_error(evaluated.confidences, evaluated.unthresholded_accuracies)
        summary["by_coverage"] = accuracy_by_coverage(evaluated.confidences, evaluated.unthresholded_accuracies)
    if trained_on:
        parts["answers not in training"] = part(~trained_on.has_answers(map(expected_answer, examples)))
        seen = trained_on.has_photos(examples)
        if seen.any() or "novel" in columns:
            for name, among in (("photos seen in training", seen), ("other photos", ~seen)):
                by_column = {column: percent(accuracies[rows][among[rows]]) for column, rows in columns.items()}
                parts[name] = part(among) | by_column
    if by_model := model_labels(examples):
        summary["model_labelled"] = by_model
        if not (is_model_labelled := np.array([bool(row.model) for row in examples])).all():
            parts |= {"a person's rows": part(~is_model_labelled), "model-labelled rows": part(is_model_labelled)}
    summary["parts"] = parts
    summary["question_types"] = {
        name: part(rows) | {"points_lost": round(100 * float((1 - accuracies[rows]).sum()) / len(examples), 2)}
        for name, rows in groups.question_types.items()
    }
    return summary


def compare(first: np.ndarray, second: np.ndarray, groups: Groups) -> dict[str, Any]:
    """Return the first accuracies minus the second, in points, overall and for each group that has rows."""
    differences = first - second

    def difference(rows: np.ndarray | slice) -> dict[str, Any]:
        low, high = difference_interval(differences[rows], groups.photos[rows])
        return {"points": percent(differences[rows]), "interval": (low, high), "more_than_noise": low > 0 or high < 0}

    def by_group(named: Rows) -> dict[str, Any]:
        return {name: difference(rows) for name, rows in named.items() if len(rows)}

    return difference(slice(None)) | {
        "better": int((differences > 0).sum()),
        "worse": int((differences < 0).sum()),
        "parts": by_group(groups.parts),
        "question_types": by_group(groups.question_types),
    }


def percent(values: np.ndarray) -> float | None:
    """Return the mean as a percentage, or None if there are no values."""
    return round(100 * float(np.mean(values)), 2) if len(values) else None


def standard_error(values: np.ndarray, photos: np.ndarray) -> float:
    """Return the standard error of the mean, clustered by photo, since a photo's questions are not independent."""
    totals = np.bincount(photos, values - values.mean())
    return float(np.sqrt(np.square(totals).sum()) / len(values))


def interval(scores: np.ndarray, photos: np.ndarray) -> tuple[float, float]:
    """Return Wilson's 95% interval in percent, using the effective sample size after clustering by photo."""
    mean, error = scores.mean(), standard_error(scores, photos)
    trials = mean * (1 - mean) / error**2 if error > 1e-9 else len(np.unique(photos))
    shrinkage = _Z_95**2 / trials
    centre = (mean + shrinkage / 2) / (1 + shrinkage)
    half = _Z_95 * np.sqrt((mean * (1 - mean) + shrinkage / 4) / trials) / (1 + shrinkage)
    return round(100 * max(float(centre - half), 0.0), 2), round(100 * float(centre + half), 2)


def difference_interval(differences: np.ndarray, photos: np.ndarray) -> tuple[float, float]:
    """Return the 95% interval, in points, of the mean of paired differences, clustered by photo.

    A few photos that happen to agree have no variance, which would look like certainty. So one pseudo-photo is added
    in favour of each side, with a difference as large as that of any real photo.
    """
    totals, sizes = np.bincount(photos, differences), np.bincount(photos)
    largest = max(np.abs(totals).max(), 1)
    totals, sizes = np.append(totals, [largest, -largest]), np.append(sizes, [largest, largest])
    centre = totals.sum() / sizes.sum()
    half = _Z_95 * np.linalg.norm(totals - centre * sizes) / sizes.sum()
    return round(100 * max(float(centre - half), -1.0), 2), round(100 * min(float(centre + half), 1.0), 2)


def calibration_error(confidences: np.ndarray, scores: np.ndarray) -> float:
    """Return the expected calibration error in percent: the mean gap between confidence and accuracy, in bins."""
    bins = np.minimum((confidences * _BINS).astype(int), _BINS - 1)
    return round(100 * float(np.abs(np.bincount(bins, confidences - scores)).sum()) / len(scores), 2)


def accuracy_by_coverage(confidences: np.ndarray, scores: np.ndarray) -> list[dict[str, float | None]]:
    """Return the `--min-score` that answers the surest 25, 50, 75 and 100%, with the coverage and accuracy it gives.

    No threshold can part equal scores, so a coverage may be above its target.
    """
    rows: list[dict[str, float | None]] = []
    for target in _COVERAGES:
        min_score = _threshold(confidences, math.ceil(len(confidences) * target / 100))
        answered = confidences >= min_score
        coverage = round(100 * float(answered.mean()), 1)
        rows.append({"coverage": coverage, "accuracy": percent(scores[answered]), "min_score": min_score})
    return rows


def _threshold(confidences: np.ndarray, count: int) -> float:
    """Return a short decimal that the `count` highest confidences reach, and hardly any others."""
    lowest = max(float(np.sort(confidences)[-count]) - _SCORE_NOISE, 0)
    candidates = [math.floor(lowest * 10**digits) / 10**digits for digits in _THRESHOLD_DIGITS]
    coverages = [np.mean(confidences >= candidate) for candidate in candidates]
    pairs = zip(candidates, coverages, strict=True)
    return next(candidate for candidate, coverage in pairs if coverage - coverages[-1] < _COVERAGE_SLACK)
