"""Settings of the commands that make inputs for the novel-object protocol."""

from dataclasses import dataclass
from pathlib import Path

from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.fields import Settings, setting


@dataclass(frozen=True, kw_only=True)
class SeedSettings(Settings):
    seed: int = setting(0, "Seed of everything random.", below=2**31)


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(Settings):
    corpus: tuple[Path, ...] = setting((), "Text file or folder, plain or gzipped; give it once for each.")


@dataclass(frozen=True, kw_only=True)
class VectorSettings(Settings):
    vectors: Path | None = setting(None, "word2vec or GloVe file. By default, gensim trains them on the corpus.")


@dataclass(frozen=True, kw_only=True)
class NovelSettings(Settings):
    novel_words: Path | None = setting(None, "List of novel nouns, one on each line.")


@dataclass(frozen=True, kw_only=True)
class SplitSettings(SeedSettings, NovelSettings, DataSettings):
    group: str | None = setting(None, "Column whose rows stay together wherever photos do.")
    random: bool = setting(False, "Hold out photos at random instead of nouns.")
    share: float = setting(0.2, "Share of each cluster's nouns, or of the photos, to hold out.", least=1e-9, below=1)
    clusters: int = setting(14, "Clusters of nouns that are asked about alike.", least=1)
    min_count: int = setting(10, "Questions that a noun needs to be considered.", least=1)


@dataclass(frozen=True, kw_only=True)
class VocabSettings(SeedSettings, VectorSettings, CorpusSettings, NovelSettings, DataSettings):
    similarity: float = setting(0.4, "General: least cosine to a known word.", below=1)
    neighbours: int = setting(10, "General: most corpus words that one known word brings in.", least=1)
    min_count: int = setting(6, "Corpus: least uses of a word.", least=1)
    max_size: int = setting(20_000, "Corpus: most words.", least=1)
    setting: str = setting("train", "Which words.", choices=("train", "oracle", "general", "corpus"))


@dataclass(frozen=True, kw_only=True)
class PairSettings(SeedSettings, CorpusSettings):
    vocab: Path | None = setting(None, "Pair only the classes that this word list can name.")
    photos: int = setting(20, "Photos for each word.", least=1)
    sentences: int = setting(20, "Sentences for each word.", least=1)
