"""Intervals and calibration."""

import numpy as np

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
