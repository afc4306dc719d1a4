import csv
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError
from vqa_tf.data.reading import read_questions
from vqa_tf.models.routed import COUNTS
from vqa_tf.training.validation import Validation

SETTINGS = toy.SETTINGS | {"arch": "routed", "steps": 250}
QUESTIONS = ["Is it red?", "How many bands?", "Is it at the top or bottom?", "Can you tell me the colour?"]


def with_all_routes(data, path, counts=("1", "2")):
    with (data / "train.csv").open() as file:
        answers = list(csv.DictReader(file))
    rows = []
    for colour, side in zip(answers[::2], answers[1::2], strict=True):
        own = [
            "yes" if colour["answer"] == "red" else "no",
            counts[side["answer"] == "top"],
            side["answer"],
            colour["answer"],
        ]
        rows += [(data / colour["image"], question, answer) for question, answer in zip(QUESTIONS, own, strict=True)]
    return toy.write_csv(path, rows)


@pytest.fixture(scope="module")
def routed(data, tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("routed")
    return vqa_tf.train(with_all_routes(data, folder / "train.csv"), **SETTINGS, runs=folder)


def possible(model, scores):
    return {answer for answer, score in zip(model.metadata.answers, scores, strict=True) if score > 0}


def test_each_route_learns_its_own_answers_and_gives_no_others(routed, data):
    model, red_on_top = vqa_tf.load_model(routed), data / "test/test0.png"
    assert [reply.answer for reply in vqa_tf.ask(red_on_top, QUESTIONS, model)] == ["yes", "2", "top", "red"]
    assert [reply.answer for reply in vqa_tf.ask(data / "test/test4.png", QUESTIONS, model)] == [
        "no",
        "1",
        "bottom",
        "green",
    ]
    yes_no, count = model.score([red_on_top] * 2, ["Shall we go?", "how many or few"])
    assert possible(model, yes_no) == {"yes", "no"} and possible(model, count) == set(COUNTS)


def test_choices_that_the_route_rules_out_are_not_guessed(routed, data):
    model, photo = vqa_tf.load_model(routed), data / "test/test0.png"
    with pytest.raises(UserError, match="can score none of 'blue', 'red'"):
        vqa_tf.ask(photo, "Is it red?", model, choice=["blue", "red"])
    file = toy.write_csv(Path("c.csv"), [(photo, "Is it red?", "blue|red")], ("image", "question", "choices"))
    assert vqa_tf.predict(file, model)[0].items() >= {"answer": "blue", "guess": True}.items()


def test_a_question_scores_the_same_in_any_batch(routed, data):
    model, random = vqa_tf.load_model(routed).keras_model, np.random.default_rng(0)
    rows = [(data / f"test/test{photo}.png", question) for photo in range(3) for question in QUESTIONS]
    alone = np.concatenate([model.score([photo], [question]) for photo, question in rows])
    for size in (2, 3, 5, 12):
        chosen = random.permutation(len(rows))[:size]
        np.testing.assert_allclose(
            model.score(*zip(*(rows[row] for row in chosen), strict=True)), alone[chosen], atol=1e-5
        )


@pytest.mark.parametrize("kind", ["savedmodel", "tflite"])
def test_the_routing_is_inside_the_exports(kind, routed, data):
    rows = toy.write_csv(Path("rows.csv"), [(data / "test/test0.png", question, "?") for question in QUESTIONS])
    assert vqa_tf.export(routed, format=kind, out="export", data=rows, precision="float32").max_score_error < 0.002


def test_the_reports_rule_answers_yes_or_no_to_anything_that_starts_so(data, tmp_path):
    folder = vqa_tf.train(
        with_all_routes(data, tmp_path / "t.csv"), **SETTINGS | {"steps": 30}, recipe="report", encoder="bow"
    )
    model = vqa_tf.load_model(folder)
    assert possible(model, model.score([data / "test/test0.png"], QUESTIONS[2:3])[0]) == {"yes", "no"}
    with (folder / "history.csv").open() as file:  # rows that their route cannot answer teach nothing
        assert all(float(row["loss"]) < 10 for row in csv.DictReader(file))


def test_counts_in_words_go_with_the_rest(data, tmp_path):
    model = vqa_tf.train(with_all_routes(data, tmp_path / "t.csv", ("one", "two")), **SETTINGS)
    assert vqa_tf.ask(data / "test/test0.png", "How many bands?", model)[0].answer == "two"


def test_a_route_without_validation_rows_keeps_the_shared_temperature(routed, data):
    model = vqa_tf.load_model(routed).keras_model
    examples = read_questions(with_all_routes(data, Path("v.csv"))).examples
    counts = model.network.full_model.get_layer("count_answers").kernel
    before = counts.numpy()
    Validation(model, [row._replace(answers=("red",)) for row in examples[3::4]]).calibrate()
    assert model.temperature > 2 and np.array_equal(counts.numpy(), before)


def test_each_route_is_calibrated_on_its_own_questions(routed, data):
    model = vqa_tf.load_model(routed).keras_model
    examples = read_questions(with_all_routes(data, Path("v.csv"))).examples
    # The counts become a toss-up, and the other answers stay as they were learnt.
    examples[1::4] = [row._replace(answers=("12"[number // 6 % 2],)) for number, row in enumerate(examples[1::4])]
    Validation(model, examples).calibrate()
    yes_no, count, side, _ = model.score([data / "test/test0.png"] * 4, QUESTIONS).max(axis=1)
    assert count < 0.7 and min(yes_no, side) > 0.95
