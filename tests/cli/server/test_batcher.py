import contextlib

import numpy as np
import pytest

from tests.cli.server.helpers import COLOUR, SIDE, Watched, photo
from vqa_tf.answering.answerer import Query, Ranking
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.bodies import MAX_ROWS
from vqa_tf.core.errors import UserError


@pytest.fixture
def watched(model):
    return Watched(model)


def answer_together(watched, requests):
    """Each request's outcomes, when all of them arrive while the model is busy with another."""
    with contextlib.closing(Batcher(watched)) as batcher:
        watched.hold()
        batcher.submit([Query(photo(), SIDE)])
        assert watched.entered.wait(60)
        watched.calls.clear()
        futures = [batcher.submit(rows) for rows in requests]
        watched.free.set()
        return [future.result(60) for future in futures]


def answer_alone(model, queries):
    with contextlib.closing(Batcher(model)) as batcher:
        return batcher.submit(queries).result(60)


def best(outcomes):
    return [outcome.candidates[0].answer if isinstance(outcome, Ranking) else type(outcome) for outcome in outcomes]


def test_waiting_requests_share_one_call_even_with_bad_ones_among_them(watched):
    requests = [
        [Query(photo("red"), COLOUR), Query(photo("blue", "bottom"), SIDE)],
        [Query(b"text", COLOUR), Query(photo(), "")],
        [Query(photo("green"), COLOUR), Query(photo("red"), SIDE)],
    ]
    answers = [best(outcomes) for outcomes in answer_together(watched, requests)]
    assert answers == [["red", "bottom"], [UserError, UserError], ["green", "top"]]
    assert list(map(len, watched.calls)) == [4]


def test_batches_are_bounded(watched):
    answer_together(watched, [[Query(photo(), COLOUR) for _ in range(MAX_ROWS // 2)] for _ in range(3)])
    assert list(map(len, watched.calls)) == [MAX_ROWS, MAX_ROWS // 2]


@pytest.mark.parametrize("kind", [UserError, RuntimeError])
def test_a_photo_that_only_the_model_fails_on_spares_the_others(watched, kind):
    watched.failures[photo("green")] = kind("no")
    outcomes = answer_together(watched, [[Query(photo(colour), COLOUR)] for colour in ("red", "green", "blue")])
    assert [best(one) for one in outcomes] == [["red"], [kind], ["blue"]]


def test_photos_and_features_may_wait_together(model):
    features = {name: array[0] for name, array in model.photo_inputs.encode([photo("blue")]).items()}
    rows = [Query(b"", COLOUR, features=features), Query(photo("red"), COLOUR), Query(b"", SIDE, features=features)]
    assert best(answer_alone(model, rows)) == ["blue", "red", "top"]


def test_a_model_that_ignores_photos_ignores_bad_ones_in_a_batch_too(watched):
    watched.score = lambda photos, questions: np.full((len(questions), 5), 0.2)
    outcomes = answer_alone(watched, [Query(b"text", COLOUR), Query(photo(), COLOUR)])
    assert list(map(type, outcomes)) == [Ranking] * 2
