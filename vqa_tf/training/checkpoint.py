"""Saving a run's progress: its history of metrics, and the checkpoint from which it resumes exactly."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import HISTORY
from vqa_tf.core.outputs import write_text
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.core.weights import Arrays, read_arrays, write_arrays
from vqa_tf.training.runs import Run

_STATE = "state/"

Metrics = dict[str, float]


class History:
    """Writes a growing list of epochs to CSV and TensorBoard. Those in it at the start are already written."""

    def __init__(self, epochs: list[Metrics]) -> None:
        self._epochs, self._written = epochs, len(epochs)

    def write(self, folder: Path) -> None:
        if new := self._epochs[self._written :]:
            rows = (",".join(f"{value:.7g}" for value in row.values()) for row in self._epochs)
            write_text(folder / HISTORY, "\n".join([",".join(new[0]), *rows]) + "\n", overwrite=True)
            _write_tensorboard(folder / "tensorboard", new)
            self._written = len(self._epochs)


def _write_tensorboard(folder: Path, epochs: list[Metrics]) -> None:
    try:
        writer = tf.summary.create_file_writer(str(folder))
        with writer.as_default():
            for metrics in epochs:
                for name in metrics.keys() - {"epoch", "step"}:
                    tf.summary.scalar(name, metrics[name], step=int(metrics["step"]))
        writer.close()
    except tf.errors.OpError as error:
        raise OSError("TensorBoard's curves could not be saved") from error


@dataclass
class TrainingState:
    """How far training has come."""

    step: int = 0
    loss_sum: float = 0.0  # in the epoch so far
    history: list[Metrics] = field(default_factory=list)
    best_epoch: int = 0


class Checkpoint:
    """A file with `variables` (weights, optimiser moments, dropout seeds), the state and the best weights."""

    def __init__(self, run: Run, variables: dict[str, Any], name: str) -> None:
        self._run, self._variables, self._name = run, variables, name
        self.saved_at, self.save_seconds = time.monotonic(), 0.0

    def save(self, folder: Path, state: TrainingState, best: Arrays) -> None:
        started = time.monotonic()
        write_arrays(folder / self._name, self._arrays(state, best))
        self.saved_at = time.monotonic()
        self.save_seconds = self.saved_at - started

    def restore(self) -> tuple[TrainingState, Arrays]:
        """Load the variables, and return the training state and the best epoch's weights.

        Every worker takes the chief's values, even in a new run, since their initial weights may differ in rounding.
        """
        workers = self._run.workers
        arrays = self._read() if workers.is_chief else {}
        if workers.count > 1:
            serialized = (
                safetensors.numpy.save(arrays or self._arrays(TrainingState(), {})) if workers.is_chief else b""
            )
            arrays = safetensors.numpy.load(workers.from_chief(serialized))
        if not arrays:
            return TrainingState(), {}
        for name, variable in self._variables.items():
            variable.assign(arrays[_STATE + name])
        state = TrainingState(**json.loads(arrays["position"].tobytes()))
        if state.step:
            log(f"resuming from {self._run.folder if workers.is_chief else 'the chief'} at step {state.step:,}")
        return state, {name.removeprefix("best/"): array for name, array in arrays.items() if name.startswith("best/")}

    def _arrays(self, state: TrainingState, best: Arrays) -> Arrays:
        arrays = {_STATE + name: variable.numpy() for name, variable in self._variables.items()}
        arrays["position"] = np.frombuffer(json.dumps(asdict(state)).encode(), np.uint8)
        return arrays | {f"best/{name}": array for name, array in best.items()}

    def _read(self) -> Arrays:
        """Return the checkpoint's arrays, or nothing if it is missing or damaged."""
        path = self._run.folder / self._name
        if not path.exists():
            return {}
        try:
            arrays = read_arrays(path)
        except UserError:
            log(f"{path} is damaged; starting again")
            return {}
        shapes = {name: array.shape for name, array in arrays.items() if name.startswith(_STATE)}
        if shapes != {_STATE + name: tuple(variable.shape) for name, variable in self._variables.items()}:
            raise UserError(f"{path} is from another version of vqa-tf; finish the run with that, or remove the file.")
        return arrays
