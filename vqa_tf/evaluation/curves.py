"""Training curves: from model folders' histories to the coordinates of charts."""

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
Ticks = list[tuple[str, float]]  # each one's label and place


@dataclass(frozen=True)
class Line:
    label: str
    member: int
    """Its place among the members of a fusion, from 0."""
    points: list[tuple[float, float]]
    first: float
    last: float
    epochs: int


@dataclass(frozen=True)
class Chart:
    """Places run from 0 to 1, rightwards and upwards."""

    title: str
    lines: list[Line]
    x_ticks: Ticks
    y_ticks: Ticks


def training_charts(folders: Mapping[str, Path]) -> list[Chart]:
    """Of the folders that have a history, by label. Exports and the ready model have none."""
    by_line = {
        (label, member): history
        for label, folder in folders.items()
        for member, history in enumerate(list(histories(folder))[:_MAX_LINES])
    }
    return [_chart(figure, by_line) for figure in _TITLES] if by_line else []


def histories(folder: Path) -> Iterator[History]:
    manifest = read_manifest(folder)
    if manifest["kind"] == "fusion":
        for index in range(load_manifest(folder, check_files=False)["members"]):
            yield from histories(folder / f"member_{index}")
    elif manifest["kind"] == "model" and (folder / HISTORY).is_file():
        try:
            yield _read(folder / HISTORY)
        except UserError, LookupError, TypeError, ValueError, csv.Error:
            log(f"{folder / HISTORY} is damaged, so its curves are left out")


def _read(path: Path) -> History:
    rows = list(csv.DictReader(read_text(path).splitlines()))
    history = {name: np.array([float(row[name]) for row in rows]) for name in ("epoch", *_TITLES)}
    if not rows or not np.isfinite(list(history.values())).all():
        raise ValueError(path)
    return history


def _chart(figure: str, histories: Mapping[tuple[str, int], History]) -> Chart:
    x_ticks = _round_numbers(np.concatenate([history["epoch"] for history in histories.values()]), least_step=1)
    y_ticks = _round_numbers(np.concatenate([history[figure] for history in histories.values()]), least_step=0.001)
    lines = []
    for (label, member), history in histories.items():
        epochs, values = history["epoch"], history[figure]
        shown = np.linspace(0, len(values) - 1, min(len(values), _MAX_POINTS)).round().astype(int)
        points = list(zip(_places(epochs[shown], x_ticks), _places(values[shown], y_ticks), strict=True))
        lines.append(Line(label, member, points, values[0], values[-1], len(values)))
    return Chart(_TITLES[figure], lines, _labelled(x_ticks), _labelled(y_ticks))


def _round_numbers(values: np.ndarray, least_step: float) -> np.ndarray:
    """Two to seven of them, evenly spaced, that enclose the values."""
    rough = max(np.ptp(values) / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(values.min() / step)
    return step * np.arange(first, max(math.ceil(values.max() / step), first + 1) + 1)


def _places(values: np.ndarray, ticks: np.ndarray) -> list[float]:
    return ((values - ticks[0]) / np.ptp(ticks)).tolist()


def _labelled(ticks: np.ndarray) -> Ticks:
    return [(f"{tick:g}", place) for tick, place in zip(ticks, _places(ticks, ticks), strict=True)]
