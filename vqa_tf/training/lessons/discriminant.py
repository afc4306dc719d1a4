"""Telling classes of photos apart from a few vectors each, with a shrunk linear discriminant."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.special import log_softmax

# The covariance is the identity, plus these shares of the scatter within classes and over all photos.
_WITHIN, _TOTAL = 0.7, 0.15
_FOLDS = 3
_SCALES, _USUAL_SCALE = np.geomspace(0.25, 64, 49), 12


@dataclass(frozen=True)
class Discriminant:
    """Linear scores for classes of photos.

    Attributes:
        weights: (classes, width). A photo's products with them, plus `biases`, are calibrated logits.
        biases: (classes,).
        guesses: Each photo's class by cross-validation, or -1 for a class's first photo if it has no other.
    """

    weights: np.ndarray
    biases: np.ndarray
    guesses: np.ndarray


def class_sums(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    sums = np.zeros((classes.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, classes, vectors)
    return sums


def fit_discriminant(vectors: np.ndarray, classes: np.ndarray, log_priors: np.ndarray | float = 0) -> Discriminant:
    """Fit vectors (photos, width) to their classes, which are numbered from 0 with no gap."""
    order, counts = np.argsort(classes, kind="stable"), np.bincount(classes)
    rank = np.empty(len(classes), int)
    rank[order] = np.arange(len(classes)) - np.searchsorted(classes[order], classes[order])
    # A fold is a run of each class's photos, since neighbours in a folder are often shots of one scene.
    fold = np.where(counts[classes] > 1, rank * _FOLDS // counts[classes], -1)
    guesses, loss = np.full(len(classes), -1), np.log(_SCALES / _USUAL_SCALE) ** 2
    for held_out in filter(np.any, (fold == number for number in range(_FOLDS))):
        weights, biases = _scores(vectors[~held_out], classes[~held_out])
        scores = vectors[held_out] @ weights.T + biases
        guesses[held_out] = scores.argmax(axis=1)
        for index, scale in enumerate(_SCALES):
            logits = log_softmax(np.float32(scale) * scores + log_priors, axis=1)
            loss[index] -= logits[np.arange(len(scores)), classes[held_out]].sum()
    weights, biases = _scores(vectors, classes)
    scale = _SCALES[loss.argmin()]
    return Discriminant(scale * weights, scale * biases + log_priors, guesses)


def _scores(vectors: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return weights and biases that give a class's own photos a score of about 1, and the classes' centre 0."""
    means = class_sums(vectors, classes) / np.bincount(classes)[:, None].astype(np.float32)
    centre, covariance = means.mean(axis=0), np.eye(vectors.shape[1], dtype=np.float32)
    for share, deviations in ((_WITHIN, vectors - means[classes]), (_TOTAL, vectors - centre)):
        scatter = deviations.T @ deviations
        # A few photos span a few directions, which must not take the weight of hundreds.
        covariance += scatter * (share * min(len(scatter), 4 * len(vectors)) / max(np.trace(scatter), 1e-6))
    directions = scipy.linalg.solve(covariance, (means - centre).T, assume_a="pos").T
    lengths = np.sqrt((directions * (means - centre)).sum(axis=1).clip(1e-12))
    weights = directions / lengths[:, None] / max(lengths.mean(), 1e-3)
    return weights, -weights @ centre
