"""Settings of `experiment`, and of each row of its recipe."""

from dataclasses import dataclass
from pathlib import Path

from vqa_tf.settings.fields import Settings, setting
from vqa_tf.settings.preparing import CorpusSettings, NovelSettings, VectorSettings


@dataclass(frozen=True, kw_only=True)
class ExperimentSettings(NovelSettings, VectorSettings, CorpusSettings):
    data: Path | None = setting(None, "Folder with train, val and test files, or a file of questions to split.")
    original: Path | None = setting(None, "Folder with the ordinary split, for rows that compare with it.")
    classes: Path | None = setting(None, "Folders of labelled photos, for rows with text+im.")
    captions: tuple[Path, ...] = setting((), "Captions or labels, for rows with attributes.")
    more_captions: tuple[Path, ...] = setting((), "Further ones, for rows with attributes = novel+more.")
    glove: Path | None = setting(None, "GloVe file, for rows with word_vectors = glove. --vectors is for word2vec.")
    at_epochs: tuple[int, ...] = setting((), "An epoch whose validation score gets a column; once for each.", least=1)
    seeds: tuple[int, ...] = setting((0,), "A seed to run each row with; give it once for each.")
    only: tuple[str, ...] = setting((), "Name of a row to run; give it once for each. By default, all.")
    out: Path | None = setting(None, "Folder for the runs and the tables. By default, one in ./runs.")


@dataclass(frozen=True, kw_only=True)
class Row(Settings):
    """Any other key of a row is a setting of `train`."""

    name: str = setting("", "What the table calls it.")
    arch: str = setting("1", "Architecture.")
    features: tuple[str, ...] = setting((), "As for train. Several make a late fusion.")
    aux: str = setting("none", "What to pre-train on.", choices=("none", "text", "text+im"))
    vocab: str = setting("train", "Vocabulary.", choices=("train", "oracle", "general", "expanded", "corpus"))
    attributes: str | None = setting(None, "Learn attributes as features.", choices=("common", "novel", "novel+more"))
    word_vectors: str | None = setting(None, "Which file an --encoder reads.", choices=("word2vec", "glove"))
    split: str = setting("novel", "Which data.", choices=("novel", "original"))
