"""Settings of `train`."""

from dataclasses import dataclass
from pathlib import Path

from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.fields import setting
from vqa_tf.settings.fitting import FitSettings
from vqa_tf.settings.model import ModelSettings


@dataclass(frozen=True, kw_only=True)
class TrainSettings(FitSettings, ModelSettings, DataSettings):
    val: Path | None = setting(None, "Validation questions. By default, a tenth of the photos.")
    group: str | None = setting(None, "Column whose rows stay together when validation is split off.")
    vocab: Path | None = setting(None, "Word list to know beside the training questions' words.")
    vectors: Path | None = setting(None, "word2vec or GloVe file, for --encoder mean or lstm.")
    init: Path | None = setting(None, "Autoencoder to start from, or model to fine-tune: a folder, or ready.")
    word_dropout: float = setting(0.0, "Share of words read as unknown in training.", below=1)
    max_answers: int = setting(1000, "How many of the commonest answers the model can give.", least=2)
    answers: str | None = setting(
        None,
        "Grounded: may general words be answers? By default, unless the training answers form a closed set.",
        choices=("train", "open"),
    )
    targets: str = setting("soft", "Learn all of a row's answers, or the commonest.", choices=("soft", "modal"))
