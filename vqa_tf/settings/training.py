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

WEIGHT_INDEPENDENT_SETTINGS = (
    "dropout",
    "max_words",
    "share_prefixes",
    "phrases",
)  # may differ from the `--init` model's
RUNS = Path("runs")
MAX_WORDS = 256


class EncoderSettings(PhotoSettings):
    """Settings shared by a model and the autoencoder that pre-trains its question encoder."""

    arch: ArchitectureName = setting("1", "Model architecture.")
    embedding_size: int = setting(
        200, "Size of the learnt word embeddings. The mlp and routed architectures have none.", ge=1, le=8192
    )
    lstm_size: int = setting(256, "Number of units in each LSTM layer.", ge=1, le=8192)
    lstm_layers: int = setting(1, "Number of stacked LSTM layers.", ge=1, le=8)
    dropout: float = setting(0.3, "Dropout rate, rounded to a multiple of 1/256.", ge=0, lt=1)
    max_words: int = setting(
        26,
        "Maximum number of words in a question. By default, more if the training questions are longer.",
        ge=1,
        le=MAX_WORDS,
    )
    centre_features: bool = setting(True, "Subtract the mean of the training photos' features from each photo's.")
    share_prefixes: bool = setting(True, "On a CPU, save time by running the LSTM once for questions' common prefixes.")


class ModelSettings(EncoderSettings):
    """Settings that define a model's network."""

    fusion_size: int = setting(512, "Size of the layer that combines the question with the photo.", ge=1, le=16384)
    skip_connection: bool = setting(True, "With --arch 1: combine question u and photo v as u + u*v instead of u*v.")
    encoder: Literal["bow", "mean", "lstm"] = setting(
        "bow",
        "Question encoder for --arch mlp or routed: a bag of words (bow), the mean of the words' --vectors (mean), or"
        " an LSTM over them (lstm).",
    )
    fit_routes: bool = setting(
        True, 'With --arch routed: keep questions such as "Is it red or blue?" away from the yes/no network.'
    )
    attention: Literal["parallel", "alternating", "report"] = setting(
        "alternating",
        "With --arch coattention: the attention mechanism. The value report is the variant of Sharma et al.",
    )
    cell_places: bool = setting(True, "With --arch coattention: add a learnt position embedding to each grid cell.")
    attention_size: int = setting(64, "With --arch coattention: size of the attention's hidden layer.", ge=1, le=8192)
    phrases: bool = setting(
        False, 'With --arch grounded, where it is on: read an answer of two words, such as "hot dog", as one thing.'
    )


class FitSettings(SeedSettings):
    """Settings of the training loop and the optimiser, shared by all commands that train."""

    out: Path | None = setting(None, "Output folder. By default, the run gets its own folder under --runs.")
    runs: Path = setting(
        RUNS, "Parent folder for runs without --out. Only a run in ./runs can become the default model."
    )
    recipe: str | None = setting(None, "Preset settings to start from: thesis, report (Sharma et al.) or a TOML file.")
    epochs: int | None = setting(None, "Number of passes over the data. By default, small data sets get more.", ge=1)
    steps: int | None = setting(None, "Number of batches to train on, if --epochs is not given.", ge=1)
    batch_size: int | None = setting(
        None, "Number of rows in a batch. By default, small data sets get smaller batches.", ge=1
    )
    optimizer: Literal["adamw", "adam", "rmsprop", "sgd"] = setting("adamw", "Optimiser.")
    learning_rate: float = setting(
        6e-3, "Learning rate: the peak of the one-cycle schedule, or the start of the others.", gt=0
    )
    schedule: Literal["one-cycle", "exponential", "staircase", "constant"] = setting(
        "one-cycle", "Learning-rate schedule."
    )
    decay_factor: float = setting(
        0.3, "Exponential and staircase schedules: multiply the learning rate by this every --decay-steps.", gt=0
    )
    decay_steps: int = setting(
        50_000, "Exponential and staircase schedules: number of steps for each --decay-factor.", ge=1
    )
    momentum: float = setting(0.9, "Momentum for SGD, or beta 1 for Adam and AdamW.", ge=0, lt=1)
    weight_decay: float = setting(
        0.1, "Weight decay, decoupled for adamw. Other optimisers add it to the gradient, and default to 0.", ge=0
    )
    clip_value: float = setting(0.0, "Clip each gradient value to this magnitude. 0 turns clipping off.", ge=0)
    uniform_init: float = setting(
        0.0,
        "Initialise every weight uniformly between minus and plus this value. 0 keeps each layer's initialiser.",
        ge=0,
    )


class TrainSettings(FitSettings, ModelSettings, NovelSettings, DataSettings):
    """Settings of `train`."""

    val: Path | None = setting(
        None, "File of validation questions. By default, a tenth of 500 or more rows is held out for a first pass."
    )
    group: str | None = setting(
        None, "Column that groups rows. A group stays together when validation rows are held out."
    )
    vocab: Path | None = setting(None, "File of words to add to the vocabulary of the training questions.")
    vectors: Path | None = setting(None, "File of word2vec or GloVe word vectors, for --encoder mean or lstm.")
    init: Path | None = setting(
        None, 'Folder of a model to add the rows to, or of a pre-trained autoencoder, or "ready" for the ready model.'
    )
    word_dropout: float = setting(0.0, "Fraction of words replaced by the unknown word in training.", ge=0, lt=1)
    max_answers: int = setting(1000, "Number of most frequent training answers that the model can give.", ge=2)
    answers: Literal["train", "open"] | None = setting(
        None,
        "With --arch grounded: give only training answers (train), or general words too (open). By default, open "
        "unless the training answers form a closed set. With --init, either value fine-tunes the model, which forgets.",
    )
    absence: float = setting(
        0.5,
        "With --arch grounded and open answers: number of generated questions about present and absent things, for "
        "each training row. They never name --novel-words. 0 generates none.",
        ge=0,
        le=10,
    )
    person_weight: float = setting(
        4.0, "Weight of a row that a person wrote or checked, against 1 for a model's.", gt=0
    )
    targets: Literal["soft", "modal"] = setting(
        "soft", "Train on all of a row's answers, or a model's scores (soft), or on the best answer alone (modal)."
    )


class PretrainSettings(FitSettings, EncoderSettings, NovelSettings, VectorSettings, CorpusSettings):
    """Settings of `pretrain-ae`."""

    arch: Literal["1", "2"] = setting("1", "Architecture whose question encoder to pre-train.")
    vocab: Path | None = setting(None, "Vocabulary file. By default, the most frequent words of the corpus.")
    init: Path | None = setting(
        None, "Autoencoder to continue training from. Words that are new to it are initialised from --vectors."
    )
    pairs: Path | None = setting(None, "Photo and sentence pairs made by `pair`, to train a multimodal autoencoder.")
    word_dropout: float = setting(0.3, "Fraction of words hidden from the encoder in training.", ge=0, lt=1)
    sampled_words: int = setting(
        512,
        "Number of words that the sampled softmax draws, besides those in the batch. 0 uses the full softmax.",
        ge=0,
    )
    max_words: int = setting(16, "Maximum number of words read from each sentence.", ge=1, le=MAX_WORDS)
    dropout: float = setting(0.1, "Dropout rate, rounded to a multiple of 1/256.", ge=0, lt=1)


class AttributeSettings(FitSettings, NovelSettings, PhotoSettings, DataSettings):
    """Settings of `train-attributes`."""

    exclude: tuple[Path, ...] = setting(
        (), "File of questions whose photos must be left out of training. Repeat for each file."
    )
    attributes: int = setting(1000, "Number of most frequent words to predict as attributes.", ge=1)
    learning_rate: float = setting(
        3e-3, "Learning rate: the peak of the one-cycle schedule, or the start of the others.", gt=0
    )
    hidden_size: int = setting(512, "Size of the hidden layer.", ge=1)
    vgg_head: bool = setting(False, "Use VGG-16's fc6 and fc7 as the hidden layers, as the original paper does.")


class ExperimentSettings(NovelSettings, VectorSettings, CorpusSettings):
    """Settings of `experiment`."""

    data: Path | None = setting(None, "Folder with train, val and test files, or a file of questions to split.")
    original: Path | None = setting(
        None, "Folder with the data's original split, for table rows with split = original."
    )
    classes: Path | None = setting(
        None, "Folder with a subfolder of photos for each class, for table rows with aux = text+im."
    )
    captions: tuple[Path, ...] = setting((), "File of captions or labels, for table rows that set attributes.")
    more_captions: tuple[Path, ...] = setting(
        (), "Additional captions or labels, for table rows with attributes = novel+more."
    )
    glove: Path | None = setting(
        None, "GloVe file, for table rows with word_vectors = glove. Use --vectors for word2vec."
    )
    at_epochs: tuple[PositiveInt, ...] = setting(
        (), "Add a column with the validation score at this epoch. Repeat for each epoch."
    )
    seeds: tuple[NonNegativeInt, ...] = setting((0,), "Random seed to run every table row with. Repeat for each seed.")
    only: tuple[str, ...] = setting(
        (), "Run only the table row with this name. Repeat for each row. By default, all are run."
    )
    out: Path | None = setting(None, "Output folder for the runs and the tables. By default, a folder in ./runs.")


class ExperimentRow(Settings):
    """One row of an experiment's table. Any other key in the row is a setting of `train`."""

    name: str = setting("", "Name of the row in the table.")
    arch: str = setting("1", "Model architecture.")
    features: tuple[str, ...] = setting((), "Image features, as for train. A list of several makes a late fusion.")
    aux: Literal["none", "text", "text+im"] = setting(
        "none", "Auxiliary data to pre-train on: none, text, or text and photos."
    )
    vocab: Literal["train", "oracle", "general", "expanded", "corpus"] = setting(
        "train", "Which words the vocabulary includes."
    )
    attributes: Literal["common", "novel", "novel+more"] | None = setting(
        None, "Train an attribute predictor on these words, and use it as image features."
    )
    word_vectors: Literal["word2vec", "glove"] | None = setting(None, "Which word vectors the question encoder reads.")
    split: Literal["novel", "original"] = setting(
        "novel", "Which split to use: the novel-object split or the original one."
    )
