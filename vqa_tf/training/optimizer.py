"""Learning-rate schedules, and optimisers on TensorFlow's fused update ops, which take one pass over each weight.

Only the rows of an embedding that the batch used are updated.
"""

import math
from collections.abc import Sequence

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.settings.training import FitSettings

_ADAM_BETA_2, _ADAM_EPSILON = 0.999, 1e-8
_RMSPROP_RHO = 0.99
_RMSPROP_EPSILON = 1e-16  # inside the root here; the thesis has 1e-8 outside it
_WARM_UP = 0.2


def learning_rate(settings: FitSettings, step: int, steps: int) -> float:
    """Return the scheduled learning rate at `step`, counted from 0, of a run of `steps`."""
    match settings.schedule:
        case "one-cycle":
            done = (step + 0.5) / steps
            factor = min(done / _WARM_UP, (1 + math.cos(math.pi * max(done - _WARM_UP, 0) / (1 - _WARM_UP))) / 2)
        case "exponential":
            factor = settings.decay_factor ** (step / settings.decay_steps)
        case "staircase":
            factor = settings.decay_factor ** (step // settings.decay_steps)
        case _:
            factor = 1
    return settings.learning_rate * factor


class Optimizer:
    """AdamW, Adam, RMSprop or SGD, as the settings say."""

    def __init__(self, settings: FitSettings, weights: Sequence[keras.Variable]) -> None:
        self.settings = settings
        self.weights = [weight.value for weight in weights]
        self.moments = [[tf.Variable(tf.zeros_like(weight)) for _ in range(2)] for weight in self.weights]
        self._scratch = [tf.Variable(0.0, shape=tf.TensorShape(None)) for _ in range(3)]

    def apply(self, gradients: Sequence[tf.Tensor | tf.IndexedSlices], rate: tf.Tensor, step: tf.Tensor) -> None:
        """Update the weights from their gradients. `step` counts from 1."""
        # No weight may change while a gradient that reads it is still being computed.
        with tf.control_dependencies(tf.nest.flatten(list(gradients), expand_composites=True)):
            for weight, moments, gradient in zip(self.weights, self.moments, gradients, strict=True):
                if isinstance(gradient, tf.IndexedSlices):
                    self._update_rows(weight, moments, gradient, rate, step)
                else:
                    self._update(weight, moments, gradient, rate, step)

    def _adjusted(self, gradient: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        """Clip the gradient, and add weight decay to it unless that is decoupled."""
        settings = self.settings
        if settings.clip_value:
            gradient = tf.clip_by_value(gradient, -settings.clip_value, settings.clip_value)
        if settings.weight_decay and settings.optimizer != "adamw":
            gradient += settings.weight_decay * value
        return gradient

    def _update(
        self, weight: tf.Variable, moments: list[tf.Variable], gradient: tf.Tensor, rate: tf.Tensor, step: tf.Tensor
    ) -> None:
        settings, (first, second) = self.settings, (moment.handle for moment in moments)
        common = {"var": weight.handle, "grad": self._adjusted(gradient, weight), "lr": rate}
        if settings.optimizer == "rmsprop":
            tf.raw_ops.ResourceApplyRMSProp(
                **common, ms=second, mom=first, rho=_RMSPROP_RHO, momentum=0.0, epsilon=_RMSPROP_EPSILON
            )
        elif settings.optimizer == "sgd":
            tf.raw_ops.ResourceApplyKerasMomentum(**common, accum=first, momentum=settings.momentum)
        else:
            if settings.optimizer == "adamw" and settings.weight_decay:
                weight.assign(weight * (1 - rate * settings.weight_decay), read_value=False)
            betas = {"beta1": settings.momentum, "beta2": _ADAM_BETA_2}
            powers = {f"{name}_power": beta**step for name, beta in betas.items()}
            tf.raw_ops.ResourceApplyAdam(**common, **betas, **powers, m=first, v=second, epsilon=_ADAM_EPSILON)

    def _update_rows(
        self,
        weight: tf.Variable,
        moments: list[tf.Variable],
        gradient: tf.IndexedSlices,
        rate: tf.Tensor,
        step: tf.Tensor,
    ) -> None:
        """Copy the touched rows to scratch variables, update those as usual, and write them back."""
        rows, position = tf.unique(gradient.indices)
        summed = tf.math.unsorted_segment_sum(gradient.values, position, tf.size(rows))
        variables = [weight, *moments]
        for scratch, variable in zip(self._scratch, variables, strict=True):
            scratch.assign(tf.gather(variable, rows), read_value=False)
        self._update(self._scratch[0], self._scratch[1:], summed, rate, step)
        for scratch, variable in zip(self._scratch, variables, strict=True):
            variable.scatter_update(tf.IndexedSlices(scratch.read_value(), rows))
