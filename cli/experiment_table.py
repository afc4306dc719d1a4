"""Formatting an experiment's results as Markdown and CSV, with the mean and standard deviation over seeds."""

import csv
import io
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vqa_tf.core.console import markdown_table
from vqa_tf.data.answer_table import escape_formula
from vqa_tf.evaluation.curves import histories
from vqa_tf.settings.training import ExperimentRow

Scores = dict[str, float]
Results = list[tuple[ExperimentRow, list[Scores]]]  # for each row, each seed's scores

_TYPES = ("other", "number", "yes/no", "novel")
_PHOTOS = {"photos seen in training": "seen photos", "other photos": "new photos"}
_DESCRIPTION = ("row", "arch", "features", "aux", "vocab")


def scores_of(summary: dict[str, Any], prefix: str = "") -> Scores:
    """Return the thesis's columns from a summary, overall and for seen and new photos (its Table A.1)."""
    scores = {name: summary.get(name) for name in ("overall", *_TYPES)}
    for part, short in _PHOTOS.items():
        within = summary["parts"].get(part, {})
        scores |= {short: within.get("score")} | {f"{short}: {name}": within.get(name) for name in _TYPES}
    return {prefix + name: score for name, score in scores.items() if score is not None}


def epoch_scores(model: Path, epochs: Sequence[int]) -> Scores:
    """Return the validation accuracy at each of `epochs` that training reached. A fusion has none."""
    found = list(histories(model)) if epochs else []
    history = found[0].get("val_accuracy", ()) if len(found) == 1 else ()
    return {f"epoch {epoch} (val)": float(history[epoch - 1]) for epoch in epochs if epoch <= len(history)}


def _describe(row: ExperimentRow) -> list[str]:
    features = ", ".join(row.features) + (f" attributes ({row.attributes})" if row.attributes else "")
    return [row.name, row.arch, features.strip() or "default", row.aux, row.vocab]


def _spreads(results: Results) -> tuple[list[str], list[dict[str, tuple[float, float | None]]]]:
    """Return all column names, and each row's mean and standard deviation in the columns that it has."""
    columns = list(dict.fromkeys(name for _, seeds in results for scores in seeds for name in scores))
    rows = []
    for _, seeds in results:
        values = {name: [scores[name] for scores in seeds if name in scores] for name in columns}
        rows.append(
            {
                name: (statistics.mean(per_seed), statistics.stdev(per_seed) if len(per_seed) > 1 else None)
                for name, per_seed in values.items()
                if per_seed
            }
        )
    return columns, rows


def as_markdown(results: Results) -> str:
    """Return the results as a Markdown table, without the breakdown of seen and new photos by answer type."""
    columns, spreads = _spreads(results)
    columns = [name for name in columns if ": " not in name]

    def cell(spread: tuple[float, float | None] | None) -> str:
        return "" if spread is None else f"{spread[0]:.2f}" + ("" if spread[1] is None else f" ± {spread[1]:.2f}")

    rows = [
        [*_describe(row), *(cell(by_column.get(name)) for name in columns)]
        for (row, _), by_column in zip(results, spreads, strict=True)
    ]
    return markdown_table([*_DESCRIPTION, *columns], rows)


def as_csv(results: Results) -> str:
    """Return the results as CSV, with every column and its standard deviation."""
    columns, spreads = _spreads(results)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_DESCRIPTION, "seeds", *(f"{name}{suffix}" for name in columns for suffix in ("", " sd"))])
    for (row, seeds), by_column in zip(results, spreads, strict=True):
        description = [escape_formula(cell) for cell in _describe(row)]
        numbers = [
            "" if value is None else f"{value:.2f}" for name in columns for value in by_column.get(name, (None, None))
        ]
        writer.writerow([*description, len(seeds), *numbers])
    return text.getvalue()
