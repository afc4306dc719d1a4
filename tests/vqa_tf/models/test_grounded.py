from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.answering import keras_model, loading
from vqa_tf.answering.answerer import Query
from vqa_tf.backbones import catalogue
from vqa_tf.core.errors import UserError
from vqa_tf.core.weights import weights_of
from vqa_tf.data.checking import distinct_images
from vqa_tf.data.example import Example
from vqa_tf.data.reading import read_questions
from vqa_tf.data_prep import distillation
from vqa_tf.data_prep.ready_model import pack, row_filter
from vqa_tf.models.grounded import is_open_set
from vqa_tf.models.grounded.text_embeddings import restored_vectors
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import general_list
from vqa_tf.training.absence import generate_rows
from vqa_tf.training.answer_task import answer_task
from vqa_tf.training.plan import plan_training

WHAT = "What is this?"


def photo(thing):
    return toy.thing_photo(Path(f"{thing}0.png"), thing)


def ask(thing, question, model, **settings):
    return vqa_tf.ask(photo(thing), question, model, **settings)[0].answer


@pytest.fixture
def rows(thing_rows):
    return thing_rows


@pytest.fixture
def model(open_model):
    return open_model


def test_it_learns_to_say_that_a_thing_is_not_there_though_no_row_does(model):
    loaded = vqa_tf.load_model(model)
    questions = {"Can you see a zebra?": "no", "How many zebras are there?": "0", "What color is the zebra?": "none"}
    for question, absent in questions.items():
        assert ask("yacht", question, loaded) == absent != ask("zebra", question, loaded)


def test_a_known_phrase_is_one_thing_and_not_its_last_word(model):
    loaded = vqa_tf.load_model(model)
    assert [ask(thing, "Is there a hot dog?", loaded) for thing in ("hot dog", "dog")] == ["yes", "no"]


def test_generated_rows_are_true_and_never_name_a_held_out_thing(rows):
    plan = plan_training(rows, toy.SETTINGS | {"arch": "grounded", "absence": 0})
    model, held_out = answer_task(plan)[0], plan.training[0].answers[0]
    encoded, photos = model.encoded(plan.training), distinct_images(plan.training)
    generated = generate_rows(model, plan.training, encoded, 2000, np.random.default_rng(0), held_out.__eq__)
    assert {row.answer for row in generated} == {"yes", "no", "0", "none"} and len(generated) > 1500
    right = 0
    for row in generated:
        assert held_out not in tokenize(row.question)
        shown = photos[row.photo].stem.removesuffix("0")
        right += (shown[:3] in row.question) == (row.answer == "yes" or row.is_ruled_out)
    assert right > 0.97 * len(generated)  # a few things share their first letters


def test_the_scores_of_answers_with_one_meaning_are_added_up(model):
    loaded, picture = vqa_tf.load_model(model), photo("zebra")
    scores = dict(zip(loaded.answers, loaded.score([picture], [WHAT])[0].tolist(), strict=True))
    ranked = {each.answer: each.score for each in vqa_tf.ask(picture, WHAT, loaded, top=len(scores))[0].top}
    group = ("burger", "burgers", "hamburger")
    expected = [0, 0, pytest.approx(sum(map(scores.get, group)), rel=1e-4, abs=0)]
    assert [ranked[answer] for answer in sorted(group, key=scores.get)] == expected


def test_a_new_model_borrows_the_ready_models_text_vectors(model, rows, monkeypatch, tmp_path):
    monkeypatch.setattr(keras_model, "READY", model)
    monkeypatch.setenv("VQA_TF_CACHE", str(tmp_path / "empty"))
    asked = []
    monkeypatch.setitem(
        catalogue.TEXT_TOWERS, "thumbnail", lambda texts: asked.extend(texts) or toy.text_vectors(texts)
    )
    Path("words.txt").write_text("numbat")
    plan = plan_training(rows, toy.SETTINGS | {"arch": "grounded", "absence": 0, "vocab": "words.txt"})
    arrays = weights_of(answer_task(plan)[0].network.full_model)
    assert asked == ["a photo of numbat."]
    borrowed, (true,) = (
        restored_vectors(arrays)[plan.metadata.vocabulary.ids["zebra"]],
        toy.text_vectors(["a photo of zebra."]),
    )
    assert borrowed @ true / np.linalg.norm(true) == pytest.approx(1, abs=0.01)


def test_the_recipe_moves_a_question_to_the_photo_that_shows_its_thing(model, rows, monkeypatch):
    monkeypatch.setattr(distillation, "READY", model)
    training = read_questions(rows).examples
    things = [example.answers[0] for example in training[:150]]
    others = [Example(0, Path(f"{thing}.jpg"), f"Where is the {thing}?", ("here",)) for thing in things]
    choose = distillation.QuestionChooser(training, others)
    photos = distinct_images(training)
    moved = [(photo, question) for photo, question in choose(photos, seed=0) if question.startswith("Where")]
    assert len(moved) > 140 and all(question == f"Where is the {photo.stem[:-1]}?" for photo, question in moved)
    borrowed = list(choose.borrowed_rows(seed=0))  # on one of the three photos most like it
    assert len(borrowed) == 150 and sum(row.image.stem[:-1] in row.question for row in borrowed) > 30


def test_the_recipe_keeps_things_and_common_answers_but_no_names_or_letters():
    answers = ["yes"] * 12 + ["y"] * 12 + ["not sure"] * 12 + ["zebra", "jo bloggs photo"]
    examples = [Example(0, Path("a.jpg"), WHAT, (answer,)) for answer in answers]
    assert {example.answers[0] for example in filter(row_filter(examples), examples)} == {"yes", "zebra"}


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
        assert ask("zebra", "Is there a numbat?", answerer) == "not sure"
    (burger,) = vqa_tf.ask(photo("burger"), WHAT, taught)
    outputs = vqa_tf.load_model("savedmodel").call(
        "serving_default", [WHAT, "Is there a numbat?", "is it " * 14], image_bytes=[photo("burger").read_bytes()] * 3
    )
    assert outputs["scores"][0, 0] == pytest.approx(burger.score, abs=0.01)
    assert outputs["fully_read"].tolist() == [True, False, False] and b"hamburger" not in outputs["answers"][0]
    bundle = vqa_tf.load_model("tflite").bundle
    reply = bundle.reply(bundle.encode(photo("zebra")), "I like it. " * 10 + WHAT)
    assert reply.startswith("zebra (") and reply.endswith(f"only {WHAT!r} was read")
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


def test_a_closed_set_stays_closed_and_a_specialist_can_be_made_of_an_open_model(model, data, trained):
    tuned = vqa_tf.train(data / "train.csv", init=model, steps=1, answers="train")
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
    assert sum(file.stat().st_size for file in loading.READY.iterdir()) < 25e6
    ready, random = vqa_tf.load_model("ready"), np.random.default_rng(0)
    features = {name: random.normal(size=(3, *shape)) for name, shape in ready.feature_shapes.items()}
    scores = ready.score_features(features, ["Is there a dog?", "How many dogs are there?", "What color is the dog?"])
    yes_no, count, colour = (ready.metadata.answers[best] for best in scores.argmax(axis=1))
    assert yes_no in ("yes", "no") and count.isdigit()
    assert colour == "none"  # there is no dog in noise
