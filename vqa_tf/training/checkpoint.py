"""All that a stopped run needs to go on exactly, in one file."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from vqa_tf.errors import UserError
from vqa_tf.models.weights import Arrays, read_arrays, write_arrays
from vqa_tf.progress import say
from vqa_tf.training.history import Figures
from vqa_tf.training.runs import CHECKPOINT, Run

_STATE = "state/"


@dataclass
class Position:
    step: int = 0
    loss_sum: float = 0.0  # in the epoch so far
    history: list[Figures] = field(default_factory=list)
    best_epoch: int = 0


class Checkpoint:
    """Holds `variables` (weights, optimiser moments and dropout seeds), the position and the best epoch's weights."""

    def __init__(self, run: Run, variables: dict[str, Any]) -> None:
        self._run, self._variables = run, variables
        self.saved_at, self.save_seconds = time.monotonic(), 0.0

    def save(self, folder: Path, at: Position, best: Arrays) -> None:
        started = time.monotonic()
        write_arrays(folder / CHECKPOINT, self._arrays(at, best))
        self.saved_at = time.monotonic()
        self.save_seconds = self.saved_at - started

    def restore(self) -> tuple[Position, Arrays]:
        """Every worker takes the chief's state, even for a new run: their own first weights may differ in rounding."""
        workers = self._run.workers
        arrays = self._saved() if workers.is_chief else {}
        if workers.count > 1:
            state = safetensors.numpy.save(arrays or self._arrays(Position(), {})) if workers.is_chief else b""
            arrays = safetensors.numpy.load(workers.from_chief(state))
        if not arrays:
            return Position(), {}
        for name, variable in self._variables.items():
            variable.assign(arrays[_STATE + name])
        at = Position(**json.loads(arrays["position"].tobytes()))
        if at.step:
            say(f"resuming from {self._run.folder if workers.is_chief else 'the chief'} at step {at.step:,}")
        return at, {name.removeprefix("best/"): array for name, array in arrays.items() if name.startswith("best/")}

    def _arrays(self, at: Position, best: Arrays) -> Arrays:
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
            say(f"{path} is damaged; starting again")
            return {}
        shapes = {name: array.shape for name, array in arrays.items() if name.startswith(_STATE)}
        if shapes != {_STATE + name: tuple(variable.shape) for name, variable in self._variables.items()}:
            raise UserError(f"{path} is from another version of vqa-tf; finish the run with that, or remove the file.")
        return arrays
