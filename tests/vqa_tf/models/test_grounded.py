from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vqa_tf
from tests import toy
from vqa_tf.answering import loading
from vqa_tf.answering.answerer import Query
from vqa_tf.backbones import catalogue
from vqa_tf.core.errors import UserError
from vqa_tf.data_prep.ready_model import pack
from vqa_tf.models.grounded import is_open_set
from vqa_tf.text.word_lists import general_list
from vqa_tf.training.plan import plan_training

WHAT = "What is this?"


def photo(thing, seed=0):
    """A noisy picture of a thing, in the toy world where a text's vector is its own pattern of pixels."""
    pattern = toy.text_vectors([f"a photo of {thing}."]).reshape(8, 8, 3).repeat(4, axis=0).repeat(4, axis=1)
    noise = np.random.default_rng(seed).normal(0, 20, pattern.shape)
    Image.fromarray((128 + 40 * pattern + noise).clip(0, 255).astype(np.uint8)).save(f"{thing}{seed}.png")
    return Path(f"{thing}{seed}.png").resolve()


def ask(thing, question, model, **settings):
    return vqa_tf.ask(photo(thing), question, model, **settings)[0].answer


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Trained on 150 things, none of them a zebra or a quokka."""
    things = [thing for thing in general_list("things") if thing != "zebra"][:150]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("things"))
        rows = []
        for index, thing in enumerate(things):
            image = photo(thing)
            rows += [
                (image, WHAT, thing),
                (image, f"Is there a {thing}?", "yes"),
                (image, f"Is there a {things[index - 1]}?", "no"),
            ]
        return vqa_tf.train(
            toy.write_csv(Path("train.csv"), rows), arch="grounded", **toy.SETTINGS | {"learning_rate": 0.01}
        ).resolve()


def test_it_names_and_finds_general_things_that_training_never_had_without_the_text_tower(model, monkeypatch, tmp_path):
    monkeypatch.setenv("VQA_TF_CACHE", str(tmp_path / "empty"))
    monkeypatch.delitem(catalogue.TEXT_TOWERS, "thumbnail")
    loaded = vqa_tf.load_model(model)
    assert ask("zebra", WHAT, loaded) == "zebra"
    assert [ask(thing, "Is there a zebra?", loaded) for thing in ("zebra", "yacht")] == ["yes", "no"]


def test_teaching_adds_words_phrases_and_plurals_and_the_result_exports(model):
    assert ask("quokka", WHAT, model) != "quokka"
    Path("more.txt").write_text("Sugar Glider\n")
    taught = vqa_tf.teach(model, ["Quokka", "more.txt"], "taught")
    assert vqa_tf.teach(model, ["Quokka", "more.txt"], "taught") == taught
    for kind in ("savedmodel", "tflite"):
        vqa_tf.export(taught, format=kind, out=kind)
    for answerer in map(vqa_tf.load_model, (taught, "savedmodel", "tflite")):
        things = ["quokka", "quokkas", "sugar glider", "zebra"]
        assert [ask(thing, WHAT, answerer) for thing in things] == things
        assert ask("quokka", "Is there a quokka?", answerer) == "yes"
    with pytest.raises(UserError, match="already holds"):
        vqa_tf.teach(model, "wombat", "taught")


def test_choices_may_be_any_text(model):
    assert ask("red panda", WHAT, model, choice=["Giant panda", "Red panda!"]) == "Red panda!"
    Path("q.json").write_text(
        f'[{{"image": "{photo("quokka")}", "question": "{WHAT}", "choices": ["numbat", "quokka"]}}]'
    )
    assert vqa_tf.predict("q.json", model)[0]["answer"] == "quokka"


def test_an_open_ended_row_never_gets_another_rows_choice(model):
    rows = [(photo("quokka"), WHAT, ""), (photo("quokka"), WHAT, "numbat|quokka"), (photo("zebra"), WHAT, "yak|zebra")]
    mixed = toy.write_csv(Path("mixed.csv"), rows, ("image", "question", "choices"))
    alone = ask("quokka", WHAT, model)
    assert alone != "quokka" and [row["answer"] for row in vqa_tf.predict(mixed, model)] == [alone, "quokka", "zebra"]
    queries = [Query(image, question, tuple(filter(None, choices.split("|")))) for image, question, choices in rows]
    rankings = vqa_tf.load_model(model).answer(queries, top=1)
    assert [ranking.candidates[0].answer for ranking in rankings] == [alone, "quokka", "zebra"]


def test_a_closed_set_stays_closed_even_after_an_open_model(model, data, trained):
    tuned = vqa_tf.train(data / "train.csv", init=model, steps=1)
    for folder in (trained(arch="grounded"), tuned):
        assert set(vqa_tf.load_model(folder).metadata.answers) == {*toy.COLOURS, *toy.SIDES}
    opened = vqa_tf.train(data / "train.csv", init=model, steps=1, learning_rate=1e-6, answers="open")
    assert ask("zebra", WHAT, opened) == "zebra"
    assert not is_open_set(Counter({"ripe": 90, "unripe": 80, "rip": 1, "banana": 1}), general_list("things"))


def test_only_a_grounded_model_on_a_backbone_that_reads_text(data, trained):
    with pytest.raises(UserError, match="not a grounded model"):
        vqa_tf.teach(trained(), "quokka", "taught")
    with pytest.raises(UserError, match="use --features siglip"):
        vqa_tf.train(data / "train.csv", arch="grounded", features="vgg16")


def test_with_no_run_the_ready_model_answers_as_its_folder_does(model, monkeypatch, capsys):
    pack(model, Path("packed"))
    monkeypatch.setattr(loading, "READY", Path("packed"))
    photos, questions = [photo("zebra"), photo("yacht"), photo("zebra")], [WHAT, WHAT, "Is there a yacht?"]
    np.testing.assert_allclose(
        vqa_tf.load_model().score(photos, questions), vqa_tf.load_model(model).score(photos, questions), atol=0.005
    )
    assert "using the ready model" in capsys.readouterr().err
    assert ask("quokka", WHAT, "ready", choice=["numbat", "quokka"]) == "quokka"


def test_taught_words_survive_fine_tuning_and_a_word_list_adds_only_things(data, trained):
    taught = vqa_tf.teach(trained(arch="grounded"), "quokka", "taught")
    assert "quokka" in plan_training(data / "train.csv", {"init": taught}).metadata.answers
    Path("words.txt").write_text("where\nbecause\nnumbat")
    answers = plan_training(
        data / "train.csv", {"init": taught, "answers": "open", "vocab": "words.txt"}
    ).metadata.answers
    assert {"where", "because", "numbat"}.intersection(answers) == {"numbat"}


def test_the_packaged_model_is_small_and_still_knows_what_kind_of_answer_a_question_wants():
    assert sum(file.stat().st_size for file in loading.READY.iterdir()) < 20e6
    ready, random = vqa_tf.load_model("ready"), np.random.default_rng(0)
    features = {name: random.normal(size=(3, *shape)) for name, shape in ready.feature_shapes.items()}
    scores = ready.score_features(features, ["Is there a dog?", "How many dogs are there?", "What color is the dog?"])
    yes_no, count, colour = (ready.metadata.answers[best] for best in scores.argmax(axis=1))
    assert yes_no in ("yes", "no") and count.isdigit()
    assert colour.split()[0] in ("black", "white", "brown", "gray", "tan", "yellow", "red", "orange")
