"""A remote model, against scripted servers on loopback."""

import asyncio
import contextlib
import gzip
import io
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

import pytest
from PIL import Image

import vqa_tf
from tests.chat_server import ChatServer, Response, completion, failure, in_turn
from vqa_tf.answering import remote_server
from vqa_tf.answering.answerer import Candidate, Query, Ranking
from vqa_tf.answering.remote import RemoteModel
from vqa_tf.answering.remote_replies import UnansweredError
from vqa_tf.answering.remote_server import Address
from vqa_tf.core.errors import UserError

KEY = "sk-made-up-0123456789abcdef"
PHOTO = b"P6 1 1 255 \xff\x00\x00"
RED = completion("red")


@pytest.fixture
def serve(monkeypatch):
    """Gives a function that starts a server from a script or from responses. Retries do not wait."""
    monkeypatch.setattr(remote_server, "RETRY_SECONDS", (0,) * len(remote_server.RETRY_SECONDS))
    monkeypatch.delenv("VQA_TF_API_KEY", raising=False)
    with contextlib.ExitStack() as servers:
        yield lambda *script: servers.enter_context(ChatServer(script[0] if callable(script[0]) else in_turn(*script)))


def best(model, question="What colour?", photo=PHOTO):
    model = model if isinstance(model, RemoteModel) else RemoteModel(model.url, "toy")
    [candidate] = model.answer([Query(photo, question)], 5)[0].candidates
    return candidate


def fails(server, pattern, kind=UserError, **options):
    with pytest.raises(UserError, match=pattern) as caught:
        best(RemoteModel(server.url, "toy", **options))
    message = str(caught.value)
    assert caught.type is kind and server.url in message and "\n" not in message and len(message) < 400
    return caught.value


def test_a_request_names_the_model_and_asks_for_a_short_answer(serve):
    server = serve(RED)
    assert best(server) == Candidate("red", None)
    [request] = server.requests
    assert request.body.items() >= {"model": "toy", "temperature": 0, "max_tokens": 64, "logprobs": True}.items()
    assert request.question == "What colour?" and "single word or phrase" in request.prompt


def test_answers_are_tidied(serve):
    model = RemoteModel(serve(lambda request: completion(json.loads(request.question))).url, "toy")
    changed = {" Red.\n": "Red", '**"red".**': "red", "<think>blue?</think>\n`red`": "red", "hm</think>red": "red"}
    changed |= {"**Answer:** 2.5.": "2.5", "red\ncar": "red car", "\u201c\u7ea2\u3002\u201d": "\u7ea2"}
    cases = changed | {text: text for text in ("U.S.", '"a" or "b"', '5"', "-3", "\u20ac", "snake_case")}
    rankings = model.answer([Query(PHOTO, json.dumps(text)) for text in cases], 1)
    assert [ranking.candidates[0].answer for ranking in rankings] == list(cases.values())


@pytest.mark.parametrize(
    ("content", "tokens", "score"),
    [
        (" dark red.", [(" dark", 0.5), (" red", 0.8), (".", 0.1), ("", 0.1)], 0.4),
        ("end", [("<think>", 0.1), ("end", 0.1), ("</think>", 0.1), ("end", 0.7), ("<|im_end|>", 0.1)], 0.7),
        ("**\u00e9**", [("**", 0.1), (b"\xc3", 0.5), (b"\xa9", 0.5), ("**", 0.1)], 0.25),
        ("red", [("blue", 0.9)], None),
        ("red", [("red", float("nan"))], None),
        ("red", [("red", 7)], None),
    ],
)
def test_the_score_is_the_probability_of_the_answers_own_tokens(serve, content, tokens, score):
    assert best(serve(completion(content, tokens))).score == pytest.approx(score)


def test_with_choices_the_answer_is_one_of_them_or_there_is_none(serve):
    server, choices = serve(lambda request: completion(request.question)), ("Dark red", "Acme Inc.", "blue")
    queries = [Query(PHOTO, text, choices) for text in ("dark  RED.", "acme inc", "not blue")]
    assert RemoteModel(server.url, "toy").answer(queries, 5) == [
        Ranking([Candidate("Dark red", None)]),
        Ranking([Candidate("Acme Inc.", None)]),
        Ranking([], choices),
    ]
    assert all(choice in server.requests[0].prompt for choice in choices)


def test_results_keep_their_order_and_concurrency_is_bounded(serve):
    server = serve(lambda request: completion(request.question, delay=0.3 if int(request.question) < 4 else 0))
    questions = [*map(str, range(12)), "0"]
    rankings = RemoteModel(server.url, "toy").answer([Query(PHOTO, question) for question in questions], 1)
    assert [ranking.candidates[0].answer for ranking in rankings] == questions
    assert server.most_at_once == 4 and len(server.requests) == 12


@pytest.mark.parametrize("pace", [{"delay": 30}, {"drip": 0.05}])
def test_a_slow_server_meets_the_time_limit(serve, pace):
    start = time.monotonic()
    fails(serve(completion("red", **pace)), "no answer within 0.3 seconds", timeout=0.3)
    assert time.monotonic() - start < 3


def test_ctrl_c_does_not_wait_for_the_server(serve):
    server = serve(lambda request: os.kill(os.getpid(), signal.SIGINT) or completion("red", delay=30))
    start, previous = time.monotonic(), signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        best(server)
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - start < 3


def test_it_works_inside_a_running_event_loop(serve):
    async def notebook_cell():
        return best(serve(RED))

    assert asyncio.run(notebook_cell()).answer == "red"


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (failure(429, "Slow down."), r"error 429 \(Slow down\)"),
        (failure(500, "trace\n" * 999), "error 500"),
        (Response(b"<html>Bad gateway</html>", 502), "error 502;"),
        (None, "broke the connection"),
        (completion("red", headers={"Content-Length": 9999}), "broke the connection"),
    ],
)
def test_a_passing_failure_is_retried_a_bounded_number_of_times(serve, response, cause):
    assert best(serve(response, response, RED)).answer == "red"
    fails(server := serve(response), f"After 6 tries.*{cause}")
    assert len(server.requests) == 6


def test_retry_after_is_obeyed_unless_it_is_long(serve):
    server, start = serve(failure(429, headers={"Retry-After": "0.3"}), RED), time.monotonic()
    assert best(server).answer == "red" and time.monotonic() - start >= 0.3
    fails(serve(failure(429, headers={"Retry-After": "3600"})), "wait of 3,600 seconds")


@pytest.mark.parametrize(
    ("refusals", "left"),
    [
        ({"logprobs": failure(403, "You are not allowed to request logprobs")}, {"temperature", "max_tokens"}),
        ({"logprobs": failure(400, "Invalid argument")}, {"temperature", "max_tokens"}),
        (
            {
                "max_tokens": failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
                "temperature": Response({"detail": [{"loc": ["body", "temperature"], "msg": "not allowed"}]}, 422),
            },
            {"logprobs", "max_completion_tokens"},
        ),
    ],
)
def test_a_refused_parameter_is_left_out_from_then_on(serve, refusals, left):
    server = serve(lambda request: next((refusals[name] for name in refusals if name in request.body), RED))
    model = RemoteModel(server.url, "toy")
    assert best(model) == best(model) == Candidate("red", None)
    assert len(server.requests) == len(refusals) + 2
    assert server.requests[-1].body.keys() == {"model", "messages", *left}


def test_an_unrelated_refusal_does_not_cost_later_scores(serve):
    server = serve(*[failure(400, "No images, please.")] * 4, RED)
    with pytest.raises(UserError, match="No images, please"):
        best(model := RemoteModel(server.url, "toy"))
    assert best(model) and server.requests[-1].body["logprobs"]


@pytest.mark.parametrize("content", [None, "", "<think>Let me see", "It is a re"])
def test_a_model_that_runs_out_of_tokens_gets_more(serve, content):
    server = serve(unfinished := completion(content, finish_reason="length"), RED)
    model = RemoteModel(server.url, "toy")
    assert best(model).answer == best(model).answer == "red"
    assert [request.body["max_tokens"] for request in server.requests] == [64, 1024, 1024]
    fails(server := serve(unfinished), "spent all its tokens.*What colour", UnansweredError)
    assert [request.question for request in server.requests].count("What colour?") == 3


@pytest.mark.parametrize(
    "response",
    [
        *map(Response, (b"", b"\xff\x00", b"<html>Sign in</html>", b'{"choices": [{"mess', b"[" * 200_000)),
        *map(Response, ([], {"choices": []}, {"choices": [{"message": "red"}]}, {"error": "busy"})),
        Response(gzip.compress(json.dumps(RED.body).encode()), headers={"Content-Encoding": "gzip"}),
        completion("re", finish_reason="abort"),
    ],
)
def test_rubbish_gets_one_retry_and_then_a_sentence(serve, response):
    fails(server := serve(response, response, response, RED), "After 2 tries")
    assert best(server).answer == "red"


@pytest.mark.parametrize(
    "response",
    [
        *map(completion, (None, " .", "****", "<think>red</think>", 7, "red " * 999, "\x1b[31m", "\ud800")),
        completion("re", finish_reason="content_filter"),
    ],
)
def test_a_reply_without_an_answer_is_never_made_into_one(serve, response):
    fails(serve(response), "What colour", UnansweredError)


@pytest.mark.parametrize("status", [200, 500])
def test_a_huge_body_is_not_read(serve, status):
    fails(serve(Response(b" " * (remote_server.MAX_REPLY_BYTES + 1), status)), "more than 33,554,432 bytes")


def test_a_failure_stops_the_batch_and_no_answer_is_asked_for_twice(serve):
    server = serve(lambda request: failure(403, "no") if request.question == "2" else completion(request.question))
    model = RemoteModel(server.url, "toy", concurrency=1)
    with pytest.raises(UserError, match="403"):
        model.answer([Query(PHOTO, question) for question in "0123"], 1)
    assert [best(model, question).answer for question in "013"] == ["0", "1", "3"]
    assert [request.question for request in server.requests] == list("0123")


def test_a_table_through_a_failing_server_loses_no_row_and_invents_none(serve, data, capsys):
    def reply(request):
        if len(server.requests) > 12 and not is_mended:
            return failure(500, "down")
        return completion(None if request.question == "Why?" else "Red.")

    server, is_mended = serve(reply), False
    arguments, options = (data / "test", ["Colour?", "Why?"], server.url), {"remote_model": "toy", "out": "a.jsonl"}
    with pytest.raises(UserError, match=r"After 6 tries, the server at .* gave error 500"):
        vqa_tf.ask(*arguments, **options)
    assert not Path("a.jsonl").exists()
    is_mended, before = True, len(server.requests)
    vqa_tf.ask(*arguments, **options)
    rows = [json.loads(line) for line in Path("a.jsonl").read_text().splitlines()]
    assert [(row["answer"], row["score"], row["model"]) for row in rows] == [
        ("Red", None, "toy"),
        ("", None, "toy"),
    ] * 12
    assert len(server.requests) - before == 24 - 8 and "when asked 'Why?'" in capsys.readouterr().err


def test_a_remote_model_cannot_be_exported_or_trained(data):
    url = "http://127.0.0.1:9/v1"
    for use in (
        lambda: vqa_tf.export(url, format="tflite", out="bundle"),
        lambda: vqa_tf.train(data / "train.csv", init=url),
    ):
        with pytest.raises(UserError, match=r"A remote model only answers questions.*label your photos"):
            use()


def test_a_bad_photo_is_found_before_anything_is_sent(serve):
    server = serve(RED)
    with pytest.raises(UserError, match=r"missing\.jpg does not exist"):
        RemoteModel(server.url, "toy").answer([Query(PHOTO, "What?"), Query(Path("missing.jpg"), "What?")], 1)
    assert not server.requests


@pytest.mark.parametrize(("size", "sent_size"), [((40, 20), (20, 40)), ((3000, 1500), (512, 1024))])
def test_a_photo_is_sent_upright_and_small_without_its_metadata(serve, size, sent_size):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "private"})  # the orientation and the camera's maker
    Image.new("RGB", size).save("private.jpg", exif=exif, xmp=b"private", comment="private", icc_profile=b"private")
    best(server := serve(RED), photo=Path("private.jpg"))
    [request] = server.requests
    sent = Image.open(io.BytesIO(request.photo))
    assert sent.size == sent_size and [marker for marker, _ in sent.applist] == ["APP0"]
    assert b"private" not in request.photo and "private" not in str(request.body)


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(serve, status):
    other = serve(RED)
    fails(serve(Response(b"", status, {"Location": f"{other.url}/chat/completions"})), "redirects")
    assert not other.requests


def test_the_environment_neither_diverts_a_request_nor_adds_to_it(serve, monkeypatch):
    server, other = serve(RED), serve(RED)
    for name in ("OPENAI_BASE_URL", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, other.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private\nAuthorization: private")
    assert best(server).answer == "red" and not other.requests
    assert "private" not in str(server.requests[0].headers) and "authorization" not in server.requests[0].headers


def test_which_addresses_get_openais_key_and_a_proxy(monkeypatch):
    """These addresses are only parsed."""
    monkeypatch.delenv("VQA_TF_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    direct = ["http://api.openai.com", "https://localhost", "https://127.0.0.2", "https://[::1]"]
    others = ["https://api.openai.com/v1", "https://api.openai.com.example/v1"]
    assert [url for url in direct + others if Address.parse(url).key()] == others[:1]
    assert [url for url in direct + others if Address.parse(url).may_use_proxy] == others


@pytest.mark.parametrize(
    "response",
    [failure(401, KEY), failure(400, f"Bad key '{KEY[:-3]}'"), failure(200, KEY), failure(500, KEY), completion(KEY)],
)
def test_the_key_is_sent_but_never_shown(serve, response, monkeypatch, capfd):
    monkeypatch.setenv("VQA_TF_API_KEY", KEY)
    error = fails(server := serve(response), "key", UnansweredError if response.status == 400 else UserError)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY[3:12] not in "".join([*traceback.format_exception(error), *capfd.readouterr()])


def test_a_malformed_key_is_refused_unseen(serve, monkeypatch):
    monkeypatch.setenv("VQA_TF_API_KEY", f"{KEY}\nmore")
    with pytest.raises(UserError, match="VQA_TF_API_KEY holds a line break") as caught:
        best(serve(RED))
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["http://me:private@127.0.0.1/v1", "http://127.0.0.1/v1?key=private", "http://me:private/v1", "http://", "x"]
)
def test_a_bad_address_is_refused_unseen(url):
    with pytest.raises(UserError, match="address") as caught:
        RemoteModel(url, "toy")
    assert "private" not in str(caught.value)


def test_a_wrong_address_gets_a_hint(serve):
    with ChatServer(in_turn(RED)) as server, pytest.raises(UserError, match=f"404.*should be {server.url}"):
        best(RemoteModel(server.url.removesuffix("/v1"), "toy"))
    fails(server, "cannot be reached.*running")


def test_without_the_client_the_error_names_the_extra(serve, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    monkeypatch.delitem(sys.modules, remote_server.__name__)
    with pytest.raises(UserError, match=r'pip install "\.\[remote\]"'):
        best(serve(RED))
