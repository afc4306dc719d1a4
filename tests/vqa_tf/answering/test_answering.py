import json
from pathlib import Path

import pytest

import vqa_tf
from vqa_tf.answering.answerer import Answerer, Candidate, Ranking
from vqa_tf.core.errors import UserError

COLOUR = "What colour is the band?"


@pytest.fixture(scope="module")
def model(trained):
    return vqa_tf.load_model(trained())


def test_ask_ranks_answers_and_names_unknown_words(data, model):
    colour, side = vqa_tf.ask(data / "test/test4.png", [COLOUR, "Where is the wide band?"], model, top=3)
    assert (colour.answer, colour.unknown_words, side.answer, side.unknown_words) == ("green", [], "bottom", ["wide"])
    scores = [candidate.score for candidate in colour.top]
    assert scores == sorted(scores, reverse=True) and len(scores) == 3 and colour.score == scores[0]


def test_below_the_least_score_it_is_not_sure(data, trained):
    (reply,) = vqa_tf.ask(data / "test/test0.png", COLOUR, trained(features="none"), min_score=0.8)
    assert reply.answer == "not sure" and reply.top[0].answer in ("red", "green", "blue")


def test_choices_that_cannot_be_scored_are_named_never_guessed(data, model, capsys):
    photo = data / "test/test0.png"
    (reply,) = vqa_tf.ask(photo, COLOUR, model, choice=["Blue", "Green"])
    assert sum(candidate.score for candidate in reply.top) == pytest.approx(1)
    (reply,) = vqa_tf.ask(photo, COLOUR, model, choice=["Blue", "scarlet"])
    assert [candidate.answer for candidate in reply.top] == ["Blue"] and reply.score < 0.1
    assert "'scarlet'" in capsys.readouterr().err
    with pytest.raises(UserError, match="none of 'scarlet'"):
        vqa_tf.ask(photo, COLOUR, model, choice="scarlet")


def test_a_question_without_words_is_refused(data, model):
    with pytest.raises(UserError, match="Question 2: the question has no words"):
        vqa_tf.ask(data / "test/test0.png", [COLOUR, "?"], model)


def test_predict_keeps_the_inputs_order_ids_and_choices_and_the_users_file(data, model):
    rows = [
        {"id": 9, "image": "test2.png"},
        {"id": "007", "image": "test0.png"},
        {"id": 3, "image": "test2.png", "choices": ["TOP", "mauve"]},
    ]
    Path("q.json").write_text(json.dumps([row | {"question": COLOUR} for row in rows]))
    Path("taken.json").write_text("mine")
    vqa_tf.predict("q.json", model, images=data / "test", out="results.json")
    expected = [
        {"question_id": 9, "answer": "blue"},
        {"question_id": "007", "answer": "red"},
        {"question_id": 3, "answer": "TOP"},
    ]
    assert json.loads(Path("results.json").read_text()) == expected
    with pytest.raises(UserError, match="already exists"):
        vqa_tf.predict("q.json", model, images=data / "test", out="taken.json")
    assert Path("taken.json").read_text() == "mine"


def test_a_model_that_writes_its_answers_needs_one_method_for_every_command(data):
    class Guesser(Answerer):
        def answer(self, queries, top, *, explain=False):
            return [Ranking([Candidate("red" if "colour" in query.question else "left", 0.5)]) for query in queries]

    assert vqa_tf.ask(data / "test/test0.png", COLOUR, Guesser())[0].answer == "red"
    assert [row["answer"] for row in vqa_tf.predict(data / "test.csv", Guesser())] == ["red", "left"] * 12
    assert vqa_tf.evaluate(data / "test.csv", Guesser(), report="report.html")["overall"] == 16.67
