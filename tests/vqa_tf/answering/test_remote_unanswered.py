"""Photos and questions that a remote model rejects or leaves unanswered."""

import io
import json
from pathlib import Path

import pytest
from PIL import Image

import vqa_tf
from tests.chat_server import ChatServer, completion, failure
from vqa_tf.answering.answerer import Query
from vqa_tf.answering.remote import RemoteModel
from vqa_tf.answering.remote_replies import UnansweredError
from vqa_tf.core.errors import UserError

REJECTION = failure(400, "This image is not allowed.")
PROBLEMS = [REJECTION, failure(413), failure(422), completion(None)]
QUESTIONS = [f"What is in place {number}?" for number in range(10)]


def save_photos(count):
    """Save photos/0.png and so on. Each is one pixel wider than its number, so that a server can tell them apart."""
    Path("photos").mkdir()
    paths = [Path(f"photos/{number}.png") for number in range(count)]
    for number, path in enumerate(paths):
        Image.new("RGB", (number + 1, 1)).save(path)
    return paths


def photo_number(request):
    return Image.open(io.BytesIO(request.photo)).width - 1


def server_with(responses):
    """Return a server that answers "red", except about the photos whose numbers are in `responses`."""
    return ChatServer(lambda request: responses.get(photo_number(request), completion("red")))


def label(server, questions):
    vqa_tf.ask("photos", questions, server.url, remote_model="toy", out="a.jsonl")
    return [json.loads(line)["answer"] for line in Path("a.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_bad_first_photo_is_named_and_gets_empty_rows(problem, capsys):
    save_photos(2)
    with server_with({0: problem}) as server:
        assert label(server, QUESTIONS) == [""] * 10 + ["red"] * 10
    errors = capsys.readouterr().err
    assert all(errors.count(f"when asked {question!r} about photos/0.png;") == 1 for question in QUESTIONS)
    assert "1.png" not in errors and {request.question for request in server.requests} >= set(QUESTIONS)


def test_a_resumed_job_finishes_when_only_the_rejected_photo_is_left(capsys):
    save_photos(5)
    with server_with(responses := {4: failure(403)}) as server:
        with pytest.raises(UserError, match="403"):
            label(server, QUESTIONS)
        responses[4] = REJECTION
        assert label(server, QUESTIONS) == ["red"] * 40 + [""] * 10
    errors = capsys.readouterr().err
    assert "resuming with 40 answers" in errors and errors.count("(This image is not allowed)") == 10


def test_a_server_that_starts_to_reject_everything_stops_the_job_and_empties_no_row():
    save_photos(8)
    credit = [6]

    def respond(request):
        credit[0] -= 1
        return completion("red") if credit[0] >= 0 else failure(400, "No credit is left.")

    with ChatServer(respond) as server:
        with pytest.raises(UnansweredError, match="No credit"):
            label(server, QUESTIONS[:1])
        credit[0] = 100
        assert label(server, QUESTIONS[:1]) == ["red"] * 8


def test_questions_skipped_before_the_first_answer_are_asked_later():
    [photo] = save_photos(1)
    with ChatServer(lambda request: completion(None if request.question in QUESTIONS[:4] else "red")) as server:
        rankings = RemoteModel(server.url, "toy", concurrency=1).answer([Query(photo, text) for text in QUESTIONS], 1)
    assert [ranking.best_answer() for ranking in rankings] == [""] * 4 + ["red"] * 6


def test_each_copy_of_a_rejected_photo_is_named_by_its_path_if_it_has_one(capsys):
    bad, good = save_photos(2)
    photos = [good, bad, bad.copy("copy.png"), bad.read_bytes()]
    with server_with({0: REJECTION}) as server:
        RemoteModel(server.url, "toy").answer([Query(photo, "What?") for photo in photos], 1)
    assert capsys.readouterr().err.splitlines() == [
        f"The server at {server.url} gave error 400 (This image is not allowed) when asked 'What?'{about}; "
        "try another photo, question or model."
        for about in (" about photos/0.png", " about copy.png", "")
    ]


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("photos", [1, 6])
def test_a_server_that_answers_nothing_is_one_error_and_no_table(problem, photos, capsys):
    save_photos(photos)
    with ChatServer(lambda request: problem) as server, pytest.raises(UnansweredError, match=r"about photos/0\.png"):
        label(server, QUESTIONS)
    assert "when asked" not in capsys.readouterr().err and not list(Path().glob("*a.jsonl*"))


@pytest.mark.parametrize(("photos", "questions", "requests"), [(1, 10, 5), (10, 1, 4), (10, 10, 13)])
def test_a_model_that_answers_nothing_is_given_up_early(photos, questions, requests):
    queries = [Query(photo, question) for photo in save_photos(photos) for question in QUESTIONS[:questions]]
    with ChatServer(lambda request: completion(None)) as server, pytest.raises(UnansweredError):
        RemoteModel(server.url, "toy", concurrency=1).answer(queries, 1)
    assert len(server.requests) == requests
