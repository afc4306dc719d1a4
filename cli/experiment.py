"""`experiment`: a recipe's rows over several seeds, as a table."""

from pathlib import Path
from typing import Any

import vqa_tf
from vqa_tf.cli.experiment_steps import Split, Steps
from vqa_tf.cli.experiment_table import Results, Scores, as_csv, as_markdown, scores_at, scores_of
from vqa_tf.errors import UserError
from vqa_tf.files import require_writable, write_files, write_text
from vqa_tf.hashing import digest
from vqa_tf.progress import say
from vqa_tf.settings.experiment import ExperimentSettings, Row
from vqa_tf.settings.fields import flag
from vqa_tf.settings.fitting import RUNS
from vqa_tf.settings.toml_files import read_toml, recipe_file
from vqa_tf.settings.training import TrainSettings
from vqa_tf.text.word_vectors import require_gensim

_COMMANDS = ("split", "vocab", "pair", "pretrain_ae", "train_attributes", "train", "evaluate")


def run_experiment(grid: str | Path, **given: Any) -> str:
    """Run a recipe, write results.md and results.csv, and return the Markdown.

    The arguments are those of `ExperimentSettings`, and override the recipe's own.
    """
    file = recipe_file(grid)
    content = read_toml(file)
    tables = {command: content.pop(command, {}) for command in _COMMANDS}
    for command in (command for command, table in tables.items() if not isinstance(table, dict)):
        raise UserError(f"In {file}, {command} must be a table; write its settings under [{command}].")
    entries = content.pop("row", [])
    settings = ExperimentSettings.of(content | {name: value for name, value in given.items() if value is not None})
    rows = _rows(file, entries, tables["train"], settings)
    out = settings.out or RUNS / file.stem
    require_writable(out / "results.md")
    splits = _splits(settings, tables["split"], out)

    table = f"results-{digest(sorted(settings.only))[:8]}" if settings.only else "results"  # a part spares the whole
    so_far = out / f"{table}-so-far.md"  # a run that is stopped must not cut an earlier table short
    results: Results = []
    for row, own_settings in rows:
        steps, seeds = Steps(settings, tables, splits[row.split], out), []
        for seed in settings.seeds:
            say(f"row {row.name}, seed {seed}")
            model = steps.model(row, own_settings, seed)
            seeds.append(_scores(model, steps.split, tables["evaluate"]) | scores_at(model, settings.at_epochs))
        results.append((row, seeds))
        write_text(so_far, as_markdown(results) + "\n", overwrite=True)
    texts = {out / f"{table}.md": as_markdown(results) + "\n", out / f"{table}.csv": as_csv(results)}
    write_files(texts, overwrite=True)
    so_far.unlink(missing_ok=True)
    say(f"wrote {out / table}.md and .csv")
    return as_markdown(results)


def _rows(
    file: Path, entries: Any, shared: dict[str, Any], settings: ExperimentSettings
) -> list[tuple[Row, dict[str, Any]]]:
    """The chosen rows, each with its own settings for `train`. All are checked before the first runs."""
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UserError(f"{file} has no [[row]] tables, so it is not an experiment.")
    rows = []
    for number, entry in enumerate(entries, start=1):
        defaults = {"name": number} | ({"arch": shared["arch"]} if "arch" in shared else {})
        row = Row.of(defaults | {name: value for name, value in entry.items() if name in Row.names()})
        own = {name: value for name, value in entry.items() if name not in Row.names()}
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
            require_gensim(f"Row {row.name} of {file.name}")
    return rows


def _splits(settings: ExperimentSettings, splitting: dict[str, Any], out: Path) -> dict[str, Split]:
    assert settings.data
    folder = settings.data
    if not folder.is_dir():
        folder = out / "split"
        say(vqa_tf.split(settings.data, folder, **{"novel_words": settings.novel_words} | splitting))
    splits = {"novel": Split.in_folder(folder, settings.novel_words)}
    return splits | ({"original": Split.in_folder(settings.original)} if settings.original else {})


def _scores(folder: Path, split: Split, settings: dict[str, Any]) -> Scores:
    from vqa_tf.tensorflow_setup import keras

    model = vqa_tf.load_model(folder)
    on_test = settings | {"novel_words": split.novel_words}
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
