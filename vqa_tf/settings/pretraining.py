"""Settings of `pretrain-ae` and `train-attributes`."""

from dataclasses import dataclass
from pathlib import Path

from vqa_tf.settings.data import DataSettings, PhotoSettings
from vqa_tf.settings.fields import another_default, setting
from vqa_tf.settings.fitting import FitSettings
from vqa_tf.settings.model import EncoderSettings
from vqa_tf.settings.preparing import CorpusSettings, NovelSettings, VectorSettings


@dataclass(frozen=True, kw_only=True)
class PretrainSettings(FitSettings, EncoderSettings, NovelSettings, VectorSettings, CorpusSettings):
    arch: str = setting("1", "Architecture whose question encoder to pre-train.", choices=("1", "2"))
    vocab: Path | None = setting(None, "Word list. By default, the corpus's commonest words.")
    init: Path | None = setting(None, "Autoencoder to go on from. Words new to it start from --vectors.")
    pairs: Path | None = setting(None, "Photos and sentences from `pair`, for a multimodal autoencoder.")
    word_dropout: float = setting(0.3, "Share of words hidden from the encoder in training.", below=1)
    sampled_words: int = setting(512, "Words beside a batch's own that stand in for the softmax; 0 for all.")
    max_words: int = another_default(EncoderSettings, "max_words", 16)
    dropout: float = another_default(EncoderSettings, "dropout", 0.1)


@dataclass(frozen=True, kw_only=True)
class AttributeSettings(FitSettings, NovelSettings, PhotoSettings, DataSettings):
    exclude: tuple[Path, ...] = setting((), "Questions whose photos must not be trained on.")
    attributes: int = setting(1000, "How many of the commonest words to predict.", least=1)
    learning_rate: float = another_default(FitSettings, "learning_rate", 3e-3)
    hidden_size: int = setting(512, "Width of the hidden layer.", least=1)
    vgg_head: bool = setting(False, "Use VGG's own fc6 and fc7 as the hidden layers, as the paper does.")
