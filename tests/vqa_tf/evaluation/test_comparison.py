import json
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError
from vqa_tf.evaluation.summary import difference_interval
from vqa_tf.evaluation.summary_text import summary_text


def test_a_model_that_sees_the_photos_beats_one_that_does_not(data, trained):
    seeing, blind = trained(), trained(features="none")
    summary = vqa_tf.evaluate(data / "test.csv", seeing, against=blind)
    alone, difference = vqa_tf.evaluate(data / "test.csv", blind), summary["difference"]
    assert summary["against"] == alone | {"model": blind.name}
    assert difference["points"] == pytest.approx(summary["overall"] - alone["overall"], abs=0.011)
    assert (difference["better"], difference["worse"], difference["more_than_noise"]) == (14, 0, True)
    assert json.loads(json.dumps(summary))["difference"]["parts"].keys() == {"other"}

    low, high = difference["interval"]
    verdict = f"is ahead by 58.33 points (95% interval {low:.2f} to {high:.2f}). That is more than noise."
    assert summary_text(summary).endswith(f"A {verdict}")
    assert summary_text(vqa_tf.evaluate(data / "test.csv", blind, against=seeing)).endswith(f"B {verdict}")


def test_a_model_does_not_differ_from_itself(data, trained):
    summary = vqa_tf.evaluate(data / "test.csv", trained(), against=trained())
    assert not summary["difference"]["more_than_noise"]
    assert summary_text(summary).endswith("the same accuracy on every question.")


def test_rows_that_either_was_trained_on_are_left_out_for_both(data, trained):
    rows = [
        line.split(",") for name in ("train", "test") for line in (data / f"{name}.csv").read_text().splitlines()[1:]
    ]
    both = toy.write_csv(Path("both.csv"), rows)
    half = toy.write_csv(Path("half.csv"), rows[-12:])
    other = vqa_tf.train(half, images=data, **toy.SETTINGS | {"features": "none", "steps": 1})
    summary = vqa_tf.evaluate(both, trained(), against=other, images=data)
    assert (summary["questions"], summary["against"]["questions"], summary["left_out"]) == (12, 12, 120 + 12)
    with pytest.raises(UserError, match="One model or the other was trained on every row"):
        vqa_tf.evaluate(half, trained(), against=other, images=data)

    results = [{"question_id": index, "answer": row[2]} for index, row in enumerate(rows)]
    Path("r.json").write_text(json.dumps(results[:132]))
    summary = vqa_tf.evaluate(both, results="r.json", against=trained(), images=data)
    assert [summary[key] for key in ("overall", "questions", "left_out", "coverage")] == [100, 12, 120, 91.67]


@pytest.mark.parametrize(("photos", "truth"), [(3, 0), (10, 0), (200, 0), (200, 20)])
def test_the_interval_holds_the_true_difference_though_a_photos_questions_go_together(photos, truth):
    random, photo = np.random.default_rng(0), np.repeat(np.arange(photos), 8)
    gains = random.choice([1.0, -1.0, 0.0], (1000, photos), p=[0.2 + truth / 100, 0.2, 0.6 - truth / 100])
    held = np.mean([low <= truth <= high for low, high in (difference_interval(row[photo], photo) for row in gains)])
    assert 0.93 < held <= (0.97 if photos == 200 else 1)


def test_six_wins_and_no_losses_are_the_fewest_that_count_as_in_the_sign_test():
    lows = [difference_interval(np.float64(np.arange(500) < wins), np.arange(500))[0] for wins in (5, 6)]
    assert lows[0] < 0 < lows[1]
    assert difference_interval(np.ones(100), np.zeros(100, int))[0] < 0
