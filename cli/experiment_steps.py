"""The chain of commands behind one row of an experiment. Each step finds its earlier result and reuses it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import vqa_tf
from vqa_tf.errors import UserError
from vqa_tf.hashing import digest, file_digest, folder_digest
from vqa_tf.settings.experiment import ExperimentSettings, Row


@dataclass(frozen=True)
class Split:
    train: Path
    val: Path | None
    test: Path
    novel_words: Path | None

    @classmethod
    def in_folder(cls, folder: Path, novel_words: Path | None = None) -> Split:
        """The files that `split` writes, ones named like them, or the official VQA ones."""

        def find(*patterns: str) -> Path | None:
            return next((file for pattern in patterns for file in sorted(folder.glob(pattern))), None)

        train, test = find("train.*", "*train2014_questions.json"), find("test.*", "*val2014_questions.json")
        if not train or not test:
            raise UserError(f"{folder} must hold files named train and test, such as `vqa-tf split` writes.")
        return cls(train, find("val.*"), test, novel_words or find("novel_words.txt", "nouns.txt"))


@dataclass(frozen=True)
class Steps:
    settings: ExperimentSettings
    tables: dict[str, dict[str, Any]]
    """The recipe's settings for each command."""
    split: Split
    out: Path

    def model(self, row: Row, own_settings: dict[str, Any], seed: int) -> Path:
        common = {"seed": seed, "runs": self.out / "runs"}
        members = []
        for features in row.features or [self.tables["train"].get("features")]:
            if row.attributes:
                features = str(self._attributes(row, features, common))
            start = {} if row.vocab == "train" else {"vocab": self._vocabulary(row.vocab)}
            if row.aux != "none":
                start = {"init": self._autoencoder(row, features, common)}
            chosen = self.tables["train"] | own_settings | common | start
            chosen |= {"arch": row.arch, "features": features, "val": self.split.val}
            if row.word_vectors:
                chosen["vectors"] = self.settings.glove if row.word_vectors == "glove" else self.settings.vectors
            members.append(vqa_tf.train(self.split.train, **chosen))
        if len(members) == 1:
            return members[0]
        name = f"fusion-{digest([folder_digest(member) for member in members])[:8]}"
        return vqa_tf.fuse(members, self.out / "runs" / name, val=self.split.val)

    def _vocabulary(self, kind: str) -> Path:
        chosen = self.tables["vocab"] | {"setting": "general" if kind == "expanded" else kind}
        if kind == "oracle":
            chosen["novel_words"] = self.split.novel_words
        elif kind != "train":
            chosen |= {"corpus": self.settings.corpus, "vectors": self.settings.vectors}
        return self._file(f"{chosen['setting']}.txt", vqa_tf.make_vocabulary, self.split.train, chosen)

    def _autoencoder(self, row: Row, features: str | None, common: dict[str, Any]) -> Path:
        chosen = self.tables["pretrain_ae"] | common | {"arch": row.arch}
        text = chosen | {"corpus": self.settings.corpus, "novel_words": self.split.novel_words}
        if row.vocab == "expanded":  # from the training words, so that it is not told the novel ones
            small = vqa_tf.pretrain_ae(**text, vocab=self._vocabulary("train"))
            text |= {"init": small.folder, "vectors": self.settings.vectors}
        vocabulary = self._vocabulary(row.vocab)
        folder = vqa_tf.pretrain_ae(**text, vocab=vocabulary).folder
        if row.aux == "text":
            return folder
        pairing = self.tables["pair"] | {"corpus": self.settings.corpus, "vocab": vocabulary}
        pairs = self._file("pairs.jsonl", vqa_tf.make_pairs, self.settings.classes, pairing)
        return vqa_tf.pretrain_ae(**chosen, init=folder, pairs=pairs, features=features).folder

    def _attributes(self, row: Row, features: str | None, common: dict[str, Any]) -> Path:
        captions = [*self.settings.captions, *(self.settings.more_captions if row.attributes == "novel+more" else ())]
        chosen = ({"features": features} if row.features else {}) | self.tables["train_attributes"] | common
        chosen["novel_words"] = None if row.attributes == "common" else self.split.novel_words
        return vqa_tf.train_attributes(captions, **chosen, exclude=self.split.test)

    def _file(self, name: str, make: Callable[..., Any], source: Path | None, settings: dict[str, Any]) -> Path:
        """A file named after what it was made from, so that it is made again only when that changes."""
        file = self.out / "inputs" / f"{digest(_contents([source, settings]))[:8]}-{name}"
        if not file.exists():
            make(source, file, **settings)
        return file


def _contents(value: Any) -> Any:
    """`value` with each file replaced by its hash, and each folder by its files' names, sizes and dates."""
    if isinstance(value, dict):
        return {name: _contents(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_contents(item) for item in value]
    if isinstance(value, Path) and value.is_dir():
        return [(file, (status := file.stat()).st_size, status.st_mtime_ns) for file in sorted(value.rglob("*"))]
    return file_digest(value).hex() if isinstance(value, Path) and value.is_file() else value
