import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vqa_tf
from tests import toy
from vqa_tf.answering import classifier
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.answering.question_reader import QuestionReader
from vqa_tf.data.splitting import TrainingHashes
from vqa_tf.text.answers import AnswerGroups
from vqa_tf.text.tokenizer import Vocabulary, tokenize
from vqa_tf.text.word_lists import general_list
from vqa_tf.training.plan import plan_training

VOCABULARY = Vocabulary([*general_list("words"), *general_list("things"), "giraffes", "zorblax"])
read = QuestionReader(ModelMetadata(VOCABULARY, [], TrainingHashes(), AnswerGroups(trained=1)), 26)
CHAT = "We took this last summer on a walk with my mum and my two sons and I have meant to ask you about it for ages"
BAND = "What colour is the band?"


@pytest.mark.parametrize(
    ("text", "question"),
    [
        (f"{CHAT}. What color is the car?", "What color is the car?"),
        (f"What color is the car? {CHAT}.", "What color is the car?"),
        (f"{CHAT}, so what color is the car?", "what color is the car?"),
        (f"{CHAT} is there a dog in it", "is there a dog in it"),
        (f"Hi, how are you? {CHAT}. Is it raining? Any ideas? Thanks!", "Is it raining?"),
        ("how mnay girafes", "how many giraffes"),
        ("Waht color is teh umbrela?", "what color is the umbrella"),
        ("AAre people happy?", "are people happy"),
        ("Is the dog in the Kichen?", "is the dog in the kitchen"),
        ("What color is the bs?", "what color is the bus"),
        ("Is there a dog in the phot?", "is there a dog in the photo"),
        ("Hwo many giraffes are there?", "how many giraffes are there"),
        ("Hwo is on the bus?", "who is on the bus"),
        ("Is the dog on the dloor?", "is the dog on the floor"),
        ("Are there any otters?", "are there any otter"),
    ],
)
def test_a_question_is_shortened_or_mended_with_a_note(text, question):
    reading = read(text)
    assert reading.text == question and reading.note and not reading.is_declined


@pytest.mark.parametrize(
    "question",
    [
        "Is Zorblax here?",
        "Is the vase opulent?",
        "What color is the ornate vase?",
        "Is the dog near Bil?",
        "Is the dog near Kenji?",
        "Is the dog in NZ?",
        "Is the dog near thee?",
    ],
)
def test_real_words_names_and_taught_words_are_left_alone(question):
    assert read(question) == (question, None, False)


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("¿De qué color es el coche?", "ask in English"),
        ("Hay un perro en la foto?", "ask in English"),
        ("Was ist das?", "ask in English"),
        ("asdf qwer zxcv", "'asdf', 'qwer', 'zxcv'"),
        ("Is there a quokka?", "'quokka'; add it with `vqa-tf teach`"),
        ("What is the color of the big quokka?", "'quokka'"),
        ("Is Xanthippe in the photo?", "'xanthippe'"),
        (f"{CHAT} and ages and ages", "26 words at most"),
    ],
)
def test_a_question_that_cannot_be_read_is_declined_with_the_reason(question, reason):
    assert read(question).is_declined and reason in read(question).note


@given(
    st.lists(
        st.sampled_from(["what", "is", "the", "dgo", "dog", "quokka", "?", ".", ",", "é"]), min_size=1, max_size=60
    )
)
def test_what_is_answered_fits_and_any_change_has_a_note(words):
    reading = read(text := " ".join(["is", *words]))
    assert reading.is_declined or len(tokenize(reading.text)) <= 26
    assert bool(reading.note) == (reading.is_declined or reading.text != text)


def test_ask_predict_and_evaluate_read_alike_unless_told_not_to(data, trained, capsys):
    photo, model = data / "test" / "test0.png", vqa_tf.load_model(trained())
    questions = [f"{CHAT}. {BAND}", "What colour is teh band?", "¿De qué color es la banda?"]
    replies = vqa_tf.ask(photo, questions, model)
    assert [reply.answer for reply in replies] == ["red", "red", "not sure"] and all(reply.note for reply in replies)
    assert replies[0].score == pytest.approx(vqa_tf.ask(photo, BAND, model)[0].score) and not replies[2].top

    file = toy.write_csv(Path("q.csv"), [(photo, question, "red") for question in questions])
    vqa_tf.predict(file, model, out="out.json")
    results = json.loads(Path("out.json").read_text())
    assert [(row["answer"], row["note"]) for row in results] == [(reply.answer, reply.note) for reply in replies]
    assert "q.csv row 4" in capsys.readouterr().err
    assert vqa_tf.evaluate(file, model)["overall"] == 66.67
    assert all(row["answer"] in model.answers for row in vqa_tf.predict(file, model, as_written=True))
    assert vqa_tf.ask(photo, questions[2], model)[0].answer == "not sure"  # the loaded model is unchanged


def test_a_question_is_read_once_until_many_others_have_been(monkeypatch):
    class Model(classifier.Classifier):
        metadata, max_words, score = ModelMetadata(VOCABULARY, [], TrainingHashes()), 26, None

    monkeypatch.setattr(classifier, "_MAX_READINGS", 2)
    model = Model()
    first = model.read("Is teh dog red?")
    assert model.read("Is teh dog red?") is first
    model.read("Is the dog blue?"), model.read("Is the dog green?")
    assert model.read("Is teh dog red?") is not first


def test_a_model_reads_as_many_words_as_its_training_questions_have(data):
    rows = [(data / "train" / f"train{index}.png", f"{CHAT} {BAND}", index % 3) for index in range(20)]
    plan = plan_training(toy.write_csv(Path("long.csv"), rows), {"features": "thumbnail"})
    assert plan.settings.max_words == len(tokenize(rows[0][1])) > 26
