"""Settings of the commands that use a trained model."""

from pathlib import Path
from typing import Literal

from vqa_tf.settings.base import Settings, setting
from vqa_tf.settings.data import DataSettings, NovelSettings


class PrecomputedSettings(Settings):
    precomputed: Path | None = setting(None, "Photo vectors, if not in the file that the model was trained on.")


class AnswerSettings(PrecomputedSettings):
    min_score: float = setting(0.0, 'Answer "not sure" below this score.', ge=0, le=1)


class AskSettings(AnswerSettings):
    top: int = setting(5, "How many answers to rank.", ge=1)
    choice: tuple[str, ...] = setting((), "An answer to choose among; give it once for each.")
    explain: Path | None = setting(None, "PNG file to draw where the model looked and which words it weighed.")
    overwrite: bool = setting(False, "Replace --explain if it exists.")


class PredictSettings(AnswerSettings, DataSettings):
    out: Path | None = setting(None, "Results file to write. By default, standard output.")
    overwrite: bool = setting(False, "Replace --out if it exists.")


class EvaluateSettings(NovelSettings, AnswerSettings, DataSettings):
    results: Path | None = setting(None, "Results file to score instead of a model.")
    rule: Literal["current", "legacy", "three-of-ten", "exact"] | None = setting(
        None, "Scoring rule. By default, current for ten answers and exact for one."
    )
    open_ended: bool = setting(False, "Ignore the choices of multiple-choice questions.")
    against: Path | None = setting(None, "Second model or export to compare with, on rows that neither trained on.")
    report: Path | None = setting(None, "HTML file to write, with scores, curves, confusions and a gallery.")
    overwrite: bool = setting(False, "Replace --report if it exists.")


class ServeSettings(AnswerSettings):
    host: str = setting("127.0.0.1", "Address to listen on. 0.0.0.0 lets in anyone who can reach this machine.")
    port: int = setting(8501, "Port to listen on. 0 takes any free one.", ge=0, le=65535)


class CaseSettings(PrecomputedSettings, DataSettings):
    rows: int = setting(2000, "Most rows of the data to compare on.", ge=1)


class VerifySettings(CaseSettings):
    model: Path | None = setting(None, "The source model, if it has moved since the export.")


class ExportSettings(CaseSettings):
    data: Path | None = setting(None, "Questions to verify on. By default, generated cases.")
    precision: Literal["float32", "float16", "int8"] | None = setting(
        None, "TFLite: by default the smallest that keeps the answers on --data, else float16."
    )
