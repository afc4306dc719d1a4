"""The one training loop: it keeps the best epoch, and resumes exactly where it was stopped."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.datasets import untuned
from vqa_tf.errors import UserError
from vqa_tf.models.weights import Arrays, read_arrays, set_weights, weights_of, write_arrays
from vqa_tf.progress import progress, say
from vqa_tf.settings.fitting import FitSettings
from vqa_tf.tensorflow_setup import HAS_GPU, keras, tf
from vqa_tf.training.history import Figures, record
from vqa_tf.training.optimizer import Optimizer, learning_rate
from vqa_tf.training.runs import CHECKPOINT

_FEWEST_STEPS = 600
_LONGEST_UNSAVED_SECONDS = 120
_WORK_PER_SAVE = 30  # after an epoch, save only if that costs little beside the work since the last save


@dataclass(frozen=True)
class Task:
    model: keras.Model
    loss: Callable[[Any], tf.Tensor]
    batches: Callable[[int], tf.data.Dataset]
    """All batches from a given step on. The same step always gives the same batch."""
    steps_per_epoch: int
    usual_epochs: int
    """Used where the settings give neither epochs nor steps."""
    validate: Callable[[], Figures]
    """Its first figure picks the best epoch."""
    lower_is_better: bool = False

    def steps(self, settings: FitSettings) -> int:
        if settings.steps and not settings.epochs:
            return settings.steps
        return (settings.epochs or self.usual_epochs) * self.steps_per_epoch


@dataclass
class _Position:
    step: int = 0
    loss_sum: float = 0.0  # in the epoch so far
    history: list[Figures] = field(default_factory=list)
    best_epoch: int = 0


def epochs_for(steps_per_epoch: int, usual: int) -> int:
    """More for small data, which would otherwise get too few steps to learn anything."""
    return max(usual, -(-_FEWEST_STEPS // steps_per_epoch))


def training_step(task: Task, optimizer: Optimizer) -> Callable[..., tf.Tensor]:
    """From an iterator of batches, the learning rate and the step's number to the loss."""

    @tf.function(autograph=False)
    def step(batches: tf.data.Iterator, rate: tf.Tensor, number: tf.Tensor) -> tf.Tensor:
        batch = next(batches)
        with tf.GradientTape() as tape:
            loss = task.loss(batch)
        optimizer.apply(tape.gradient(loss, optimizer.weights), rate, number)
        return loss

    return lambda batches, rate, number: step(batches, tf.constant(rate, tf.float32), tf.constant(number, tf.float32))


def fit(task: Task, settings: FitSettings, folder: Path) -> Figures:
    """Train, leave the best epoch's weights in the model, and return that epoch's figures."""
    optimizer = Optimizer(settings, task.model.trainable_weights)
    checkpoint = _Checkpoint(folder / CHECKPOINT, [*task.model.variables, *tf.nest.flatten(optimizer.moments)])
    at, best = checkpoint.restore()
    steps = task.steps(settings)
    say(f"training {task.model.count_params():,} weights for {steps:,} steps on the {'GPU' if HAS_GPU else 'CPU'}")
    train_on, batches = training_step(task, optimizer), iter(untuned(task.batches(at.step)))
    recorded = len(at.history)

    with progress("training", initial=at.step, total=steps, unit="step") as bar:
        while at.step < steps:
            rate = learning_rate(settings, at.step, steps)
            at.step += 1
            at.loss_sum += float(train_on(batches, rate, at.step))
            if not math.isfinite(at.loss_sum):
                raise UserError(f"Training diverged at step {at.step}; lower --learning-rate.")
            bar.update()
            epoch_ended = at.step % task.steps_per_epoch == 0 or at.step == steps
            if epoch_ended and _end_epoch(task, at, rate, bar):
                best = weights_of(task.model)
            if at.step < steps and checkpoint.is_due(epoch_ended):
                if len(at.history) > recorded:
                    record(folder, at.history, recorded)
                    recorded = len(at.history)
                checkpoint.save(at, best)
    record(folder, at.history, recorded)
    set_weights(task.model, best)
    return at.history[at.best_epoch - 1]


def _end_epoch(task: Task, at: _Position, rate: float, bar: Any) -> bool:
    """Validate and note the figures. Returns whether this epoch is the best so far; a tie goes to the later."""
    figures = task.validate()
    loss = at.loss_sum / ((at.step - 1) % task.steps_per_epoch + 1)
    at.history.append({"epoch": len(at.history) + 1, "step": at.step, "learning_rate": rate, "loss": loss} | figures)
    at.loss_sum = 0.0
    bar.set_postfix({"epoch": len(at.history), "loss": loss} | figures, refresh=False)
    goal = next(iter(figures))
    gain = figures[goal] - at.history[at.best_epoch - 1][goal]
    if is_best := gain <= 0 if task.lower_is_better else gain >= 0:
        at.best_epoch = len(at.history)
    return is_best


class _Checkpoint:
    """Weights, optimiser moments, dropout seeds and the position, in one file."""

    def __init__(self, path: Path, variables: list[Any]) -> None:
        self._path, self._variables = path, variables
        self._saved_at, self._save_seconds = time.monotonic(), 0.0

    def is_due(self, epoch_ended: bool) -> bool:
        wait = _WORK_PER_SAVE * self._save_seconds if epoch_ended else math.inf
        return time.monotonic() - self._saved_at >= min(wait, _LONGEST_UNSAVED_SECONDS)

    def save(self, at: _Position, best: Arrays) -> None:
        started = time.monotonic()
        arrays = {str(index): variable.numpy() for index, variable in enumerate(self._variables)}
        arrays["position"] = np.frombuffer(json.dumps(asdict(at)).encode(), np.uint8)
        write_arrays(self._path, arrays | {f"best/{name}": array for name, array in best.items()})
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - started

    def restore(self) -> tuple[_Position, Arrays]:
        if not self._path.exists():
            return _Position(), {}
        try:
            arrays = read_arrays(self._path)
        except UserError:
            say(f"{self._path} is damaged; starting again")
            return _Position(), {}
        for index, variable in enumerate(self._variables):
            variable.assign(arrays[str(index)])
        at = _Position(**json.loads(arrays["position"].tobytes()))
        say(f"resuming from {self._path.parent} at step {at.step:,}")
        return at, {name.removeprefix("best/"): array for name, array in arrays.items() if name.startswith("best/")}
