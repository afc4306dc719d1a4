"""Settings of the optimiser and its schedule, for every command that trains."""

from dataclasses import dataclass
from pathlib import Path

from vqa_tf.settings.fields import setting
from vqa_tf.settings.preparing import SeedSettings

RUNS = Path("runs")


@dataclass(frozen=True, kw_only=True)
class FitSettings(SeedSettings):
    out: Path | None = setting(None, "Folder to write. By default, one of its own under --runs.")
    runs: Path = setting(RUNS, "Where runs without --out go. Only those in ./runs can be the default model.")
    recipe: str | None = setting(None, "Settings to start from: thesis, report, or a TOML file.")
    epochs: int | None = setting(None, "Passes over the data. By default, more for small data.", least=1)
    steps: int | None = setting(None, "Batches to train on, if --epochs is not given.", least=1)
    batch_size: int | None = setting(None, "Rows in a batch. By default, fewer for small data.", least=1)
    optimizer: str = setting("adamw", "Optimiser.", choices=("adamw", "adam", "rmsprop", "sgd"))
    learning_rate: float = setting(6e-3, "Peak or first learning rate.", least=1e-12)
    schedule: str = setting(
        "one-cycle", "Course of the learning rate.", choices=("one-cycle", "exponential", "staircase", "constant")
    )
    decay_factor: float = setting(0.3, "Exponential and staircase: factor every --decay-steps.", least=1e-12)
    decay_steps: int = setting(50_000, "Exponential and staircase: steps for one factor.", least=1)
    momentum: float = setting(0.9, "Adam's first beta, or SGD's momentum.", below=1)
    weight_decay: float = setting(0.1, "Decoupled for adamw, else added to the gradient.")
    clip_value: float = setting(0.0, "Limit on each gradient value; 0 for none.")
    uniform_init: float = setting(0.0, "Start every weight uniform within this limit; 0 for each layer's own.")
