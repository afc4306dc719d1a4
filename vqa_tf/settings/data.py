"""Settings of the commands that read and prepare data."""

from pathlib import Path
from typing import Literal

from vqa_tf.settings.base import Settings, setting

MAX_CORPUS_WORDS = 20_000


class DataSettings(Settings):
    images: Path | None = setting(None, "Folder that photo paths start from. By default, the file's own.")
    annotations: Path | None = setting(None, "Answers to an official VQA file. By default, found beside it.")
    column: tuple[str, ...] = setting((), "Your name for a column, as in image=Photo.")
    sheet: str | None = setting(None, "Sheet of an Excel workbook, if several hold questions.")


class PhotoSettings(Settings):
    features: str = setting(
        "vgg16",
        "vgg16, inception, mobilenet, siglip, thumbnail, A+B (early fusion), none (question only), "
        "an attribute folder, a TF Hub handle or a file of vectors.",
    )


class FeatureSettings(PhotoSettings, DataSettings):
    grid: bool = setting(False, "Also store the grid of regions, which models with attention read.")
    shard: str = setting("0/1", "I/N: take every Nth photo from the Ith, counting from 0.")


class SeedSettings(Settings):
    seed: int = setting(0, "Seed of everything random.", ge=0, lt=2**31)


class CorpusSettings(Settings):
    corpus: tuple[Path, ...] = setting((), "Text file or folder, plain or gzipped; give it once for each.")


class VectorSettings(Settings):
    vectors: Path | None = setting(None, "word2vec or GloVe file. By default, gensim trains them on the corpus.")


class NovelSettings(Settings):
    novel_words: Path | None = setting(None, "List of novel nouns, one on each line.")


class SplitSettings(SeedSettings, NovelSettings, DataSettings):
    group: str | None = setting(None, "Column whose rows stay together wherever photos do.")
    random: bool = setting(False, "Hold out photos at random instead of nouns.")
    share: float = setting(0.2, "Share of each cluster's nouns, or of the photos, to hold out.", gt=0, lt=1)
    clusters: int = setting(14, "Clusters of nouns that are asked about alike.", ge=1)
    min_count: int = setting(10, "Questions that a noun needs to be considered.", ge=1)


class VocabSettings(SeedSettings, VectorSettings, CorpusSettings, NovelSettings, DataSettings):
    similarity: float = setting(0.4, "General: least cosine to a known word.", ge=0, lt=1)
    neighbours: int = setting(10, "General: most corpus words that one known word brings in.", ge=1)
    min_count: int = setting(6, "Corpus: least uses of a word.", ge=1)
    max_size: int = setting(MAX_CORPUS_WORDS, "Corpus: most words.", ge=1)
    setting: Literal["train", "oracle", "general", "corpus"] = setting("train", "Which words.")


class PairSettings(SeedSettings, CorpusSettings):
    vocab: Path | None = setting(None, "Pair only the classes that this word list can name.")
    photos: int = setting(20, "Photos for each word.", ge=1)
    sentences: int = setting(20, "Sentences for each word.", ge=1)
