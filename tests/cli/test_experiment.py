import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import vqa_tf
from tests import toy
from tests.tiny_english import TinyEnglish
from vqa_tf.cli import experiment
from vqa_tf.cli.experiment_table import as_csv
from vqa_tf.core.errors import UserError
from vqa_tf.evaluation import evaluate
from vqa_tf.settings.toml_files import read_toml, recipe_file
from vqa_tf.settings.training import AttributeSettings, ExperimentRow, PretrainSettings, TrainSettings


@pytest.fixture
def inputs(data, monkeypatch, without_gensim):
    """Toy stand-ins for all that the thesis's grid reads: ten answers and choices, text, classes and labels."""
    monkeypatch.setattr(evaluate, "nltk_english", TinyEnglish)
    Path("split").mkdir()
    for name in ("train", "test"):
        rows = list(csv.DictReader((data / f"{name}.csv").read_text().splitlines()))[:24]
        records = [
            {
                "image": str(data / row["image"]),
                "question": row["question"].replace("band", "kite" if name == "test" else "band"),
                "answers": [row["answer"]] * 10,
                "choices": [*toy.COLOURS, *toy.SIDES],
            }
            for row in rows
        ]
        Path(f"split/{name}.json").write_text(json.dumps(records))
    Path("split/novel_words.txt").write_text("kite")
    Path("corpus.txt").write_text(
        "".join(
            f"the {colour} {noun} is {side}\n"
            for colour in toy.COLOURS
            for noun in ("band", "kite")
            for side in toy.SIDES
        )
    )
    Path("vectors.txt").write_text("band 1 0\nkite 1 0.1\nthe 0 1\n")
    for word in ("band", "kite"):
        shutil.copytree(data / "test", f"classes/{word}")
    for name, first in (("labels.csv", 0), ("more.csv", 4)):
        toy.write_csv(
            Path(name),
            [(data / f"train/train{index}.png", "band|kite") for index in range(first, first + 4)],
            ("image", "labels"),
        )
    return {
        "data": "split",
        "original": "split",
        "corpus": "corpus.txt",
        "vectors": "vectors.txt",
        "classes": "classes",
        "captions": "labels.csv",
        "more_captions": "more.csv",
    }


@pytest.mark.usefixtures("tensorflow_text")
def test_every_row_of_the_thesis_gives_each_step_valid_settings_and_the_right_inputs(inputs, monkeypatch):
    """Tracing a graph takes seconds however small it is, so here the steps only note what they are given."""
    steps = {}

    def step(name, settings):
        def run(*sources, **options):
            settings.of(options)
            steps[folder := Path(f"{name}{len(steps)}")] = options | {"sources": sources}
            return SimpleNamespace(folder=folder) if name == "pretrain_ae" else folder

        monkeypatch.setattr(vqa_tf, name, run)

    step("train", TrainSettings)
    step("pretrain_ae", PretrainSettings)
    step("train_attributes", AttributeSettings)
    monkeypatch.setattr(experiment, "folder_digest", str)
    monkeypatch.setattr(vqa_tf, "fuse", lambda members, *_, **__: members)
    models = []
    monkeypatch.setattr(experiment, "_evaluate_model", lambda model, *_: models.append(model) or {"overall": 1.0})
    shutil.copytree("split", "original")
    vqa_tf.run_experiment("thesis-grid", **inputs | {"original": "original"}, seeds=0, out="out")

    rows = [ExperimentRow.of(entry) for entry in read_toml(recipe_file("thesis-grid"))["row"]]
    assert len(rows) == len(models) == 2 + 2 * 20 + 3
    for row, model in zip(rows, models, strict=True):
        members = [steps[member] for member in (model if isinstance(model, list) else [model])]
        assert members[0]["sources"] == (Path("split" if row.split == "novel" else "original", "train.json"),)
        if row.attributes:
            attributes = steps[Path(members[0]["features"])]
            assert bool(attributes["novel_words"]) == (row.attributes != "common")
            assert len(attributes["sources"][0]) == 1 + (row.attributes == "novel+more")
        else:
            assert [member["features"] for member in members] == list(row.features)
        chain = [members[-1]]
        while "init" in chain[-1]:
            chain.append(steps[chain[-1]["init"]])
        assert {link["arch"] for link in chain} == {row.arch}
        assert [link["features"] for link in chain if "pairs" in link] == list(row.features) * (row.aux == "text+im")
        expected = [] if (row.aux, row.vocab) == ("none", "train") else [row.vocab]
        if row.vocab == "expanded":
            expected = ["general", "train"]
        assert [link["vocab"].stem.partition("-")[2] for link in chain if "vocab" in link] == expected
        assert len(chain) == 1 + {"none": 0, "text": 1, "text+im": 2}[row.aux] + (row.vocab == "expanded")


@pytest.mark.usefixtures("tensorflow_text")
def test_rows_that_take_each_path_of_the_thesis_run_at_toy_size(inputs, outside_features, monkeypatch):
    grid = read_toml(recipe_file("thesis-grid"))
    text = json.dumps(grid).replace("vgg16", "thumbnail").replace("inception", outside_features["hub"])
    grid, tiny = json.loads(text), {"embedding_size": 4, "lstm_size": 4, "steps": 1, "batch_size": 8}
    grid["train"] |= tiny
    grid["pretrain_ae"] |= tiny
    grid["train_attributes"] |= {"features": "thumbnail", "vgg_head": False, "hidden_size": 4, "steps": 1}
    names = ["A1.n", "A1.t", "A2.k", "1655 MS+VG"]  # expansion and pairs, late fusion, Architecture 2, attributes

    monkeypatch.setattr(experiment, "read_toml", lambda _: grid)
    vqa_tf.run_experiment("thesis-grid", **inputs, only=names, seeds=0, out="out")
    rows = list(csv.DictReader(next(Path("out").glob("results-*.csv")).read_text().splitlines()))
    assert [row["row"] for row in rows] == names
    assert all(
        0 <= float(row[column]) <= 100
        for row in rows
        for column in ("overall", "novel", "MC overall", "new photos: other")
    )


@pytest.mark.parametrize(
    ("answers", "options", "rule"), [(1, {}, "exact"), (10, {}, "current"), (1, {"rule": "normalized"}, "normalized")]
)
def test_an_experiment_keeps_the_papers_rule_unless_its_recipe_names_one(answers, options, rule):
    Path("q.json").write_text(json.dumps([{"image": "a.png", "question": "Why?", "answers": ["so"] * answers}]))
    assert experiment._with_rule(options, Path("q.json")) == {"rule": rule}


def test_the_reports_table_has_a_column_for_each_epoch_asked_for(inputs, monkeypatch):
    shutil.copy("split/test.json", "split/val.json")
    grid = read_toml(recipe_file("report-table"))
    grid["train"] |= {"features": "thumbnail", "lstm_size": 4, "fusion_size": 4, "epochs": 2}
    monkeypatch.setattr(experiment, "read_toml", lambda _: dict(grid))
    with pytest.raises(UserError, match="needs --glove"):
        vqa_tf.run_experiment("report-table", **inputs)
    vqa_tf.run_experiment("report-table", **inputs, glove="vectors.txt", at_epochs=[2, 3], out="out")
    rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    last = [file.read_text().splitlines()[-1].split(",")[-1] for file in Path("out").rglob("history.csv")]
    assert len(rows) == 5 and "epoch 3 (val)" not in rows[0]
    assert {row["epoch 2 (val)"] for row in rows} == {f"{float(score):.2f}" for score in last}


def test_a_grid_gives_the_spread_reuses_its_work_and_keeps_names_as_text(inputs, capsys):
    Path("grid.toml").write_text(
        'seeds = [0, 1]\nrow = [{ name = "=1+1|<b>", features = "thumbnail", lstm_size = 4 }]\n'
        "[train]\nsteps = 2\nembedding-size = 4\n"
    )
    table = vqa_tf.run_experiment("grid.toml", data="split")
    assert r"=1+1\|\<b\>" in table and "±" in table and Path("runs/grid/results.md").read_text().strip() == table
    (row,) = csv.DictReader(Path("runs/grid/results.csv").read_text().splitlines())
    assert (row["row"], row["seeds"]) == ("'=1+1|<b>", "2")
    scores = [
        vqa_tf.evaluate("split/test.json", run, open_ended=True)["overall"] for run in Path("runs/grid/runs").iterdir()
    ]
    assert (float(row["overall"]), float(row["overall sd"])) == pytest.approx(
        (np.mean(scores), np.std(scores, ddof=1)), abs=0.01
    )
    vqa_tf.run_experiment("grid.toml", data="split", only="=1+1|<b>", seeds=0)
    assert Path("runs/grid/results.md").read_text().strip() == table
    capsys.readouterr()
    assert vqa_tf.run_experiment("grid.toml", data="split") == table
    assert capsys.readouterr().err.count("already finished") == 2


@pytest.mark.parametrize("grid", ["small", "one-at-a-time", "thesis-grid"])
def test_a_missing_input_is_named_before_anything_runs(grid):
    with pytest.raises(UserError, match="needs --corpus"):
        vqa_tf.run_experiment(grid, data="split", original="split")
    assert not Path("runs").exists()


@pytest.mark.parametrize("row", ["A1.l", "A1.m"])
def test_a_row_that_would_train_word_vectors_is_named_before_anything_runs(row, inputs, without_gensim):
    with pytest.raises(UserError, match=f"Row {row} of one-at-a-time.toml {without_gensim}"):
        vqa_tf.run_experiment("one-at-a-time", **inputs | {"vectors": None}, only=["question only", row])
    assert not Path("runs").exists()


@pytest.mark.parametrize(("name", "cell"), [("@A1", "'@A1"), ("\t-A1", "'\t'-A1"), ("a;=A1", "a;'=A1"), ("a-b", "a-b")])
def test_no_part_of_a_name_becomes_a_formula(name, cell):
    (row,) = csv.DictReader(as_csv([(ExperimentRow(name=name), [{"overall": 1.0}])]).splitlines())
    assert row["row"] == cell


def test_a_stopped_run_leaves_the_earlier_table_whole(inputs, monkeypatch):
    Path("grid.toml").write_text('seeds = [0]\nrow = [{ name = "a" }, { name = "b" }]')
    monkeypatch.setattr(experiment.RowTrainer, "model", lambda *_: None)
    scores = iter([{"overall": 1.0}] * 3)
    monkeypatch.setattr(experiment, "_evaluate_model", lambda *_: next(scores))
    table = vqa_tf.run_experiment("grid.toml", data="split", out="out")
    assert sorted(file.name for file in Path("out").iterdir()) == ["results.csv", "results.md"]
    with pytest.raises(StopIteration):
        vqa_tf.run_experiment("grid.toml", data="split", out="out")
    assert Path("out/results.md").read_text().strip() == table and "| a " in Path("out/results-so-far.md").read_text()
