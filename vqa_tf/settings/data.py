"""Settings of the commands that read and prepare data."""

from pathlib import Path
from typing import Literal

from vqa_tf.settings.base import Settings, setting

MAX_CORPUS_WORDS = 20_000


class DataSettings(Settings):
    """Settings for reading a file of questions."""

    images: Path | None = setting(
        None, "Folder that photo paths are relative to. By default, the folder of the data file."
    )
    annotations: Path | None = setting(
        None, "Annotations (answers) for an official VQA questions file. By default, looked for beside it."
    )
    column: tuple[str, ...] = setting(
        (), "Map a column to your own heading, as in image=Photo. Repeat for each column."
    )
    sheet: str | None = setting(None, "Sheet of a workbook, or list of a JSON file, to read if several hold questions.")
    question: str | None = setting(
        None,
        'The question for a folder with a subfolder for each answer (by default, "What is this?"), or for a '
        "table that has no column of questions.",
    )
    first_index: int | None = setting(
        None,
        "The number of the first choice, 0 or 1, if answers are indices and the file does not show it.",
        ge=0,
        le=1,
    )


class PhotoSettings(Settings):
    """The setting that chooses the image features."""

    features: str = setting(
        "vgg16",
        "Image features: vgg16, inception, mobilenet, siglip, thumbnail, A+B (early fusion), none (question only), an"
        " attribute predictor's folder, a TF Hub handle or a file of vectors.",
    )


class FeatureSettings(PhotoSettings, DataSettings):
    """Settings of `features`."""

    grid: bool = setting(False, "Also store the grid of region features, which models with attention need.")
    shard: str = setting(
        "0/1", "Process one shard of the photos. I/N takes every Nth photo, starting at the Ith (counted from 0)."
    )


class SeedSettings(Settings):
    """The setting for commands that use random numbers."""

    seed: int = setting(0, "Random seed.", ge=0, lt=2**31)


class CorpusSettings(Settings):
    """The setting for commands that read a text corpus."""

    corpus: tuple[Path, ...] = setting(
        (), "Text file (plain or gzipped) or folder of them to learn from. Repeat for each one."
    )


class VectorSettings(Settings):
    """The setting for commands that use word vectors."""

    vectors: Path | None = setting(
        None, "File of word2vec or GloVe word vectors. By default, gensim trains vectors on the corpus."
    )


class NovelSettings(Settings):
    """The setting that lists the novel nouns, which are held out of training."""

    novel_words: Path | None = setting(
        None, "File that lists the novel nouns (those held out of training), one on each line."
    )


class SplitSettings(SeedSettings, NovelSettings, DataSettings):
    """Settings of `split`."""

    group: str | None = setting(
        None, "Column that groups rows. Like the rows of one photo, a group is kept on one side of a split by photo."
    )
    random: bool = setting(False, "Hold out random photos instead of nouns.")
    share: float = setting(
        0.2, "Fraction to hold out: of each cluster's nouns or, with --random, of the photos.", gt=0, lt=1
    )
    clusters: int = setting(
        14, "Number of clusters into which nouns are grouped by the kinds of question asked about them.", ge=1
    )
    min_count: int = setting(10, "Minimum number of questions that must mention a noun for it to be held out.", ge=1)


class VocabSettings(SeedSettings, VectorSettings, CorpusSettings, NovelSettings, DataSettings):
    """Settings of `vocab`."""

    similarity: float = setting(
        0.4, "With --setting general: minimum cosine similarity of an added word to a known word.", ge=0, lt=1
    )
    neighbours: int = setting(
        10, "With --setting general: maximum number of corpus words added for each known word.", ge=1
    )
    min_count: int = setting(6, "With --setting corpus: minimum number of times that a word must occur.", ge=1)
    max_size: int = setting(MAX_CORPUS_WORDS, "With --setting corpus: maximum number of words.", ge=1)
    setting: Literal["train", "oracle", "general", "corpus"] = setting(
        "train",
        "Words to include: those of the training questions (train), those and the novel words (oracle), those and "
        "similar corpus words (general), or the corpus's most frequent words (corpus).",
    )


class PairSettings(SeedSettings, CorpusSettings):
    """Settings of `pair`."""

    vocab: Path | None = setting(None, "Vocabulary file. Only the classes that its words can name are paired.")
    photos: int = setting(20, "Number of photos for each word.", ge=1)
    sentences: int = setting(20, "Number of sentences for each word.", ge=1)
