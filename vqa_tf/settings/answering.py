"""Settings of the commands that use a trained model."""

from pathlib import Path
from typing import Literal

from vqa_tf.settings.base import Settings, setting
from vqa_tf.settings.data import DataSettings, NovelSettings


class PrecomputedSettings(Settings):
    """The setting for models that read photo vectors from a file."""

    precomputed: Path | None = setting(
        None, "File of precomputed photo vectors. By default, the one that the model was trained on."
    )


class AnswerSettings(PrecomputedSettings):
    """Settings shared by the commands that answer questions."""

    remote_model: str | None = setting(None, "The server's name for its model, when --model is a URL.")
    min_score: float = setting(0.0, 'Answer "not sure" when the best answer scores below this.', ge=0, le=1)
    as_written: bool = setting(
        False, "Answer every question as it stands: do not shorten it, mend its typos, or decline it for unknown words."
    )


class AskSettings(AnswerSettings):
    """Settings of `ask`."""

    top: int = setting(5, "Number of answers to rank for each question.", ge=1)
    choice: tuple[str, ...] = setting((), "A candidate answer for a multiple-choice question. Repeat for each one.")
    explain: Path | None = setting(
        None, "PNG file to write, showing the model's attention over the photo and the words."
    )
    out: Path | None = setting(None, "Table to write: .csv, .xlsx or .jsonl. Run the command again to resume.")
    overwrite: bool = setting(False, "Replace the --out or --explain file if it exists.")


class PredictSettings(AnswerSettings, DataSettings):
    """Settings of `predict`."""

    out: Path | None = setting(
        None, "A table (.csv, .xlsx, .jsonl) or an official results file (.json) to write. By default, standard output."
    )
    overwrite: bool = setting(False, "Replace the --out file if it exists.")


class EvaluateSettings(NovelSettings, AnswerSettings, DataSettings):
    """Settings of `evaluate`."""

    results: Path | None = setting(None, "Score this file of predicted answers instead of running a model.")
    rule: Literal["normalized", "current", "legacy", "three-of-ten", "exact"] | None = setting(
        None,
        "Accuracy metric. By default, current (the official VQA metric) for rows with ten answers, and normalized for"
        " all others.",
    )
    open_ended: bool = setting(False, "Ignore the choices of multiple-choice questions.")
    against: str | None = setting(
        None, "A second model to compare with, named as for --model, on the rows that neither was trained on."
    )
    report: Path | None = setting(None, "HTML report to write, with scores, curves, confusions and example photos.")
    overwrite: bool = setting(False, "Replace the --report file if it exists.")


class ServeSettings(AnswerSettings):
    """Settings of `serve`."""

    host: str = setting("127.0.0.1", "Address to listen on. 0.0.0.0 lets in anyone who can reach this machine.")
    port: int = setting(8501, "Port to listen on. 0 picks a free one.", ge=0, le=65535)
    allow_origin: tuple[str, ...] = setting(
        (), "Another site whose pages may call the server, as in https://shop.example. Repeat for each one."
    )


class ReviewSettings(DataSettings):
    """Settings of `review`."""

    port: int = setting(8502, "Port to listen on. 0 picks a free one.", ge=0, le=65535)


class CaseSettings(PrecomputedSettings, DataSettings):
    """Settings that choose the test cases on which an export is compared with its source model."""

    rows: int = setting(2000, "Maximum number of rows on which to compare the export with its source model.", ge=1)


class VerifySettings(CaseSettings):
    """Settings of `verify`."""

    model: Path | None = setting(None, "Folder of the source model, if it has moved since the export.")


class ExportSettings(CaseSettings):
    """Settings of `export`."""

    data: Path | None = setting(
        None, "File of questions to verify the export on. By default, test cases are generated."
    )
    precision: Literal["float32", "float16", "int8"] | None = setting(
        None,
        "Precision of a TFLite or web export's weights. By default, the smallest that keeps the answers on --data, or "
        "else float16, with int8 for a backbone that training ran in int8.",
    )
    overwrite: bool = setting(False, "Replace the web export in --out, and keep any other files there.")
