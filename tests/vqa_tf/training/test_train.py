import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

import vqa_tf
from tests import toy
from vqa_tf.answering.loading import READY, model_folder
from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.data.reading import read_questions
from vqa_tf.data.splitting import split_off_validation
from vqa_tf.data.writing import examples_as_json_lines
from vqa_tf.settings.training import ARCHITECTURE_NAMES
from vqa_tf.training import loop
from vqa_tf.training.answer_task import answer_targets, soft_cross_entropy
from vqa_tf.training.batches import shuffled_by_photo
from vqa_tf.training.plan import plan_training
from vqa_tf.training.validation import Validation


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("arch", ARCHITECTURE_NAMES)
def test_a_model_learns_what_only_the_picture_can_tell_it(arch, data, trained):
    assert vqa_tf.evaluate(data / "test.csv", trained(arch=arch))["overall"] == 100


@pytest.mark.parametrize("arch", ["1", "2"])
def test_without_the_picture_it_is_at_chance(arch, data, trained):
    assert vqa_tf.evaluate(data / "test.csv", trained(arch=arch, features="none"))["overall"] == pytest.approx(41.67)


def test_the_stock_lstm_learns_it_too(data, trained):
    assert vqa_tf.evaluate(data / "test.csv", trained(share_prefixes=False))["overall"] == 100


def test_a_twice_interrupted_run_ends_as_an_unbroken_one(data, trained, interrupt_at, capsys):
    settings = toy.SETTINGS | {"steps": 30}
    for step in (7, 18):
        with interrupt_at(step):
            vqa_tf.train(data / "train.csv", **settings)
    folder = vqa_tf.train(data / "train.csv", **settings)
    assert capsys.readouterr().err.count(f"resuming from {folder}") == 2
    assert weights(folder) == weights(trained(steps=30)) != weights(trained(steps=30, seed=1))
    assert (folder / "history.csv").read_text() == (trained(steps=30) / "history.csv").read_text()
    assert list(folder.glob("tensorboard/events*"))


def test_finished_work_is_neither_redone_nor_replaced(data, trained):
    folder = Path(shutil.copytree(trained(), "model"))
    before = {file: file.stat().st_mtime_ns for file in [folder, *folder.rglob("*")]}
    assert vqa_tf.train(data / "train.csv", **toy.SETTINGS, out=folder) == folder
    with pytest.raises(UserError, match="already holds other work"):
        vqa_tf.train(data / "train.csv", **toy.SETTINGS, seed=5, out=folder)
    assert {file: file.stat().st_mtime_ns for file in [folder, *folder.rglob("*")]} == before


@pytest.mark.parametrize(
    ("name", "kept"), [("weights.safetensors", 900), ("weights.safetensors", 0), ("answers.json", 9)]
)
def test_a_finished_folder_that_was_damaged_is_trained_again(name, kept, data, trained, capsys):
    file = Path(shutil.copytree(trained(steps=30), "model"), name)
    file.write_bytes(file.read_bytes()[:kept]) if kept else file.unlink()
    vqa_tf.train(data / "train.csv", **toy.SETTINGS | {"steps": 30}, out="model")
    assert "model is damaged; training it again" in capsys.readouterr().err
    assert file.read_bytes() == (trained(steps=30) / name).read_bytes() and vqa_tf.load_model("model").answers


@pytest.mark.parametrize(
    ("arch", "job"), [("1", "2af4a037d5db275ff293ea8a58486a2c"), ("routed", "7a678f9f5cf608d965f3f1bc251165e8")]
)
def test_a_job_keeps_its_hash_so_that_a_released_run_still_counts_as_finished(arch, job):
    rows = [(f"p/{index}.jpg", f"Is it {index}?", "yes" if index % 2 else "no") for index in range(20)]
    settings = {"arch": arch, "features": "none", "weight_decay": 0, "val": toy.write_csv(Path("val.csv"), rows[16:])}
    assert plan_training(toy.write_csv(Path("q.csv"), rows[:16]), settings).job == job


def test_two_runs_cannot_share_a_folder(data):
    Path("busy").mkdir()
    with FileLock("busy/.lock"), pytest.raises(UserError, match="Another run is writing busy"):
        vqa_tf.train(data / "train.csv", **toy.SETTINGS, out="busy")


def numbered_rows(name, count):
    """Rows that need no photo, each with a word of its own."""
    return toy.write_csv(
        Path(f"{name}.csv"), [(f"{name}{row}.jpg", f"Is it {name}{row}?", row % 2) for row in range(count)]
    )


@pytest.mark.parametrize(("rows", "best"), [(50, 1), (49, 2)])
def test_the_best_epoch_is_kept_unless_a_handful_of_rows_would_choose_it(rows, best, monkeypatch):
    seen, accuracies = [], iter([10.0, 90.0, 20.0])

    def accuracy(self):
        seen.append(loop.weights_of(self._model.network.full_model)["answers/kernel"])
        return next(accuracies)

    monkeypatch.setattr(Validation, "accuracy", accuracy)
    settings = toy.SETTINGS | {"features": "none", "epochs": 3, "val": numbered_rows("v", rows)}
    model = vqa_tf.load_model(vqa_tf.train(numbered_rows("t", 40), **settings))
    kept = loop.weights_of(model.keras_model.network.full_model)["answers/kernel"]
    assert [np.array_equal(kept, kernel) for kernel in seen] == [epoch == best for epoch in range(3)]
    assert (model.manifest["temperature"] == 1) == (rows < 50) and "v0" not in model.metadata.vocabulary.ids


def test_held_out_rows_choose_the_length_and_are_then_learnt_too(monkeypatch, interrupt_at, capsys):
    accuracies = iter([10.0] * 4 + [90.0, 89.0, 20.0])  # the sixth epoch is as good as the best, but for noise
    monkeypatch.setattr(Validation, "accuracy", lambda self: next(accuracies))
    data, settings = (numbered_rows("t", 500), toy.SETTINGS | {"features": "none", "epochs": 7, "batch_size": 10})
    with interrupt_at(299), monkeypatch.context() as patch:
        learning_rate = loop.learning_rate  # the trial has 315 steps, and is let through
        patch.setattr(loop, "learning_rate", lambda *args: 0.01 if args[2] == 315 else learning_rate(*args))
        patch.setattr(loop, "_MAX_UNSAVED_SECONDS", 100)
        vqa_tf.train(data, **settings)
    folder = vqa_tf.train(data, **settings)  # a second trial would run out of accuracies
    log = capsys.readouterr().err
    assert "kept epoch 6" in log and "for 300 steps" in log and "at step 315" in log  # 6 epochs of all 500 rows
    assert not list(folder.glob("*checkpoint*")) and len((folder / "history.csv").read_text().splitlines()) == 1 + 7
    assert vqa_tf.load_model(folder).trained_on.has_rows(read_questions(data).examples).all()


def test_fine_tuning_adds_words_and_answers_and_keeps_the_old(data, trained, tmp_path):
    rows = list(csv.reader((data / "train.csv").read_text().splitlines()))[1:]
    new = [(data / image, "Is it scarlet?", "yes" if answer == "red" else "no") for image, _, answer in rows[::2]]
    toy.write_csv(tmp_path / "new.csv", new)
    barely = vqa_tf.train("new.csv", init=trained(), steps=1, learning_rate=1e-6)
    assert vqa_tf.evaluate(data / "test.csv", barely)["overall"] == 100
    tuned = vqa_tf.train("new.csv", init=trained(), steps=80, learning_rate=0.02)
    replies = [vqa_tf.ask(data / f"test/test{index}.png", "Is it scarlet?", tuned)[0] for index in range(3)]
    assert [(reply.answer, reply.unknown_words) for reply in replies] == [("yes", []), ("no", []), ("no", [])]
    with pytest.raises(UserError, match="--lstm-size 16, not 32"):
        vqa_tf.train("new.csv", init=trained(), lstm_size=32)
    with pytest.raises(UserError, match="--features thumbnail, not none"):
        vqa_tf.train("new.csv", init=trained(), features="none")


def test_the_thesis_recipe_gives_the_papers_settings_and_yields_to_flags(data):
    one, two = (
        plan_training(data / "train.csv", {"recipe": "thesis", "arch": arch, "features": "none", "steps": 9}).settings
        for arch in (1, 2)
    )
    assert (one.embedding_size, one.lstm_size, one.lstm_layers, one.optimizer, one.steps) == (200, 512, 2, "rmsprop", 9)
    assert (two.embedding_size, two.lstm_layers, two.weight_decay, two.batch_size) == (512, 1, 1e-4, 500)


def test_ten_answers_become_soft_targets():
    examples = [Example(0, Path(), "?", ("Cat",) * 6 + ("dog",) * 2 + ("emu",) * 2), Example(1, Path(), "?", ("emu",))]
    ids, shares = answer_targets(examples, ["dog", "cat"], soft=True)
    assert (ids[0].tolist(), shares.tolist()) == ([1, 0], [[0.75, 0.25], [0, 0]])
    assert answer_targets(examples, ["dog", "cat"], soft=False)[1].tolist() == [[1], [0]]


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from([None, None, "a", "b"])), max_size=60), st.integers(0, 9))
def test_no_photo_or_group_is_on_both_sides_of_the_split(rows, seed):
    rows = [*rows, (100, None), (101, None)]
    examples = [Example(index, Path(f"{photo}.jpg"), "?", group=group) for index, (photo, group) in enumerate(rows)]
    training, validation = split_off_validation(examples, seed)
    assert training and validation and len(training) + len(validation) == len(examples)
    for field in ("image", "group"):
        assert {getattr(row, field) for row in training} & {getattr(row, field) for row in validation} <= {None}


def test_a_copy_of_a_photo_stays_with_the_original(tmp_path):
    for index in range(20):
        toy.picture("red", "top", index // 10).save(f"{index}.png")
    examples = [Example(index, Path(f"{index}.png"), "?") for index in range(20)]
    assert len(split_off_validation(examples, 0)[1]) == 10


@given(st.lists(st.integers(0, 5), min_size=1), st.integers(1, 300))
def test_an_epoch_holds_each_row_once(photos, batch_size):
    assert sorted(shuffled_by_photo(np.array(photos), batch_size, np.random.default_rng(0))) == list(range(len(photos)))


def test_scores_are_calibrated_on_validation_rows(data, tmp_path):
    """Training says red every time, but it is right for only 7 validation photos in 10."""
    toy.write_csv(
        tmp_path / "train.csv", [(f"{row}.jpg", f"Colour {row % 2}?", ("red", "blue")[row % 2]) for row in range(64)]
    )
    toy.write_csv(
        tmp_path / "val.csv", [(f"v{row}.jpg", "Colour 0?", "red" if row % 10 < 7 else "blue") for row in range(2000)]
    )
    model = vqa_tf.load_model(
        vqa_tf.train("train.csv", val="val.csv", **toy.SETTINGS | {"features": "none", "steps": 40})
    )
    assert vqa_tf.ask(b"", "Colour 0?", model)[0].score == pytest.approx(0.7, abs=0.03)
    model.keras_model.temperature = 1
    assert vqa_tf.ask(b"", "Colour 0?", model.keras_model)[0].score > 0.95


def test_fine_tuning_does_not_validate_on_rows_that_the_model_has_learnt(data, trained, monkeypatch):
    both = [
        (data / row[0], *row[1:])
        for name in ("train", "test")
        for row in list(csv.reader((data / f"{name}.csv").read_text().splitlines()))[1:]
    ]
    start = trained()
    monkeypatch.setattr("vqa_tf.training.plan.MIN_VALIDATION_ROWS", 5)
    plan = plan_training(toy.write_csv(Path("both.csv"), both), {"init": start, "seed": 1})
    assert len(plan.validation) >= 5 and not plan.start.metadata.trained_on.has_rows(plan.validation).any()


def test_fine_tuning_reads_the_vectors_named_here_and_not_their_namesake(data, outside_features, monkeypatch):
    for project in ("first", "second"):
        Path(project).mkdir()
        shutil.copyfile(outside_features["precomputed"], f"{project}/vectors.npz")
    monkeypatch.chdir("first")
    first = vqa_tf.train(data / "train.csv", **toy.SETTINGS | {"features": "vectors.npz", "steps": 1}).resolve()
    monkeypatch.chdir("../second")
    (source,) = plan_training(data / "test.csv", {"init": first, "features": "vectors.npz"}).photo_inputs.sources
    assert Path(source.name) == Path("vectors.npz").resolve()


@pytest.mark.parametrize(("checked", "answer"), [("yes", "blue"), ("", "red")])
def test_a_persons_rows_outweigh_twice_as_many_of_a_models(checked, answer):
    rows = [
        (f"{row}.jpg", "Colour?", *(("red", "blip", "") if row % 3 else ("blue", "blip", checked))) for row in range(90)
    ]
    toy.write_csv(Path("q.csv"), rows, ("image", "question", "answer", "model", "checked"))
    toy.write_csv(Path("val.csv"), [("v.jpg", "Colour?", "neither")])
    model = vqa_tf.train("q.csv", val="val.csv", **toy.SETTINGS | {"features": "none", "steps": 40})
    assert vqa_tf.predict("val.csv", model)[0]["answer"] == answer


def test_a_persons_answer_overrules_a_models_to_the_same_question():
    rows = [(f"{row}.jpg", "Colour?", ("red", "green")[row % 2], "blip", "") for row in range(20)]
    toy.write_csv(
        Path("q.csv"), [*rows, ("0.jpg", "colour", "blue", "", "")], ("image", "question", "answer", "model", "checked")
    )
    plan = plan_training(Path("q.csv"), {"features": "none"})
    assert [row.answers for row in plan.training + plan.validation if row.image.name == "0.jpg"] == [("blue",)]
    toy.write_csv(Path("val.csv"), [("1.jpg", "Colour?", "blue")])
    plan = plan_training(Path("q.csv"), {"features": "none", "val": "val.csv"})
    assert [row.answers for row in plan.training + plan.validation if row.image.name == "1.jpg"] == [("blue",)]


def test_another_optimiser_learns_with_the_default_weight_decay(data):
    folder = vqa_tf.train(data / "train.csv", optimizer="adam", **toy.SETTINGS)
    assert vqa_tf.evaluate(data / "test.csv", folder)["overall"] > 90


def test_it_counts_the_rows_that_it_cannot_learn(data, capsys):
    options = {"features": "thumbnail", "val": data / "test.csv"}
    plan_training(data / "train.csv", options)
    assert "training rows" not in capsys.readouterr().err
    plan_training(data / "train.csv", options | {"max_answers": 3, "max_words": 4})
    said = capsys.readouterr().err
    assert "40 of the 120 training rows cannot be learnt" in said  # two of the three colours
    assert "60 of the 120 training rows are read only up to word 4" in said


def test_a_question_only_baseline_never_becomes_the_default_model(trained):
    shutil.copytree(trained(features="none"), "runs/baseline")
    assert model_folder(None) == READY
    shutil.copytree(trained(), "runs/seeing")
    vqa_tf.fuse(["runs/baseline", "runs/seeing"], "runs/fused")
    assert model_folder(None) == Path("runs/fused")
    shutil.rmtree("runs/fused")
    Path("runs/baseline/manifest.json").touch()
    assert model_folder(None) == Path("runs/seeing")


def test_an_unchecked_row_teaches_its_models_scores_and_a_checked_one_its_answer():
    header = ("image", "question", "answer", "score", "model", "checked", "alternatives")
    rows = [("a.png", "Ripe?", "yes", 0.6, "blip", checked, "no (0.20) | soon (0.10)") for checked in ("", "yes")]
    examples = read_questions(toy.write_csv(Path("labels.csv"), rows, header)).examples
    Path("split.jsonl").write_text(examples_as_json_lines(examples, Path()))
    for file in ("labels.csv", "split.jsonl"):
        ids, shares = answer_targets(read_questions(Path(file)).examples, ["no", "yes"], soft=True)
        assert ids[:, 0].tolist() == [1, 1] and shares == pytest.approx(np.array([[0.75, 0.25], [1, 0]]))


def test_a_ruled_out_answer_costs_the_log_of_the_other_answers_probability():
    logits = np.log(np.array([[0.7, 0.2, 0.1]], np.float32))
    loss = soft_cross_entropy(logits, np.array([[0]], np.int32), np.array([[-1]], np.float32))
    assert float(loss) == pytest.approx(-np.log(0.3), abs=1e-3)
