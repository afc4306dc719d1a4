"""The training loop, which keeps the best epoch and resumes exactly where it was stopped."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from vqa_tf.core.console import log, progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.graphs import without_autotune
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.core.weights import set_weights, weights_of
from vqa_tf.features.store import StoredRows
from vqa_tf.settings.training import FitSettings
from vqa_tf.training.batches import WHOLE, Batches, Shard
from vqa_tf.training.checkpoint import Checkpoint, History, Metrics, TrainingState
from vqa_tf.training.cluster import Workers, defer_interrupt
from vqa_tf.training.cluster.replicas import Replicas
from vqa_tf.training.optimizer import Optimizer, learning_rate
from vqa_tf.training.runs import CHECKPOINT, FINAL_CHECKPOINT, Run

_MIN_STEPS = 600
_MAX_UNSAVED_SECONDS = 120
_WORK_PER_SAVE = 30  # after an epoch, save only if that costs little beside the work since the last save
_MAX_SAMPLED_VALUES = 1 << 24


@dataclass(frozen=True)
class Task:
    """What `fit` trains: a model with its loss, batches and validation."""

    model: keras.Model
    loss: Callable[[dict[str, tf.Tensor], Shard], tf.Tensor]
    """Returns a shard's part of the batch's loss."""
    shard_batches: Batches
    steps_per_epoch: int
    default_epochs: int
    """Used where the settings give neither epochs nor steps."""
    validate: Callable[[], Metrics]
    """Returns the validation metrics. The first one selects the best epoch; with none, the last epoch is kept."""
    lower_is_better: bool = False
    tolerance: float = 0
    """The first metric's noise. The latest epoch that is this close to the best one is kept."""

    def batches(self, first_step: int, shards: Sequence[Shard] = (WHOLE,)) -> tf.data.Dataset:
        return self.shard_batches(first_step, shards)

    def steps(self, settings: FitSettings) -> int:
        """Return the total number of training steps."""
        if settings.steps and not settings.epochs:
            return settings.steps
        return (settings.epochs or self.default_epochs) * self.steps_per_epoch


def epochs_for(steps_per_epoch: int, default: int) -> int:
    """Return `default`, or more for small data, which would otherwise get too few steps to learn anything."""
    return max(default, -(-_MIN_STEPS // steps_per_epoch))


def training_step(task: Task, optimizer: Optimizer, replicas: Replicas | None = None) -> Callable[..., tf.Tensor]:
    """Return a function of (batch iterator, learning rate, step number) that takes a step and gives the loss."""
    replicas = replicas or Replicas(Workers())

    @tf.function(autograph=False)
    def step(batches: tf.data.Iterator, rate: tf.Tensor, number: tf.Tensor) -> tf.Tensor:
        parts = next(batches)

        def loss_and_gradients(replica: int) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                loss = task.loss(parts[replica], replicas.shards[replica])
            return [loss, *tape.gradient(loss, optimizer.weights)]

        loss, *gradients = replicas.summed(loss_and_gradients)
        optimizer.apply(gradients, rate, number)
        return loss

    return lambda batches, rate, number: step(batches, tf.constant(rate, tf.float32), tf.constant(number, tf.float32))


def fit(task: Task, settings: FitSettings, run: Run, stage: Literal["only", "trial", "final"] = "only") -> Metrics:
    """Train, leave the best epoch's weights in the model, and return that epoch's metrics.

    A run may have two stages. The trial's checkpoint outlasts it, so that it is not repeated if the final stage is
    stopped. The history is the trial's.
    """
    workers, replicas = run.workers, Replicas(run.workers)
    optimizer = Optimizer(settings, task.model.trainable_weights)
    checkpoint = Checkpoint(
        run, _checkpoint_variables(task.model, optimizer), FINAL_CHECKPOINT if stage == "final" else CHECKPOINT
    )
    state, best = checkpoint.restore()
    _vary_dropout(task.model, workers.index)
    steps, history = task.steps(settings), History(state.history)
    log(f"training {task.model.count_params():,} weights for {steps:,} steps on {replicas}")
    train_on = training_step(task, optimizer, replicas)
    batches = iter(without_autotune(task.batches(state.step, replicas.shards)))

    def write_history(folder: Path) -> None:
        if stage != "final":
            history.write(folder)

    def save(folder: Path) -> None:
        write_history(folder)
        checkpoint.save(folder, state, best)

    bar = progress_bar("training", initial=state.step, total=steps, unit="step")
    with bar, workers.wrap_connection_errors(), defer_interrupt() as stop:
        while state.step < steps:
            rate = learning_rate(settings, state.step, steps)
            state.step += 1
            state.loss_sum += float(train_on(batches, rate, state.step))
            if not math.isfinite(state.loss_sum):
                raise UserError(
                    f"Training diverged at step {state.step}; remove {run.folder}, and lower --learning-rate."
                )
            bar.update()
            epoch_ended = state.step % task.steps_per_epoch == 0 or state.step == steps
            if epoch_ended and _end_epoch(task, state, rate, bar):
                best = weights_of(task.model)
            if workers.any(stop.is_set()):
                run.write(save)
                raise KeyboardInterrupt
            if state.step < steps and _checkpoint_is_due(checkpoint, epoch_ended):
                run.write(save)
    run.write(save if stage == "trial" else write_history)
    set_weights(task.model, best)
    return state.history[state.best_epoch - 1]


def _checkpoint_variables(model: keras.Model, optimizer: Optimizer) -> dict[str, Any]:
    """Return the variables to save, by name, since the order of a model's weights depends on its graph."""
    variables = {weight.path: weight for weight in model.weights}
    for weight, moments in zip(model.trainable_weights, optimizer.moments, strict=True):
        variables |= {f"{weight.path}/moment_{order}": moment for order, moment in enumerate(moments, start=1)}
    return variables | {f"seed_{index}": seed for index, seed in enumerate(_dropout_seeds(model))}


def _dropout_seeds(model: keras.Model) -> list[keras.Variable]:
    return [variable for variable in model.variables if variable.name == "seed_generator_state"]


def _checkpoint_is_due(checkpoint: Checkpoint, epoch_ended: bool) -> bool:
    wait = _WORK_PER_SAVE * checkpoint.save_seconds if epoch_ended else math.inf
    return time.monotonic() - checkpoint.saved_at >= min(wait, _MAX_UNSAVED_SECONDS)


def _vary_dropout(model: keras.Model, worker: int) -> None:
    """Give each worker different dropout masks. Its devices already differ, as they draw from its seeds in turn."""
    for variable in _dropout_seeds(model):
        seed, draws = variable.numpy()
        variable.assign([seed + worker, draws])


def _end_epoch(task: Task, state: TrainingState, rate: float, bar: Any) -> bool:
    """Validate and record the metrics. Return True if this epoch is the best so far; a tie goes to the later."""
    metrics = task.validate()
    loss = state.loss_sum / ((state.step - 1) % task.steps_per_epoch + 1)
    state.history.append(
        {"epoch": len(state.history) + 1, "step": state.step, "learning_rate": rate, "loss": loss} | metrics
    )
    state.loss_sum = 0.0
    bar.set_postfix({"epoch": len(state.history), "loss": loss} | metrics, refresh=False)
    sign, criterion = -1 if task.lower_is_better else 1, next(iter(metrics), "epoch")
    scores = [sign * epoch[criterion] for epoch in state.history]
    if is_best := scores[-1] >= max(scores) - task.tolerance:
        state.best_epoch = len(state.history)
    return is_best


def set_initial_weights(network: keras.Model, settings: FitSettings, features: Mapping[str, StoredRows]) -> None:
    """Apply `--uniform-init`, and adapt each layer that `reads` a photo input to a sample of its features."""
    rng = np.random.default_rng(settings.seed)
    if settings.uniform_init:
        for weight in network.trainable_weights:
            weight.assign(rng.uniform(-settings.uniform_init, settings.uniform_init, weight.shape))
    for layer in network.layers:
        if stored := features.get(getattr(layer, "reads", "")):
            sample = rng.permutation(len(stored))[: max(1, _MAX_SAMPLED_VALUES // stored.data[0].size)]
            layer.adapt(stored[np.sort(sample)])
