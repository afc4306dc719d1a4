"""`experiment`: a recipe's rows over several seeds, as a table."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import vqa_tf
from vqa_tf.cli.experiment_table import Results, Scores, as_csv, as_markdown, scores_at, scores_of
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import digest, file_digest
from vqa_tf.core.manifest import folder_digest
from vqa_tf.core.outputs import check_writable, write_files, write_text
from vqa_tf.settings.base import flag
from vqa_tf.settings.options import ExperimentOptions
from vqa_tf.settings.toml_files import read_toml, recipe_file
from vqa_tf.settings.training import RUNS, ExperimentRow, ExperimentSettings, TrainSettings
from vqa_tf.text.word_vectors import check_gensim

_COMMANDS = ("split", "vocab", "pair", "pretrain_ae", "train_attributes", "train", "evaluate")


def run_experiment(grid: str | Path, **options: Unpack[ExperimentOptions]) -> str:
    """Run a recipe, write results.md and results.csv, and return the Markdown.

    The arguments are those of `ExperimentSettings`, and override the recipe's own.
    """
    file = recipe_file(grid)
    content = read_toml(file)
    tables = {command: content.pop(command, {}) for command in _COMMANDS}
    for command in (command for command, table in tables.items() if not isinstance(table, dict)):
        raise UserError(f"In {file}, {command} must be a table; write its settings under [{command}].")
    entries = content.pop("row", [])
    settings = ExperimentSettings.of(content | {name: value for name, value in options.items() if value is not None})
    rows = _rows(file, entries, tables["train"], settings)
    out = settings.out or RUNS / file.stem
    check_writable(out / "results.md")
    splits = _splits(settings, tables["split"], out)

    table = f"results-{digest(sorted(settings.only))[:8]}" if settings.only else "results"  # a part spares the whole
    so_far = out / f"{table}-so-far.md"  # a run that is stopped must not cut an earlier table short
    results: Results = []
    for row, extra_settings in rows:
        steps, seeds = Steps(settings, tables, splits[row.split], out), []
        for seed in settings.seeds:
            log(f"row {row.name}, seed {seed}")
            model = steps.model(row, extra_settings, seed)
            seeds.append(_scores(model, steps.split, tables["evaluate"]) | scores_at(model, settings.at_epochs))
        results.append((row, seeds))
        write_text(so_far, as_markdown(results) + "\n", overwrite=True)
    texts = {out / f"{table}.md": as_markdown(results) + "\n", out / f"{table}.csv": as_csv(results)}
    write_files(texts, overwrite=True)
    so_far.unlink(missing_ok=True)
    log(f"wrote {out / table}.md and .csv")
    return as_markdown(results)


def _rows(
    file: Path, entries: Any, shared: dict[str, Any], settings: ExperimentSettings
) -> list[tuple[ExperimentRow, dict[str, Any]]]:
    """The chosen rows, each with its own settings for `train`. All are checked before the first runs."""
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UserError(f"{file} has no [[row]] tables, so it is not an experiment.")
    rows = []
    for number, entry in enumerate(entries, start=1):
        defaults = {"name": number} | ({"arch": shared["arch"]} if "arch" in shared else {})
        row = ExperimentRow.of(
            defaults | {name: value for name, value in entry.items() if name in ExperimentRow.model_fields}
        )
        own = {name: value for name, value in entry.items() if name not in ExperimentRow.model_fields}
        TrainSettings.of(shared | own | {"arch": row.arch})
        rows.append((row, own))
    for name in set(settings.only) - {row.name for row, _ in rows}:
        raise UserError(f"{file} has no row {name!r}; it has {', '.join(row.name for row, _ in rows)}.")
    rows = [(row, own) for row, own in rows if row.name in settings.only or not settings.only]
    for row, _ in rows:
        needs = {
            "data": True,
            "corpus": row.aux != "none" or row.vocab not in ("train", "oracle"),
            "vectors": row.word_vectors == "word2vec",
            "glove": row.word_vectors == "glove",
            "classes": row.aux == "text+im",
            "captions": row.attributes,
            "more_captions": row.attributes == "novel+more",
            "original": row.split == "original",
        }
        for name, is_needed in needs.items():
            if is_needed and not getattr(settings, name):
                raise UserError(f"Row {row.name} of {file.name} needs {flag(name)}; give it, or pick rows with --only.")
        if row.vocab in ("general", "expanded") and not settings.vectors:
            check_gensim(f"Row {row.name} of {file.name}")
    return rows


def _splits(settings: ExperimentSettings, splitting: dict[str, Any], out: Path) -> dict[str, Split]:
    assert settings.data
    folder = settings.data
    if not folder.is_dir():
        folder = out / "split"
        options: dict[str, Any] = {"novel_words": settings.novel_words} | splitting
        log(vqa_tf.split(settings.data, folder, **options))
    splits = {"novel": Split.in_folder(folder, settings.novel_words)}
    return splits | ({"original": Split.in_folder(settings.original)} if settings.original else {})


def _scores(folder: Path, split: Split, settings: dict[str, Any]) -> Scores:
    from vqa_tf.core.tensorflow_setup import keras

    model = vqa_tf.load_model(folder)
    on_test: dict[str, Any] = settings | {"novel_words": split.novel_words}
    as_written = vqa_tf.evaluate(split.test, model, **on_test)
    scores = scores_of(as_written)
    if "multiple choice" in as_written["task"]:
        scores = scores_of(vqa_tf.evaluate(split.test, model, **on_test, open_ended=True)) | scores_of(
            as_written, "MC "
        )
    if split.val:
        scores["known (val)"] = vqa_tf.evaluate(split.val, model, **settings, open_ended=True)["overall"]
    keras.backend.clear_session()  # or every row's graphs would stay in memory
    return scores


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

    def model(self, row: ExperimentRow, extra_settings: dict[str, Any], seed: int) -> Path:
        common = {"seed": seed, "runs": self.out / "runs"}
        members = []
        for features in row.features or [self.tables["train"].get("features")]:
            if row.attributes:
                features = str(self._attributes(row, features, common))
            start = {} if row.vocab == "train" else {"vocab": self._vocabulary(row.vocab)}
            if row.aux != "none":
                start = {"init": self._autoencoder(row, features, common)}
            chosen: dict[str, Any] = self.tables["train"] | extra_settings | common | start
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

    def _autoencoder(self, row: ExperimentRow, features: str | None, common: dict[str, Any]) -> Path:
        chosen: dict[str, Any] = self.tables["pretrain_ae"] | common | {"arch": row.arch}
        text: dict[str, Any] = chosen | {"corpus": self.settings.corpus, "novel_words": self.split.novel_words}
        if row.vocab == "expanded":  # from the training words, so that it is not told the novel ones
            small = vqa_tf.pretrain_ae(**text, vocab=self._vocabulary("train"))
            text |= {"init": small.folder, "vectors": self.settings.vectors}
        vocabulary = self._vocabulary(row.vocab)
        folder = vqa_tf.pretrain_ae(**text, vocab=vocabulary).folder
        if row.aux == "text":
            return folder
        pairing = self.tables["pair"] | {"corpus": self.settings.corpus, "vocab": vocabulary}
        pairs = self._file("pairs.jsonl", vqa_tf.make_pairs, self.settings.classes, pairing)
        chosen |= {"init": folder, "pairs": pairs, "features": features}
        return vqa_tf.pretrain_ae(**chosen).folder

    def _attributes(self, row: ExperimentRow, features: str | None, common: dict[str, Any]) -> Path:
        captions = [*self.settings.captions, *(self.settings.more_captions if row.attributes == "novel+more" else ())]
        chosen: dict[str, Any] = (
            ({"features": features} if row.features else {}) | self.tables["train_attributes"] | common
        )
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
