"""All that a stopped run needs to go on exactly, in one file."""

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
from vqa_tf.training.runs import CHECKPOINT, Run

Metrics = dict[str, float]


class History:
    """Follows a growing list of epochs. Those already in it were written before the run was stopped."""

    def __init__(self, epochs: list[Metrics]) -> None:
        self._epochs, self._written = epochs, len(epochs)

    def write(self, folder: Path) -> None:
        if new := self._epochs[self._written :]:
            rows = (",".join(f"{value:.7g}" for value in row.values()) for row in self._epochs)
            write_text(folder / HISTORY, "\n".join([",".join(new[0]), *rows]) + "\n", overwrite=True)
            _add_to_curves(folder / "tensorboard", new)
            self._written = len(self._epochs)


def _add_to_curves(folder: Path, epochs: list[Metrics]) -> None:
    try:
        writer = tf.summary.create_file_writer(str(folder))
        with writer.as_default():
            for figures in epochs:
                for name in figures.keys() - {"epoch", "step"}:
                    tf.summary.scalar(name, figures[name], step=int(figures["step"]))
        writer.close()
    except tf.errors.OpError as error:
        raise OSError("TensorBoard's curves could not be saved") from error


_STATE = "state/"


@dataclass
class TrainingState:
    step: int = 0
    loss_sum: float = 0.0  # in the epoch so far
    history: list[Metrics] = field(default_factory=list)
    best_epoch: int = 0


class Checkpoint:
    """Holds `variables` (weights, optimiser moments and dropout seeds), the position and the best epoch's weights."""

    def __init__(self, run: Run, variables: dict[str, Any]) -> None:
        self._run, self._variables = run, variables
        self.saved_at, self.save_seconds = time.monotonic(), 0.0

    def save(self, folder: Path, at: TrainingState, best: Arrays) -> None:
        started = time.monotonic()
        write_arrays(folder / CHECKPOINT, self._arrays(at, best))
        self.saved_at = time.monotonic()
        self.save_seconds = self.saved_at - started

    def restore(self) -> tuple[TrainingState, Arrays]:
        """Every worker takes the chief's state, even for a new run: their own first weights may differ in rounding."""
        workers = self._run.workers
        arrays = self._saved() if workers.is_chief else {}
        if workers.count > 1:
            state = safetensors.numpy.save(arrays or self._arrays(TrainingState(), {})) if workers.is_chief else b""
            arrays = safetensors.numpy.load(workers.from_chief(state))
        if not arrays:
            return TrainingState(), {}
        for name, variable in self._variables.items():
            variable.assign(arrays[_STATE + name])
        at = TrainingState(**json.loads(arrays["position"].tobytes()))
        if at.step:
            log(f"resuming from {self._run.folder if workers.is_chief else 'the chief'} at step {at.step:,}")
        return at, {name.removeprefix("best/"): array for name, array in arrays.items() if name.startswith("best/")}

    def _arrays(self, at: TrainingState, best: Arrays) -> Arrays:
        arrays = {_STATE + name: variable.numpy() for name, variable in self._variables.items()}
        arrays["position"] = np.frombuffer(json.dumps(asdict(at)).encode(), np.uint8)
        return arrays | {f"best/{name}": array for name, array in best.items()}

    def _saved(self) -> Arrays:
        """Empty if there is no checkpoint that can be trusted."""
        path = self._run.folder / CHECKPOINT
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
