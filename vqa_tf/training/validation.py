"""Scoring a model on validation rows, and calibrating its scores on them."""

from collections.abc import Sequence

import numpy as np

from vqa_tf.evaluation.rules import score_answers
from vqa_tf.examples.example import Example
from vqa_tf.models.model import Model
from vqa_tf.tensorflow_setup import tf

_TEMPERATURES = np.geomspace(0.25, 32, 85)


class Validation:
    def __init__(self, model: Model, examples: Sequence[Example]) -> None:
        self._model, self._examples, self._encoded = model, examples, model.encoded(examples)

    def _scores(self, rows: np.ndarray, logits: np.ndarray) -> np.ndarray:
        answers = [self._model.knowledge.answers[best] for best in logits.argmax(axis=1)]
        return score_answers([self._examples[row] for row in rows], answers)

    def accuracy(self) -> float:
        batches = self._encoded.in_photo_order()
        total = sum(self._scores(rows, self._model.logits(self._encoded.batch(rows))).sum() for rows in batches)
        return 100 * float(total) / len(self._examples)

    def calibrate(self) -> None:
        """Sets the model's temperature. How a route's own differs from that goes into its last layer's weights."""
        network = self._model.network
        self._model.temperature = shared = self._best_temperature(np.ones(len(self._encoded), bool), 1.0)
        for name, takes in (network.routes(self._encoded.tokens) if network.routes else {}).items():
            layer, own = network.whole.get_layer(name), self._best_temperature(np.asarray(takes), shared)
            layer.set_weights([weight * (shared / own) for weight in layer.get_weights()])

    def _best_temperature(self, counted: np.ndarray, likely: float) -> float:
        """The one at which the top answer's score best foretells its marks, on the `counted` rows."""
        loss = np.log(_TEMPERATURES / likely) ** 2 * 2  # a weak pull, which matters only for a few dozen rows
        for rows in filter(len, (rows[counted[rows]] for rows in self._encoded.in_photo_order())):
            logits = self._model.logits(self._encoded.batch(rows))
            marks, below_best = (self._scores(rows, logits), tf.constant(logits - logits.max(axis=1, keepdims=True)))
            for index, temperature in enumerate(_TEMPERATURES):
                top = (1 / tf.reduce_sum(tf.exp(below_best / temperature), axis=1)).numpy().clip(1e-4, 1 - 1e-4)
                loss[index] -= marks @ np.log(top) + (1 - marks) @ np.log1p(-top)
        return round(float(_TEMPERATURES[loss.argmin()]), 4)
