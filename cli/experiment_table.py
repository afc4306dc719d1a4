"""An experiment's results as Markdown and CSV, with the spread over seeds."""

import csv
import io
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vqa_tf.core.console import markdown_table
from vqa_tf.evaluation.curves import histories
from vqa_tf.settings.training import ExperimentRow

Scores = dict[str, float]
Results = list[tuple[ExperimentRow, list[Scores]]]  # for each row, each seed's scores

_TYPES = ("other", "number", "yes/no", "novel")
_PHOTOS = {"photos seen in training": "seen photos", "other photos": "new photos"}
# A spreadsheet runs a cell that starts like a formula, and in some countries starts a cell at each semicolon.
_FORMULA_START = re.compile(r"(?:^|(?<=[;,\t\r\n]))(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_DESCRIPTION = ("row", "arch", "features", "aux", "vocab")


def scores_of(summary: dict[str, Any], prefix: str = "") -> Scores:
    """The thesis's columns, and the same for each kind of photo (its Table A.1)."""
    scores = {name: summary.get(name) for name in ("overall", *_TYPES)}
    for part, short in _PHOTOS.items():
        within = summary["parts"].get(part, {})
        scores |= {short: within.get("score")} | {f"{short}: {name}": within.get(name) for name in _TYPES}
    return {prefix + name: score for name, score in scores.items() if score is not None}


def scores_at(model: Path, epochs: Sequence[int]) -> Scores:
    """Validation scores on the way, for the epochs that training reached. A fusion has none of its own."""
    found = list(histories(model)) if epochs else []
    history = found[0]["val_accuracy"] if len(found) == 1 else ()
    return {f"epoch {epoch} (val)": float(history[epoch - 1]) for epoch in epochs if epoch <= len(history)}


def _describe(row: ExperimentRow) -> list[str]:
    features = ", ".join(row.features) + (f" attributes ({row.attributes})" if row.attributes else "")
    return [row.name, row.arch, features.strip() or "default", row.aux, row.vocab]


def _spreads(results: Results) -> tuple[list[str], list[dict[str, tuple[float, float | None]]]]:
    """All columns, and each row's mean and standard deviation in those that it has."""
    columns = list(dict.fromkeys(name for _, seeds in results for scores in seeds for name in scores))
    rows = []
    for _, seeds in results:
        values = {name: [scores[name] for scores in seeds if name in scores] for name in columns}
        rows.append(
            {
                name: (statistics.mean(own), statistics.stdev(own) if len(own) > 1 else None)
                for name, own in values.items()
                if own
            }
        )
    return columns, rows


def as_markdown(results: Results) -> str:
    columns, spreads = _spreads(results)
    columns = [name for name in columns if ": " not in name]

    def cell(spread: tuple[float, float | None] | None) -> str:
        return "" if spread is None else f"{spread[0]:.2f}" + ("" if spread[1] is None else f" ± {spread[1]:.2f}")

    rows = [
        [*_describe(row), *(cell(own.get(name)) for name in columns)]
        for (row, _), own in zip(results, spreads, strict=True)
    ]
    return markdown_table([*_DESCRIPTION, *columns], rows)


def as_csv(results: Results) -> str:
    columns, spreads = _spreads(results)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_DESCRIPTION, "seeds", *(f"{name}{suffix}" for name in columns for suffix in ("", " sd"))])
    for (row, seeds), own in zip(results, spreads, strict=True):
        description = [_FORMULA_START.sub("'", cell) for cell in _describe(row)]
        numbers = ["" if value is None else f"{value:.2f}" for name in columns for value in own.get(name, (None, None))]
        writer.writerow([*description, len(seeds), *numbers])
    return text.getvalue()
