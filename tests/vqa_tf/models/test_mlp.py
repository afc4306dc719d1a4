import shutil
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError
from vqa_tf.training.plan import plan_training

SETTINGS = toy.SETTINGS | {"arch": "mlp"}


def write_vectors(name, seed=0):
    """ "Hue" and "cat" are in no training question, and "hue" means "colour"."""
    random = np.random.default_rng(seed)
    vectors = {word: random.normal(size=6) for word in ("what", "colour", "is", "the", "where", "cat")}
    vectors["<unk>"] = np.ones(6)
    vectors["hue"] = 3 * vectors["colour"]
    Path(name).write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()))
    return name


@pytest.mark.parametrize("encoder", ["mean", "lstm"])
def test_vectors_travel_in_the_model_and_cover_words_that_training_lacked(encoder, data):
    Path("more.txt").write_text("hue")
    folder = vqa_tf.train(
        data / "train.csv", **SETTINGS, encoder=encoder, vectors=write_vectors("v.txt"), vocab="more.txt"
    )
    Path("v.txt").unlink()
    model = vqa_tf.load_model(shutil.move(folder, "moved"))
    assert vqa_tf.evaluate(data / "test.csv", model)["overall"] == 100
    questions = ["What colour is the band?", "What hue is the band?", "band cat"]
    colour, hue, cat = vqa_tf.ask(data / "test/test0.png", questions, model)
    assert (hue.answer, hue.score) == ("red", pytest.approx(colour.score))
    assert cat.unknown_words == ["band"]


def test_a_bag_of_words_ignores_order_and_unknown_words(data, trained):
    questions = ["What colour is the band?", "band the is colour xyzzy what", "Where is the band?"]
    scores = vqa_tf.load_model(trained(arch="mlp")).score([data / "test/test0.png"] * 3, questions)
    np.testing.assert_allclose(scores[0], scores[1], atol=1e-6)
    assert scores[0].argmax() != scores[2].argmax()


def test_fine_tuning_keeps_the_vectors_and_refuses_others(data):
    first = vqa_tf.train(data / "train.csv", **SETTINGS, encoder="mean", vectors=write_vectors("v.txt"))
    tuned = vqa_tf.train(data / "test.csv", init=first, steps=1)
    vqa_tf.train(data / "test.csv", init=first, steps=1, vectors="v.txt")
    assert vqa_tf.ask(data / "test/test0.png", "What colour is the band?", tuned)[0].answer == "red"
    with pytest.raises(UserError, match="is not what"):
        vqa_tf.train(data / "test.csv", init=first, vectors=write_vectors("other.txt", seed=1))


def test_an_encoder_of_vectors_asks_for_them(data):
    with pytest.raises(UserError, match="needs --vectors"):
        vqa_tf.train(data / "train.csv", **SETTINGS, encoder="mean")


@pytest.mark.parametrize(("arch", "more"), [("mlp", {}), ("1", {"encoder": "lstm", "attention": "parallel"})])
def test_settings_that_do_not_apply_are_named_and_change_nothing(arch, more, data, capsys):
    plain = {"arch": arch, "features": "thumbnail"}
    job = plan_training(data / "train.csv", plain | more | {"vectors": "v.txt"}).job
    said = capsys.readouterr().err
    assert job == plan_training(data / "train.csv", plain).job
    assert all(f"does not use --{name}" in said for name in ("vectors", *more))


def test_given_steps_win_over_a_recipes_epochs(data):
    settings = plan_training(data / "train.csv", SETTINGS | {"recipe": "report"}).settings
    assert (settings.steps, settings.epochs) == (SETTINGS["steps"], None)
