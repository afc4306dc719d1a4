"""Settings of models and of the commands that train them."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import NonNegativeInt, PositiveInt

from vqa_tf.settings.base import Settings, setting
from vqa_tf.settings.data import (
    CorpusSettings,
    DataSettings,
    NovelSettings,
    PhotoSettings,
    SeedSettings,
    VectorSettings,
)

# Each names a package of `vqa_tf.models`: `mlp`, or `architecture_1` for a number.
ArchitectureName = Literal["1", "2", "mlp", "routed", "coattention", "grounded"]
ARCHITECTURE_NAMES: tuple[str, ...] = get_args(ArchitectureName)

WEIGHT_INDEPENDENT_SETTINGS = ("dropout", "max_words", "share_prefixes")  # `--init` leaves these open
RUNS = Path("runs")


class EncoderSettings(PhotoSettings):
    """What a model and its autoencoder have in common."""

    arch: ArchitectureName = setting("1", "Architecture.")
    embedding_size: int = setting(200, "Width of a learnt word vector. Mlp and routed have none.", ge=1, le=8192)
    lstm_size: int = setting(256, "Width of the LSTM.", ge=1, le=8192)
    lstm_layers: int = setting(1, "Stacked LSTM layers.", ge=1, le=8)
    dropout: float = setting(0.3, "Share of activations dropped in training, to the nearest 256th.", ge=0, lt=1)
    max_words: int = setting(26, "Words read of each question or sentence.", ge=1, le=256)
    centre_features: bool = setting(True, "Subtract the training photos' mean from their features.")
    share_prefixes: bool = setting(True, "On a CPU, run the LSTM once for each opening that questions share.")


class ModelSettings(EncoderSettings):
    fusion_size: int = setting(512, "Width at which question and photo meet.", ge=1, le=16384)
    skip_connection: bool = setting(True, "Architecture 1: fuse as u + uv, not uv.")
    encoder: Literal["bow", "mean", "lstm"] = setting(
        "bow", "Mlp, routed: a bag of words, or the mean of or an LSTM over --vectors."
    )
    fit_routes: bool = setting(True, 'Routed: keep questions such as "Is it red or blue?" off the yes/no route.')
    attention: Literal["parallel", "alternating", "report"] = setting("alternating", "Co-attention: its kind.")
    cell_places: bool = setting(True, "Co-attention: tell each cell where in the photo it lies.")
    attention_size: int = setting(64, "Co-attention: width at which places are scored.", ge=1, le=8192)


class FitSettings(SeedSettings):
    out: Path | None = setting(None, "Folder to write. By default, one of its own under --runs.")
    runs: Path = setting(RUNS, "Where runs without --out go. Only those in ./runs can be the default model.")
    recipe: str | None = setting(None, "Settings to start from: thesis, report, or a TOML file.")
    epochs: int | None = setting(None, "Passes over the data. By default, more for small data.", ge=1)
    steps: int | None = setting(None, "Batches to train on, if --epochs is not given.", ge=1)
    batch_size: int | None = setting(None, "Rows in a batch. By default, fewer for small data.", ge=1)
    optimizer: Literal["adamw", "adam", "rmsprop", "sgd"] = setting("adamw", "Optimiser.")
    learning_rate: float = setting(6e-3, "Peak or first learning rate.", gt=0)
    schedule: Literal["one-cycle", "exponential", "staircase", "constant"] = setting(
        "one-cycle", "Course of the learning rate."
    )
    decay_factor: float = setting(0.3, "Exponential and staircase: factor every --decay-steps.", gt=0)
    decay_steps: int = setting(50_000, "Exponential and staircase: steps for one factor.", ge=1)
    momentum: float = setting(0.9, "Adam's first beta, or SGD's momentum.", ge=0, lt=1)
    weight_decay: float = setting(0.1, "Decoupled for adamw, else added to the gradient.", ge=0)
    clip_value: float = setting(0.0, "Limit on each gradient value; 0 for none.", ge=0)
    uniform_init: float = setting(0.0, "Start every weight uniform within this limit; 0 for each layer's own.", ge=0)


class TrainSettings(FitSettings, ModelSettings, DataSettings):
    val: Path | None = setting(None, "Validation questions. By default, a tenth of the photos.")
    group: str | None = setting(None, "Column whose rows stay together when validation is split off.")
    vocab: Path | None = setting(None, "Word list to know beside the training questions' words.")
    vectors: Path | None = setting(None, "word2vec or GloVe file, for --encoder mean or lstm.")
    init: Path | None = setting(None, "Autoencoder to start from, or model to fine-tune: a folder, or ready.")
    word_dropout: float = setting(0.0, "Share of words read as unknown in training.", ge=0, lt=1)
    max_answers: int = setting(1000, "How many of the commonest answers the model can give.", ge=2)
    answers: Literal["train", "open"] | None = setting(
        None, "Grounded: may general words be answers? By default, unless the training answers form a closed set."
    )
    targets: Literal["soft", "modal"] = setting("soft", "Learn all of a row's answers, or the commonest.")


class PretrainSettings(FitSettings, EncoderSettings, NovelSettings, VectorSettings, CorpusSettings):
    arch: Literal["1", "2"] = setting("1", "Architecture whose question encoder to pre-train.")
    vocab: Path | None = setting(None, "Word list. By default, the corpus's commonest words.")
    init: Path | None = setting(None, "Autoencoder to go on from. Words new to it start from --vectors.")
    pairs: Path | None = setting(None, "Photos and sentences from `pair`, for a multimodal autoencoder.")
    word_dropout: float = setting(0.3, "Share of words hidden from the encoder in training.", ge=0, lt=1)
    sampled_words: int = setting(512, "Words beside a batch's own that stand in for the softmax; 0 for all.", ge=0)
    max_words: int = setting(16, "Words read of each sentence.", ge=1, le=256)
    dropout: float = setting(0.1, "Share of activations dropped in training, to the nearest 256th.", ge=0, lt=1)


class AttributeSettings(FitSettings, NovelSettings, PhotoSettings, DataSettings):
    exclude: tuple[Path, ...] = setting((), "Questions whose photos must not be trained on.")
    attributes: int = setting(1000, "How many of the commonest words to predict.", ge=1)
    learning_rate: float = setting(3e-3, "Peak or first learning rate.", gt=0)
    hidden_size: int = setting(512, "Width of the hidden layer.", ge=1)
    vgg_head: bool = setting(False, "Use VGG's own fc6 and fc7 as the hidden layers, as the paper does.")


class ExperimentSettings(NovelSettings, VectorSettings, CorpusSettings):
    data: Path | None = setting(None, "Folder with train, val and test files, or a file of questions to split.")
    original: Path | None = setting(None, "Folder with the ordinary split, for rows that compare with it.")
    classes: Path | None = setting(None, "Folders of labelled photos, for rows with text+im.")
    captions: tuple[Path, ...] = setting((), "Captions or labels, for rows with attributes.")
    more_captions: tuple[Path, ...] = setting((), "Further ones, for rows with attributes = novel+more.")
    glove: Path | None = setting(None, "GloVe file, for rows with word_vectors = glove. --vectors is for word2vec.")
    at_epochs: tuple[PositiveInt, ...] = setting((), "An epoch whose validation score gets a column; once for each.")
    seeds: tuple[NonNegativeInt, ...] = setting((0,), "A seed to run each row with; give it once for each.")
    only: tuple[str, ...] = setting((), "Name of a row to run; give it once for each. By default, all.")
    out: Path | None = setting(None, "Folder for the runs and the tables. By default, one in ./runs.")


class ExperimentRow(Settings):
    """Any other key of a row is a setting of `train`."""

    name: str = setting("", "What the table calls it.")
    arch: str = setting("1", "Architecture.")
    features: tuple[str, ...] = setting((), "As for train. Several make a late fusion.")
    aux: Literal["none", "text", "text+im"] = setting("none", "What to pre-train on.")
    vocab: Literal["train", "oracle", "general", "expanded", "corpus"] = setting("train", "Vocabulary.")
    attributes: Literal["common", "novel", "novel+more"] | None = setting(None, "Learn attributes as features.")
    word_vectors: Literal["word2vec", "glove"] | None = setting(None, "Which file an --encoder reads.")
    split: Literal["novel", "original"] = setting("novel", "Which data.")
