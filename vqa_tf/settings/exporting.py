"""Settings of `export` and `verify`."""

from dataclasses import dataclass
from pathlib import Path

from vqa_tf.settings.answering import PrecomputedSettings
from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.fields import setting


@dataclass(frozen=True, kw_only=True)
class CaseSettings(PrecomputedSettings, DataSettings):
    rows: int = setting(2000, "Most rows of the data to compare on.", least=1)


@dataclass(frozen=True, kw_only=True)
class VerifySettings(CaseSettings):
    model: Path | None = setting(None, "The source model, if it has moved since the export.")


@dataclass(frozen=True, kw_only=True)
class ExportSettings(CaseSettings):
    data: Path | None = setting(None, "Questions to verify on. By default, generated cases.")
    precision: str | None = setting(
        None,
        "TFLite: by default the smallest that keeps the answers on --data, else float16.",
        choices=("float32", "float16", "int8"),
    )
