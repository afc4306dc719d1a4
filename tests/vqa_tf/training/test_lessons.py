"""Teaching from photos and `--init`, in the toy world where a photo of a thing is that thing's text vector."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import write_manifest
from vqa_tf.core.weights import WEIGHTS, read_arrays
from vqa_tf.data.example import Example
from vqa_tf.training.lessons.discriminant import fit_discriminant
from vqa_tf.training.lessons.report import best_answers

WHAT = "What is this?"
PETS = {"Biscuit": ("zebra", "spots"), "SKU 4471": ("zebra", "stripes"), "Boaty": ("yacht", "flag")}


def photo(thing, mark="", seed=0, folder="."):
    """A photo of a kind of thing. A mark makes it one individual of that kind."""
    return toy.thing_photo(Path(folder, f"{thing}-{mark}-{seed}.png"), thing, seed, mark)


def answers(model, *cases):
    return best_answers(model, [Example(0, *case) for case in cases])


def pet_folders(root, pets=PETS, seeds=range(3)):
    for (name, pet), seed in itertools.product(pets.items(), seeds):
        photo(*pet, seed, root / name)
    return root


@pytest.fixture(scope="module")
def pets(open_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pets")
    return vqa_tf.teach(open_model, out=folder / "model", photos=pet_folders(folder / "photos"))


def test_a_thing_is_an_answer_and_an_untaught_look_alike_keeps_its_ordinary_name(pets):
    cases = [(photo(*pet, seed=9), "Who is in the photo?") for pet in PETS.values()]
    cases += [(photo("zebra", "limp"), WHAT), (photo("biscuit"), WHAT)]
    assert answers(vqa_tf.load_model(pets), *cases) == [*PETS, "zebra", "biscuit"]


def test_a_thing_can_be_asked_after_and_be_the_subject(pets):
    model, biscuit, other = vqa_tf.load_model(pets), photo(*PETS["Biscuit"], 9), photo(*PETS["SKU 4471"], 9)
    questions = ["Is Biscuit in the photo?", "Can you see a SKU-4471 here?", "Where is Biscuit?", "How many SKU 4471?"]
    assert answers(model, *((other, question) for question in questions[:3])) == ["no", "yes", "none"]
    assert answers(model, *((biscuit, questions[index]) for index in (0, 1, 3))) == ["yes", "no", "0"]
    named, ordinary = model.keras_model.score([other] * 2, ["What color is SKU 4471?", "What color is the zebra?"])
    np.testing.assert_allclose(named, ordinary, atol=0.02)
    assert answers(model, (photo("biscuit"), "Is there a biscuit?")) == ["yes"]  # the ordinary word is still there


def test_things_and_photos_can_be_added_and_removed_and_nothing_of_a_removed_thing_stays(pets, open_model, capsys):
    photo("yacht", "sail", folder="rex")
    more = vqa_tf.teach(pets, "Rex", "more", photos="rex", remove="biscuit")
    assert "more photos would help for Rex" in capsys.readouterr().err
    model = vqa_tf.load_model(vqa_tf.teach(more, "quokka", "most"))
    pictures = [photo("yacht", "sail", 9), photo(*PETS["Biscuit"], 9), photo(*PETS["Boaty"], 9), photo("quokka")]
    assert answers(model, *((picture, WHAT) for picture in pictures)) == ["Rex", "zebra", "Boaty", "quokka"]
    assert len(model.memory["photos"]) == 7 and "Biscuit" not in (more / "manifest.json").read_text()
    assert vqa_tf.teach(pets, "Rex", "more", photos="rex", remove="biscuit") == more
    bare = vqa_tf.teach(pets, out="bare", remove=list(PETS))
    assert vqa_tf.load_model(bare).answers == vqa_tf.load_model(open_model).answers


def test_names_made_of_ordinary_words_leave_those_words_alone(open_model):
    names = {"Yacht": ("cat", "tabby"), "red zebra": ("cat", "ginger"), "Count Zog": ("cat", "black")}
    source = open_model.copy(Path("source"))
    (source / "notes.txt").write_text("private")
    folder = vqa_tf.teach(source, out=source / "v2", photos=pet_folders(Path("cats"), names, [0]))
    model, yacht, zog = vqa_tf.load_model(folder), photo("yacht"), photo(*names["Count Zog"], 9)
    cases = [(yacht, "Is there a kind of yacht afloat?"), (photo("zebra"), "Where is the red zebra?")]
    assert answers(model, *cases) == answers(vqa_tf.load_model(source), *cases)
    assert answers(model, *((picture, "Is Count Zog here?") for picture in (zog, yacht))) == ["yes", "no"]
    assert best_answers(model, [Example(0, yacht, WHAT, choices=("zebra", "yacht"))]) == ["yacht"]
    assert not list(folder.rglob("notes.txt"))


def test_mistakes_in_teaching_are_named(pets, open_model):
    photo("zebra", folder="loose"), photo("cat")
    for folder in ("twins/a", "twins/b"):
        photo("zebra", folder=folder)
    pet_folders(Path("bad"), seeds=[0]).joinpath("Boaty", "cut.jpg").write_bytes(b"\xff\xd8\xff")
    for options, message in [
        ({"words": "loose"}, "loose is a folder; give it with --photos"),
        ({"photos": "loose"}, "give its name as WORD"),
        ({"words": "Rex", "photos": "."}, "both photos and subfolders"),
        ({"photos": "twins"}, "the same photo under two names"),
        ({"photos": "bad"}, "cut.jpg"),
        ({"remove": "Biskit"}, "did you mean 'Biscuit'"),
        ({}, "nothing to teach"),
    ]:
        with pytest.raises(UserError, match=message):
            vqa_tf.teach(pets, out="out", **options)
    with pytest.raises(UserError, match="taught different things"):
        vqa_tf.fuse([pets, open_model], "out")
    assert not Path("out").exists()


def scores_of(model, photos, questions):
    pairs = list(itertools.product(photos, questions))
    return model.score(*zip(*pairs, strict=True))


def test_a_correction_sticks_spreads_a_little_and_keeps_no_question(open_model, capsys):
    rows = [(photo("zebra"), "How many zebras are on the road?", "7"), (photo("yacht"), "Is there a yacht?", "no")]
    folder = vqa_tf.train(toy.write_csv(Path("fixes.csv"), rows), init=open_model, out="fixed")
    assert "on the rows that it learnt: 0% before, 100% now" in capsys.readouterr().err
    cases = [
        *(row[:2] for row in rows),
        (photo("zebra", seed=5), "Count the zebras on this road."),
        (photo("yacht", seed=5), "Can you see a yacht here?"),
        (photo("yacht", "flag"), "Is there a yacht?"),
        (photo("zebra"), "Is there a zebra?"),
    ]
    assert answers(vqa_tf.load_model(folder), *cases) == ["7", "no", "7", "no", "yes", "yes"]
    assert not any(b"on the road" in file.read_bytes() for file in folder.rglob("*.*"))

    alike = {
        "Is the zebra left of the cat?": "yes",
        "Is the cat left of the zebra?": "no",
        "Bay 3?": "x",
        "Bay 4?": "y",
    }
    alike |= {WHAT: "Zed", "Whose is this?": "Anna", "What type is it?": "plains", "Zuzu abab?": "z"}
    rows = [(*rows[0][:2], "8"), *((rows[0][0], *row) for row in alike.items())]
    again = vqa_tf.load_model(vqa_tf.train(toy.write_csv(Path("again.csv"), rows), init=folder, out="again"))
    assert answers(again, cases[1], *(row[:2] for row in rows)) == ["no", "8", *alike.values()]
    assert again.metadata.vocabulary.ids["abab"] < again.metadata.vocabulary.ids["zuzu"]  # no trace of their order

    photo("zebra", folder="ziggy")
    renamed = vqa_tf.load_model(vqa_tf.teach("again", "Ziggy", "renamed", photos="ziggy"))
    assert list(renamed.memory.things) == ["Ziggy"]


@pytest.fixture(scope="module")
def shop(pets, data, tmp_path_factory):
    """The pets, then a question that is asked of each photo and a new thing, then a specialist on coloured bands."""
    folder = tmp_path_factory.mktemp("shop")
    rows = [
        (photo("apple", mark, seed, folder), "Does it pass?", answer)
        for (mark, answer), seed in itertools.product({"shine": "pass", "bruise": "fail"}.items(), range(4))
    ]
    rows += [(photo("apple", "shine", 0, folder), WHAT, "Gala")]
    first = vqa_tf.train(toy.write_csv(folder / "rows.csv", rows), init=pets, out=folder / "first")
    return vqa_tf.train(data / "train.csv", init=first, steps=60, learning_rate=0.02, out=folder / "second")


def test_every_round_is_kept_and_other_questions_get_the_old_scores(shop, open_model, data):
    model = vqa_tf.load_model(shop)
    cases = [(photo("apple", mark, 9), "Would this pass?") for mark in ("shine", "bruise")]
    cases += [(photo("apple", "shine", 9), WHAT), (photo(*PETS["Biscuit"], 9), WHAT)]
    assert answers(model, *cases) == ["pass", "fail", "Gala", "Biscuit"]
    assert len(model.members) == 2 and vqa_tf.evaluate(data / "test.csv", model)["overall"] == 100

    base, band = vqa_tf.load_model(open_model).keras_model, data / "test" / "test0.png"
    for photos, questions in [
        ([band, cases[0][0]], ["Is it ripe?", "Is there a zebra?", "How many apples are there?"]),
        ([photo("cat"), photo("anchor")], ["Does it pass?", "What colour is the band?", WHAT]),
    ]:
        new, old = (scores_of(each, photos, questions) for each in (model.keras_model, base))
        np.testing.assert_allclose(new[:, : old.shape[1]], old, atol=1e-3)


def test_a_specialist_whose_rows_are_all_taught_again_is_replaced(shop, data):
    again = vqa_tf.train(data / "train.csv", init=shop, steps=1, learning_rate=1e-9, out="again")
    new, old = (read_arrays(folder / "member_1" / WEIGHTS)["hidden/kernel"] for folder in (again, shop))
    assert not (again / "member_2").exists() and np.abs(new - old).max() < 1e-6  # it started from the old one


def test_everything_taught_ships_and_explains(shop, data):
    band = sorted((data / "test").iterdir())[0]
    cases = [(photo(*PETS["SKU 4471"], 9), question) for question in (WHAT, "Is Biscuit here?", "Is it SKU 4471?")]
    cases += [(photo("apple", "bruise", 9), "Does it pass?"), (band, "What colour is the band?")]
    expected = ["SKU 4471", "no", "yes", "fail", "red"]
    model = vqa_tf.load_model(shop)
    assert answers(model, *cases) == expected == [vqa_tf.ask(*case, model)[0].answer for case in cases]
    rows = toy.write_csv(Path("cases.csv"), cases, ("image", "question"))
    for kind, options in (("savedmodel", {}), ("tflite", {"precision": "int8"})):
        assert vqa_tf.export(shop, format=kind, out=kind, data=rows, **options).agreement == 100
    vqa_tf.ask(cases[0][0], "Where is SKU 4471?", model, explain="where.png")
    assert Image.open("where.png").width > 100
    assert vqa_tf.ask(*cases[0], model, choice=["numbat", "sku 4471"])[0].answer == "sku 4471"


def test_a_memory_that_does_not_fit_its_model_is_reported_as_damage(pets):
    folder = pets.copy(Path("copy"))
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").unlink()
    write_manifest(
        folder, "taught", {key: manifest[key] for key in manifest.keys() - {"digest"}} | {"labels": []} | {"things": {}}
    )
    with pytest.raises(UserError, match="is damaged"):
        vqa_tf.ask(photo("zebra"), WHAT, folder)


def test_a_discriminant_ignores_what_varies_within_a_class_and_is_unsure_of_noise():
    rng, classes = np.random.default_rng(0), np.arange(240) % 2
    vectors = rng.normal(size=(240, 16)).astype(np.float32) * np.float32([1, *[0.02] * 15])
    noise = fit_discriminant(vectors[:40], classes[:40])
    vectors[:, :2] += np.float32([0.3, 0.3]) * classes[:, None]  # the first channel varies too much to help
    fitted = fit_discriminant(vectors[:40], classes[:40])
    assert np.mean((vectors[40:] @ fitted.weights.T + fitted.biases).argmax(axis=1) == classes[40:]) > 0.95
    assert np.abs(np.diff(vectors[40:] @ noise.weights.T + noise.biases)).mean() < 10 < np.abs(fitted.weights).max()


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.booleans())
def test_a_discriminant_is_finite_for_any_counts_even_of_equal_photos(counts, are_equal):
    classes = np.repeat(np.arange(len(counts)), counts)
    vectors = np.random.default_rng(0).normal(size=(len(classes), 8)).astype(np.float32) * (not are_equal) + 0.1
    fitted = fit_discriminant(vectors, classes)
    assert np.isfinite([*fitted.weights.flat, *fitted.biases]).all()
    assert np.array_equal(fitted.guesses < 0, np.array(counts)[classes] == 1)
