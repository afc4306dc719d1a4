"""The `experiment` command, which trains each row of a recipe with several seeds and tabulates the scores."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import vqa_tf
from vqa_tf.cli.experiment_table import Results, Scores, as_csv, as_markdown, epoch_scores, scores_of
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import digest, file_digest
from vqa_tf.core.manifest import folder_digest
from vqa_tf.core.outputs import check_writable, write_files, write_text
from vqa_tf.data.reading import read_questions
from vqa_tf.evaluation.rules import can_vote
from vqa_tf.settings.answering import EvaluateSettings
from vqa_tf.settings.base import flag
from vqa_tf.settings.options import ExperimentOptions
from vqa_tf.settings.toml_files import read_toml, recipe_file
from vqa_tf.settings.training import RUNS, ExperimentRow, ExperimentSettings, TrainSettings
from vqa_tf.text.word_vectors import check_gensim

_COMMANDS = ("split", "vocab", "pair", "pretrain_ae", "train_attributes", "train", "evaluate")


def run_experiment(grid: str | Path, **options: Unpack[ExperimentOptions]) -> str:
    """Train and evaluate a recipe's rows, and write results.md and results.csv.

    Args:
        grid: The name of a built-in recipe, or a TOML file with `[[row]]` tables.
        **options: The command's options, such as `data` and `seeds`. They override the recipe's.

    Returns:
        The table of results as Markdown.

    Example:
        >>> table = vqa_tf.run_experiment("thesis-grid", data="split", corpus="corpus.txt", only=["A1.c"])
    """
    file = recipe_file(grid)
    content = read_toml(file)
    tables = {command: content.pop(command, {}) for command in _COMMANDS}
    for command in (command for command, table in tables.items() if not isinstance(table, dict)):
        raise UserError(f"In {file}, {command} must be a table; write its settings under [{command}].")
    entries = content.pop("row", [])
    settings = ExperimentSettings.of(content | {name: value for name, value in options.items() if value is not None})
    rows = _selected_rows(file, entries, tables["train"], settings)
    out = settings.out or RUNS / file.stem
    check_writable(out / "results.md")
    splits = _find_splits(settings, tables["split"], out)

    table = f"results-{digest(sorted(settings.only))[:8]}" if settings.only else "results"  # keeps the full table
    so_far = out / f"{table}-so-far.md"  # a run that is stopped must not cut an earlier table short
    results: Results = []
    for row, extra_settings in rows:
        trainer, seeds = RowTrainer(settings, tables, splits[row.split], out), []
        for seed in settings.seeds:
            log(f"row {row.name}, seed {seed}")
            model = trainer.model(row, extra_settings, seed)
            seeds.append(
                _evaluate_model(model, trainer.split, tables["evaluate"]) | epoch_scores(model, settings.at_epochs)
            )
        results.append((row, seeds))
        write_text(so_far, as_markdown(results) + "\n", overwrite=True)
    texts = {out / f"{table}.md": as_markdown(results) + "\n", out / f"{table}.csv": as_csv(results)}
    write_files(texts, overwrite=True)
    so_far.unlink(missing_ok=True)
    log(f"wrote {out / table}.md and .csv")
    return as_markdown(results)


def _selected_rows(
    file: Path, entries: Any, shared: dict[str, Any], settings: ExperimentSettings
) -> list[tuple[ExperimentRow, dict[str, Any]]]:
    """Return the rows to run, each with its extra settings for `train`. All are checked before the first runs."""
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UserError(f"{file} has no [[row]] tables, so it is not an experiment.")
    rows = []
    for number, entry in enumerate(entries, start=1):
        defaults = {"name": number} | ({"arch": shared["arch"]} if "arch" in shared else {})
        row = ExperimentRow.of(
            defaults | {name: value for name, value in entry.items() if name in ExperimentRow.model_fields}
        )
        extra_settings = {name: value for name, value in entry.items() if name not in ExperimentRow.model_fields}
        TrainSettings.of(shared | extra_settings | {"arch": row.arch})
        rows.append((row, extra_settings))
    for name in set(settings.only) - {row.name for row, _ in rows}:
        raise UserError(f"{file} has no row {name!r}; it has {', '.join(row.name for row, _ in rows)}.")
    rows = [(row, extra_settings) for row, extra_settings in rows if row.name in settings.only or not settings.only]
    for row, _ in rows:
        needs = {
            "data": True,
            "corpus": _reads_corpus(row),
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
    if any(_reads_corpus(row) for row, _ in rows):
        from vqa_tf.text.corpus import import_tensorflow_text  # brings in TensorFlow

        import_tensorflow_text()
    return rows


def _reads_corpus(row: ExperimentRow) -> bool:
    return row.aux != "none" or row.vocab not in ("train", "oracle")


def _find_splits(settings: ExperimentSettings, split_options: dict[str, Any], out: Path) -> dict[str, Split]:
    """Return the data splits by name. If `--data` is one file, split it first."""
    assert settings.data
    folder = settings.data
    if not folder.is_dir():
        folder = out / "split"
        options: dict[str, Any] = {"novel_words": settings.novel_words} | split_options
        log(vqa_tf.split(settings.data, folder, **options))
    splits = {"novel": Split.in_folder(folder, settings.novel_words)}
    return splits | ({"original": Split.in_folder(settings.original)} if settings.original else {})


def _evaluate_model(folder: Path, split: Split, options: dict[str, Any]) -> Scores:
    """Return the table's columns for one model."""
    from vqa_tf.core.tensorflow_setup import keras

    model = vqa_tf.load_model(folder).as_written()  # the papers answer every row
    test_options: dict[str, Any] = _with_rule(options, split.test) | {"novel_words": split.novel_words}
    summary = vqa_tf.evaluate(split.test, model, **test_options)
    scores = scores_of(summary)
    if "multiple choice" in summary["task"]:
        scores = scores_of(vqa_tf.evaluate(split.test, model, **test_options, open_ended=True)) | scores_of(
            summary, "MC "
        )
    if split.val:
        val_options = _with_rule(options, split.val)
        scores["known (val)"] = vqa_tf.evaluate(split.val, model, **val_options, open_ended=True)["overall"]
    keras.backend.clear_session()  # or every row's graphs would stay in memory
    return scores


def _with_rule(options: dict[str, Any], data: Path) -> dict[str, Any]:
    """Add the papers' rule, unless the recipe names one: VQA's if every row allows it, and otherwise exact match."""
    if options.get("rule"):
        return options
    examples = read_questions(data, EvaluateSettings.of(options), need_answers=True).examples
    return options | {"rule": "current" if all(map(can_vote, examples)) else "exact"}


@dataclass(frozen=True)
class Split:
    """The files of one split of the data."""

    train: Path
    val: Path | None
    test: Path
    novel_words: Path | None

    @classmethod
    def in_folder(cls, folder: Path, novel_words: Path | None = None) -> Split:
        """Find the files that `split` writes, files named like them, or the official VQA files."""

        def find(*patterns: str) -> Path | None:
            return next((file for pattern in patterns for file in sorted(folder.glob(pattern))), None)

        train, test = find("train.*", "*train2014_questions.json"), find("test.*", "*val2014_questions.json")
        if not train or not test:
            raise UserError(f"{folder} must hold files named train and test, such as `vqa-tf split` writes.")
        return cls(train, find("val.*"), test, novel_words or find("novel_words.txt", "nouns.txt"))


@dataclass(frozen=True)
class RowTrainer:
    """Trains the model of one row, after making the vocabulary, autoencoder or attributes that it needs."""

    settings: ExperimentSettings
    tables: dict[str, dict[str, Any]]
    """The recipe's settings for each command."""
    split: Split
    out: Path

    def model(self, row: ExperimentRow, extra_settings: dict[str, Any], seed: int) -> Path:
        """Train the row's model and return its folder. A row with several features gives a late fusion."""
        common = {"seed": seed, "runs": self.out / "runs"}
        members = []
        for features in row.features or [self.tables["train"].get("features")]:
            if row.attributes:
                features = str(self._attributes(row, features, common))
            start = {} if row.vocab == "train" else {"vocab": self._vocabulary(row.vocab)}
            if row.aux != "none":
                start = {"init": self._autoencoder(row, features, common)}
            options: dict[str, Any] = self.tables["train"] | extra_settings | common | start
            options |= {"arch": row.arch, "features": features, "val": self.split.val}
            if row.arch == "grounded":
                options["novel_words"] = self.split.novel_words
            if row.word_vectors:
                options["vectors"] = self.settings.glove if row.word_vectors == "glove" else self.settings.vectors
            members.append(vqa_tf.train(self.split.train, **options))
        if len(members) == 1:
            return members[0]
        name = f"fusion-{digest([folder_digest(member) for member in members])[:8]}"
        return vqa_tf.fuse(members, self.out / "runs" / name, val=self.split.val)

    def _vocabulary(self, kind: str) -> Path:
        options = self.tables["vocab"] | {"setting": "general" if kind == "expanded" else kind}
        if kind == "oracle":
            options["novel_words"] = self.split.novel_words
        elif kind != "train":
            options |= {"corpus": self.settings.corpus, "vectors": self.settings.vectors}
        return self._cached_file(f"{options['setting']}.txt", vqa_tf.make_vocabulary, self.split.train, options)

    def _autoencoder(self, row: ExperimentRow, features: str | None, common: dict[str, Any]) -> Path:
        options: dict[str, Any] = self.tables["pretrain_ae"] | common | {"arch": row.arch}
        text_options: dict[str, Any] = options | {"corpus": self.settings.corpus, "novel_words": self.split.novel_words}
        if row.vocab == "expanded":  # from the training words, so that it is not told the novel ones
            small = vqa_tf.pretrain_ae(**text_options, vocab=self._vocabulary("train"))
            text_options |= {"init": small.folder, "vectors": self.settings.vectors}
        vocabulary = self._vocabulary(row.vocab)
        folder = vqa_tf.pretrain_ae(**text_options, vocab=vocabulary).folder
        if row.aux == "text":
            return folder
        pair_options = self.tables["pair"] | {"corpus": self.settings.corpus, "vocab": vocabulary}
        pairs = self._cached_file("pairs.jsonl", vqa_tf.make_pairs, self.settings.classes, pair_options)
        options |= {"init": folder, "pairs": pairs, "features": features}
        return vqa_tf.pretrain_ae(**options).folder

    def _attributes(self, row: ExperimentRow, features: str | None, common: dict[str, Any]) -> Path:
        captions = [*self.settings.captions, *(self.settings.more_captions if row.attributes == "novel+more" else ())]
        options: dict[str, Any] = (
            ({"features": features} if row.features else {}) | self.tables["train_attributes"] | common
        )
        options["novel_words"] = None if row.attributes == "common" else self.split.novel_words
        return vqa_tf.train_attributes(captions, **options, exclude=self.split.test)

    def _cached_file(self, name: str, make: Callable[..., Any], source: Path | None, options: dict[str, Any]) -> Path:
        """Return the file that `make` writes. Its name holds a hash of its inputs, so it is remade if they change."""
        file = self.out / "inputs" / f"{digest(_fingerprint([source, options]))[:8]}-{name}"
        if not file.exists():
            make(source, file, **options)
        return file


def _fingerprint(value: Any) -> Any:
    """Return `value` with each file replaced by its hash, and each folder by its files' names, sizes and dates."""
    if isinstance(value, dict):
        return {name: _fingerprint(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_fingerprint(item) for item in value]
    if isinstance(value, Path) and value.is_dir():
        return [(file, (status := file.stat()).st_size, status.st_mtime_ns) for file in sorted(value.rglob("*"))]
    return file_digest(value).hex() if isinstance(value, Path) and value.is_file() else value
