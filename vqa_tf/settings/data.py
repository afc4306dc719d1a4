"""Settings for reading a file of questions and its photos."""

from dataclasses import dataclass
from pathlib import Path

from vqa_tf.settings.fields import Settings, setting


@dataclass(frozen=True, kw_only=True)
class DataSettings(Settings):
    images: Path | None = setting(None, "Folder that photo paths start from. By default, the file's own.")
    annotations: Path | None = setting(None, "Answers to an official VQA file. By default, found beside it.")
    column: tuple[str, ...] = setting((), "Your name for a column, as in image=Photo.")
    sheet: str | None = setting(None, "Sheet of an Excel workbook, if several hold questions.")


@dataclass(frozen=True, kw_only=True)
class PhotoSettings(Settings):
    features: str = setting(
        "vgg16",
        "vgg16, inception, mobilenet, siglip, thumbnail, A+B (early fusion), none (question only), "
        "an attribute folder, a TF Hub handle or a file of vectors.",
    )


@dataclass(frozen=True, kw_only=True)
class FeatureSettings(PhotoSettings, DataSettings):
    grid: bool = setting(False, "Also store the grid of regions, which models with attention read.")
    shard: str = setting("0/1", "I/N: take every Nth photo from the Ith, counting from 0.")
