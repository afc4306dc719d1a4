"""Measuring a model on validation rows, and calibrating its scores on them."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from vqa_tf.answering.batches import EncodedQuestions
from vqa_tf.answering.keras_model import KerasModel
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.data.example import Example
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.training.plan import MIN_VALIDATION_ROWS

_TEMPERATURES = np.geomspace(0.25, 32, 85)


def set_temperatures(model: KerasModel, shared: float, by_route: Mapping[str, float]) -> None:
    """Set a model's temperature. A route's temperature is folded into the weights of its last layer."""
    model.temperature = shared
    for name, temperature in by_route.items():
        layer = model.network.full_model.get_layer(name)
        layer.set_weights([weight * (shared / temperature) for weight in layer.get_weights()])


class Validation:
    """Measures and calibrates a model on its validation rows."""

    def __init__(self, model: KerasModel, examples: Sequence[Example]) -> None:
        self._model, self._examples = model, examples

    @functools.cached_property
    def _encoded(self) -> EncodedQuestions:
        return self._model.encoded(self._examples)

    def metrics(self) -> dict[str, float]:
        return {"val_accuracy": self.accuracy()} if self._examples else {}

    def _best_answers(self, logits: np.ndarray) -> np.ndarray:
        """Return each row's column of the answer that a user would get."""
        metadata = self._model.metadata
        return (metadata.synonyms.merged(softmax(logits, axis=1)) if metadata.synonym_groups else logits).argmax(axis=1)

    def _accuracies(self, rows: np.ndarray, best: np.ndarray) -> np.ndarray:
        answers = [self._model.metadata.answers[column] for column in best]
        return score_answers([self._examples[row] for row in rows], answers)

    def accuracy(self) -> float:
        """Return the model's accuracy in percent."""
        batches = self._encoded.in_photo_order()
        logits = ((rows, self._model.logits(self._encoded.batch(rows))) for rows in batches)
        total = sum(self._accuracies(rows, self._best_answers(batch)).sum() for rows, batch in logits)
        return 100 * float(total) / len(self._examples)

    def temperatures(self) -> tuple[float, dict[str, float]]:
        """Return the temperature that fits the rows, and each route's. Too few rows leave the model's own."""
        if len(self._examples) < MIN_VALIDATION_ROWS:
            return self._model.temperature, {}
        routes, shared = self._model.network.routes, self._fit_temperature(np.ones(len(self._examples), bool), 1.0)
        masks = routes(self._encoded.tokens) if routes else {}
        return shared, {name: self._fit_temperature(np.asarray(mask), shared) for name, mask in masks.items()}

    def calibrate(self) -> None:
        set_temperatures(self._model, *self.temperatures())

    def _fit_temperature(self, mask: np.ndarray, prior: float) -> float:
        """Fit the softmax temperature on the rows in `mask`, by the log loss of the top score against accuracy."""
        loss = np.log(_TEMPERATURES / prior) ** 2 * 2  # a weak prior, which matters only for a few dozen rows
        for rows in filter(len, (rows[mask[rows]] for rows in self._encoded.in_photo_order())):
            logits = self._model.logits(self._encoded.batch(rows))
            best, group_of = self._best_answers(logits), self._model.metadata.synonyms.group_of
            accuracies, shifted = self._accuracies(rows, best), logits - logits.max(axis=1, keepdims=True)
            row, column = np.nonzero(group_of == group_of[best, None])  # each best answer, and its synonyms
            all_logits = tf.constant(shifted)
            for index, temperature in enumerate(_TEMPERATURES):
                total = tf.reduce_sum(tf.exp(all_logits / temperature), axis=1).numpy()
                top = (np.bincount(row, np.exp(shifted[row, column] / temperature)) / total).clip(1e-4, 1 - 1e-4)
                loss[index] -= accuracies @ np.log(top) + (1 - accuracies) @ np.log1p(-top)
        return round(float(_TEMPERATURES[loss.argmin()]), 4)
