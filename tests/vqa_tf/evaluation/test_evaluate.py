import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vqa_tf
from tests import toy
from vqa_tf.answering.answerer import Answerer, Candidate, Ranking
from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.data.splitting import TrainingHashes
from vqa_tf.evaluation import rules, summary
from vqa_tf.evaluation.rules import official_form
from vqa_tf.evaluation.summary_text import summary_text


def ten(answer, times):
    return (answer,) * times + tuple(f"other{index}" for index in range(10 - times))


@pytest.mark.parametrize(
    ("matches", "official", "report"), [(0, 0, 0), (1, 0.3, 0), (2, 0.6, 0), (3, 0.9, 1), (4, 1, 1)]
)
def test_marks_by_the_number_of_people_who_agree(matches, official, report):
    answers = ten("cat", matches)
    assert rules.current("cat", answers) == rules.legacy("cat", answers) == pytest.approx(official)
    assert rules.three_of_ten("cat", answers) == report


@pytest.mark.parametrize(
    ("prediction", "answers", "current", "legacy"),
    [
        ("Yes", ten("yes", 10), 0, 1),
        ("two", ten("two", 10), 1, 0),
        ("2", ten("two", 5), 1, 0),
        ("t shirt", ten("t-shirt", 5), 1, 1),
        ("cant tell", ten("can't tell", 5), 1, 1),
        ("dont know", ten("don't know", 5), 1, 0),
    ],
)
def test_where_the_two_official_rules_differ(prediction, answers, current, legacy):
    assert (rules.current(prediction, answers), rules.legacy(prediction, answers)) == (current, legacy)


def test_official_normalisation():
    expected = {"1,000-2": "10002", "5.": "5", "The Dog.": "dog", "a": "", "3.5": "3.5", "10:30": "10:30", "None": "0"}
    expected |= {"isnt it": "isn't it", "im": "im", "red, white-ish": "red white ish"}
    assert {answer: official_form(answer) for answer in expected} == expected


def test_a_partial_results_file_gets_a_score_by_type_and_its_coverage():
    rows = [("Is it?", "Yes"), ("How many cats?", "2"), ("How many dogs?", "3"), ("Why?", "rain"), ("Who?", "me")]
    toy.write_csv(Path("q.csv"), [(f"{index}.jpg", *row) for index, row in enumerate(rows)])
    results = [{"question_id": index, "answer": answer} for index, answer in enumerate([" yes", 2, "4", "sun"])]
    Path("r.json").write_text(json.dumps(results[::-1]))
    summary = vqa_tf.evaluate("q.csv", results="r.json")
    assert [summary[key] for key in ("overall", "yes/no", "number", "other", "questions", "coverage")] == [
        50,
        100,
        50,
        0,
        4,
        80,
    ]
    assert summary["question_types"]["how many"]["questions"] == 2
    with pytest.raises(UserError, match="row 2 has too few answers"):
        vqa_tf.evaluate("q.csv", results="r.json", rule="current")
    Path("r.json").write_text(json.dumps(results * 2))
    with pytest.raises(UserError, match="second time"):
        vqa_tf.evaluate("q.csv", results="r.json")


def test_trained_rows_are_left_out_and_counted(data, trained):
    Path("both.csv").write_text((data / "train.csv").read_text() + "test/test0.png,Where is the band?,top\n")
    summary = vqa_tf.evaluate("both.csv", trained(), images=data)
    assert (summary["questions"], summary["left_out"]) == (1, 120)


def test_the_interval_covers_the_truth_95_times_in_100_though_a_photos_questions_go_together():
    random, photos = np.random.default_rng(0), np.repeat(np.arange(100), 5)
    intervals = [summary.interval(np.float64(random.random(100) < 0.4)[photos], photos) for _ in range(1000)]
    assert 0.92 < np.mean([low <= 40 <= high for low, high in intervals]) < 0.98
    assert summary.interval(np.ones(10), np.arange(10)) == (72.25, 100)


def test_calibration_figures():
    confidences, marks = np.array([0.9, 0.9, 0.5, 0.5]), np.array([1.0, 1, 0, 1])
    assert summary.calibration_error(confidences, marks) == 5
    assert summary.accuracy_by_coverage(confidences, marks)[1] == {"coverage": 50, "accuracy": 100, "min_score": 0.899}


@given(st.lists(st.floats(0, 1) | st.floats(0.999, 1) | st.sampled_from([0.0, 0.5, 1.0]), min_size=1, max_size=40))
def test_the_advised_min_score_gives_the_coverage_and_accuracy_that_it_promises(scores):
    accuracies = np.arange(len(scores)) % 2
    for target, row in zip((25, 50, 75, 100), summary.accuracy_by_coverage(np.array(scores), accuracies), strict=True):
        answered = [Ranking([Candidate("a", score)]).is_sure(row["min_score"]) for score in scores]
        assert target <= row["coverage"] == pytest.approx(100 * np.mean(answered), abs=0.051)
        assert row["accuracy"] == pytest.approx(100 * accuracies[answered].mean(), abs=0.0051)
        lowest = sorted(scores)[-int(np.ceil(len(scores) * target / 100))]
        assert min(np.array(scores)[answered]) > lowest - 3e-6, "only ties may raise the coverage"
        assert row["min_score"] < 1


def test_the_printed_advice_holds_for_an_overconfident_model(data):
    class Sure(Answerer):
        def answer(self, queries, top, *, explain=False):
            photos = (int(query.photo.stem.removeprefix("test")) for query in queries)
            return [Ranking([Candidate("red", 1 - max(photo - 5, 0) * 2e-5)]) for photo in photos]

    text = summary_text(vqa_tf.evaluate(data / "test.csv", Sure()))
    assert text.splitlines()[-2:] == [
        "Answering the surest 50% (--min-score 0.99999) scores 16.67.",
        "Answering the surest 75% (--min-score 0.99993) scores 16.67.",
    ]
    strict = vqa_tf.evaluate(data / "test.csv", Sure(), min_score=0.99993)
    assert [strict[key] for key in ("overall", "min_score", "withheld", "when_answered")] == [12.5, 0.99993, 6, 16.67]
    note = 'With --min-score 0.99993, 6 of the 24 answers are "not sure" and count as wrong; the others score 16.67.'
    assert note in summary_text(strict)


@pytest.mark.parametrize(("there_in_training", "there_later"), [(True, False), (False, True), (False, False)])
def test_trained_rows_are_known_by_name_where_a_photo_is_absent(there_in_training, there_later):
    examples = [Example(0, Path(folder, "1.png"), "Why?", ("so",)) for folder in ("train", "test")]

    def place(is_there):
        for seed, example in enumerate(examples):
            example.image.parent.mkdir(exist_ok=True)
            example.image.unlink(missing_ok=True)
            if is_there:
                toy.picture("red", "top", seed).save(example.image)

    place(there_in_training)
    trained_on = TrainingHashes.of(examples[:1])
    place(there_later)
    assert trained_on.has_rows(examples).tolist() == trained_on.has_photos(examples).tolist() == [True, False]


def test_a_least_score_costs_marks_but_leaves_calibration_alone(data, trained):
    plain, strict = (
        vqa_tf.evaluate(data / "test.csv", trained(features="none"), min_score=least) for least in (0, 0.99)
    )
    assert plain["overall"] > strict["overall"] == 0
    assert (plain["calibration_error"], plain["by_coverage"]) == (strict["calibration_error"], strict["by_coverage"])
