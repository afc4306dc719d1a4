"""Settings of `ask`, `predict` and `evaluate`."""

from dataclasses import dataclass
from pathlib import Path

from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.fields import Settings, setting
from vqa_tf.settings.preparing import NovelSettings


@dataclass(frozen=True, kw_only=True)
class PrecomputedSettings(Settings):
    precomputed: Path | None = setting(None, "Photo vectors, if not in the file that the model was trained on.")


@dataclass(frozen=True, kw_only=True)
class AnswerSettings(PrecomputedSettings):
    min_score: float = setting(0.0, 'Answer "not sure" below this score.', below=1.0000001)


@dataclass(frozen=True, kw_only=True)
class AskSettings(AnswerSettings):
    top: int = setting(5, "How many answers to rank.", least=1)
    choice: tuple[str, ...] = setting((), "An answer to choose among; give it once for each.")
    explain: Path | None = setting(None, "PNG file to draw where the model looked and which words it weighed.")
    overwrite: bool = setting(False, "Replace --explain if it exists.")


@dataclass(frozen=True, kw_only=True)
class PredictSettings(AnswerSettings, DataSettings):
    out: Path | None = setting(None, "Results file to write. By default, standard output.")
    overwrite: bool = setting(False, "Replace --out if it exists.")


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(NovelSettings, AnswerSettings, DataSettings):
    results: Path | None = setting(None, "Results file to score instead of a model.")
    rule: str | None = setting(
        None,
        "Scoring rule. By default, current for ten answers and exact for one.",
        choices=("current", "legacy", "three-of-ten", "exact"),
    )
    open_ended: bool = setting(False, "Ignore the choices of multiple-choice questions.")
    against: Path | None = setting(None, "Second model or export to compare with, on rows that neither trained on.")
    report: Path | None = setting(None, "HTML file to write, with scores, curves, confusions and a gallery.")
    overwrite: bool = setting(False, "Replace --report if it exists.")
