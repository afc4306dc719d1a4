"""From marks to the scores that `evaluate --json` prints."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqa_tf.core.arrays import factorize
from vqa_tf.data.example import ANSWER_TYPES, Example, answer_type, expected_answer, question_type
from vqa_tf.evaluation.rules import default_rule
from vqa_tf.evaluation.scoring import Marked

Rows = dict[str, np.ndarray]

_NO_ROWS = np.zeros(0, int)


@dataclass(frozen=True)
class Groups:
    photos: np.ndarray
    """The number of each row's photo."""
    parts: Rows
    """By answer type, and the Novel column."""
    question_types: Rows

    @classmethod
    def of(cls, examples: Sequence[Example], is_novel: Sequence[bool] | None) -> Groups:
        parts = dict.fromkeys(ANSWER_TYPES, _NO_ROWS) | _rows_by(map(answer_type, examples))
        if is_novel is not None:
            parts["novel"] = np.flatnonzero(is_novel)
        photos = factorize(example.image for example in examples)[1]
        return cls(photos, parts, _rows_by(map(question_type, examples)))


def _rows_by(labels: Iterable[str]) -> Rows:
    """The rows that bear each label, commonest first."""
    rows = defaultdict(list)
    for row, label in enumerate(labels):
        rows[label].append(row)
    return {label: np.array(rows[label]) for label in sorted(rows, key=lambda label: -len(rows[label]))}


def summarize(marked: Marked, groups: Groups, rule: str | None) -> dict[str, Any]:
    examples, marks, photos = marked.examples, marked.marks, groups.photos

    def part(rows: np.ndarray) -> dict[str, Any]:
        chosen = marks[rows]
        bounds = interval(chosen, photos[rows]) if len(chosen) else None
        return {"score": percent(chosen), "interval": bounds, "questions": len(chosen)}

    columns = {name: rows for name, rows in groups.parts.items() if name in (*ANSWER_TYPES, "novel")}
    parts = {name: part(rows) for name, rows in groups.parts.items()}
    summary: dict[str, Any] = {
        "overall": percent(marks),
        **{name: percent(marks[rows]) for name, rows in columns.items()},
        "questions": len(examples),
        "interval": interval(marks, photos),
        "rule": rule or " and ".join(sorted(set(map(default_rule, examples)))),
        "task": " and ".join(sorted({"multiple choice" if row.choices else "open-ended" for row in examples})),
    }
    if marked.coverage is not None:
        summary["coverage"] = marked.coverage
    trained_on = marked.answerer and marked.answerer.trained_on
    if trained_on or marked.left_out:
        summary["left_out"] = marked.left_out
    if marked.confidences is not None and marked.marks_if_sure is not None:
        summary["calibration_error"] = calibration_error(marked.confidences, marked.marks_if_sure)
        summary["by_coverage"] = accuracy_by_coverage(marked.confidences, marked.marks_if_sure)
    if trained_on:
        parts["answers not in training"] = part(~trained_on.has_answers(map(expected_answer, examples)))
        seen = trained_on.has_photos(examples)
        if seen.any() or "novel" in columns:
            for name, among in (("photos seen in training", seen), ("other photos", ~seen)):
                by_column = {column: percent(marks[rows][among[rows]]) for column, rows in columns.items()}
                parts[name] = part(among) | by_column
    summary["parts"] = parts
    summary["question_types"] = {name: part(rows) for name, rows in groups.question_types.items()}
    return summary


def compare(first: np.ndarray, second: np.ndarray, groups: Groups) -> dict[str, Any]:
    """The first's marks minus the second's, in points: overall, and for each group that has rows."""
    gains = first - second

    def difference(rows: np.ndarray | slice) -> dict[str, Any]:
        low, high = difference_interval(gains[rows], groups.photos[rows])
        return {"points": percent(gains[rows]), "interval": (low, high), "more_than_noise": low > 0 or high < 0}

    def by_group(named: Rows) -> dict[str, Any]:
        return {name: difference(rows) for name, rows in named.items() if len(rows)}

    return difference(slice(None)) | {
        "better": int((gains > 0).sum()),
        "worse": int((gains < 0).sum()),
        "parts": by_group(groups.parts),
        "question_types": by_group(groups.question_types),
    }


_Z_95 = 1.96
_BINS = 15
_COVERAGES = (25, 50, 75, 100)


def percent(values: np.ndarray) -> float | None:
    return round(100 * float(np.mean(values)), 2) if len(values) else None


def standard_error(values: np.ndarray, photos: np.ndarray) -> float:
    """Of the mean. Questions about one photo are not independent, so the photo is the unit."""
    totals = np.bincount(photos, values - values.mean())
    return float(np.sqrt(np.square(totals).sum()) / len(values))


def interval(scores: np.ndarray, photos: np.ndarray) -> tuple[float, float]:
    """Wilson's 95% interval in percent, for as many independent trials as the scores are worth."""
    mean, error = scores.mean(), standard_error(scores, photos)
    trials = mean * (1 - mean) / error**2 if error > 1e-9 else len(np.unique(photos))
    pull = _Z_95**2 / trials
    centre = (mean + pull / 2) / (1 + pull)
    half = _Z_95 * np.sqrt((mean * (1 - mean) + pull / 4) / trials) / (1 + pull)
    return round(100 * max(float(centre - half), 0.0), 2), round(100 * float(centre + half), 2)


def difference_interval(gains: np.ndarray, photos: np.ndarray) -> tuple[float, float]:
    """The 95% interval, in points, of the mean of paired differences, with the photo as the unit.

    A few photos that happen to agree show no spread, and would pass for certainty. So each side is granted one
    imagined photo, as lopsided as the most lopsided real one.
    """
    totals, sizes = np.bincount(photos, gains), np.bincount(photos)
    lopsided = max(np.abs(totals).max(), 1)
    totals, sizes = np.append(totals, [lopsided, -lopsided]), np.append(sizes, [lopsided, lopsided])
    centre = totals.sum() / sizes.sum()
    half = _Z_95 * np.linalg.norm(totals - centre * sizes) / sizes.sum()
    return round(100 * max(float(centre - half), -1.0), 2), round(100 * min(float(centre + half), 1.0), 2)


def calibration_error(confidences: np.ndarray, scores: np.ndarray) -> float:
    """Expected calibration error in percent: the mean gap between confidence and accuracy, in equal bins."""
    bins = np.minimum((confidences * _BINS).astype(int), _BINS - 1)
    return round(100 * float(np.abs(np.bincount(bins, confidences - scores)).sum()) / len(scores), 2)


def accuracy_by_coverage(confidences: np.ndarray, scores: np.ndarray) -> list[dict[str, float | None]]:
    """The accuracy when only the surest questions are answered, and the `--min-score` that does so."""
    order = np.argsort(-confidences, kind="stable")
    surest = {coverage: order[: -(-len(order) * coverage // 100)] for coverage in _COVERAGES}
    return [
        {"coverage": coverage, "accuracy": percent(scores[rows]), "min_score": round(float(confidences[rows[-1]]), 3)}
        for coverage, rows in surest.items()
    ]
