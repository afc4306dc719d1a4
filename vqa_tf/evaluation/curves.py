"""Reading the training histories of model folders, and laying them out as charts."""

import csv
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import read_text
from vqa_tf.core.manifest import HISTORY, load_manifest, read_manifest

_TITLES = {"loss": "Training loss", "val_accuracy": "Validation accuracy, %"}
_MAX_LINES = 4  # of one fusion
_MAX_POINTS = 200

History = dict[str, np.ndarray]
Ticks = list[tuple[str, float]]  # each tick's label and position


@dataclass(frozen=True)
class Line:
    """One model's curve in a chart."""

    label: str
    member: int
    """The model's index among the members of a fusion."""
    points: list[tuple[float, float]]
    first: float
    last: float
    epochs: int


@dataclass(frozen=True)
class Chart:
    """A chart of one metric by epoch. Positions run from 0 to 1, rightwards and upwards."""

    title: str
    lines: list[Line]
    x_ticks: Ticks
    y_ticks: Ticks


def training_charts(folders: Mapping[str, Path]) -> list[Chart]:
    """Return loss and accuracy charts for the labelled folders. Exports and the ready model have no history."""
    by_line = {
        (label, member): history
        for label, folder in folders.items()
        for member, history in enumerate(list(histories(folder))[:_MAX_LINES])
    }
    by_metric = {metric: {line: each for line, each in by_line.items() if metric in each} for metric in _TITLES}
    return [_chart(metric, lines) for metric, lines in by_metric.items() if lines]


def histories(folder: Path) -> Iterator[History]:
    """Yield a model's history, or that of each member of a fusion. A damaged one is logged and skipped."""
    manifest = read_manifest(folder)
    if manifest["kind"] == "fusion":
        for index in range(load_manifest(folder, check_files=False)["members"]):
            yield from histories(folder / f"member_{index}")
    elif manifest["kind"] in ("model", "taught") and (folder / HISTORY).is_file():
        try:
            yield _read_history(folder / HISTORY)
        except UserError, LookupError, TypeError, ValueError, csv.Error:
            log(f"{folder / HISTORY} is damaged, so its curves are left out")


def _read_history(path: Path) -> History:
    rows = list(csv.DictReader(read_text(path).splitlines()))
    names = ["epoch", "loss", *rows[0].keys() & _TITLES]  # small data has no validation rows
    history = {name: np.array([float(row[name]) for row in rows]) for name in names}
    if not np.isfinite(list(history.values())).all():
        raise ValueError(path)
    return history


def _chart(metric: str, histories: Mapping[tuple[str, int], History]) -> Chart:
    x_ticks = _tick_values(np.concatenate([history["epoch"] for history in histories.values()]), min_step=1)
    y_ticks = _tick_values(np.concatenate([history[metric] for history in histories.values()]), min_step=0.001)
    lines = []
    for (label, member), history in histories.items():
        epochs, values = history["epoch"], history[metric]
        shown = np.linspace(0, len(values) - 1, min(len(values), _MAX_POINTS)).round().astype(int)
        points = list(zip(_positions(epochs[shown], x_ticks), _positions(values[shown], y_ticks), strict=True))
        lines.append(Line(label, member, points, values[0], values[-1], len(values)))
    return Chart(_TITLES[metric], lines, _labelled(x_ticks), _labelled(y_ticks))


def _tick_values(values: np.ndarray, min_step: float) -> np.ndarray:
    """Return two to seven evenly spaced round numbers that enclose the values."""
    rough = max(np.ptp(values) / 5, min_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(values.min() / step)
    return step * np.arange(first, max(math.ceil(values.max() / step), first + 1) + 1)


def _positions(values: np.ndarray, ticks: np.ndarray) -> list[float]:
    return ((values - ticks[0]) / np.ptp(ticks)).tolist()


def _labelled(ticks: np.ndarray) -> Ticks:
    return [(f"{tick:g}", position) for tick, position in zip(ticks, _positions(ticks, ticks), strict=True)]
