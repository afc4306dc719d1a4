import http.client
import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

import vqa_tf
from tests import toy
from tests.cli.server.helpers import COLOUR, PREDICT, SIDE, Watched, b64, client_of, instance, photo
from vqa_tf.cli.server import bodies
from vqa_tf.cli.server.serving import serve
from vqa_tf.core.errors import UserError

REQUEST = {"instances": [instance()]}


def unfinished_post(client, header, value, sent=b""):
    """The status and error of a request whose body never ends."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=60)
    try:
        connection.putrequest("POST", PREDICT)
        connection.putheader(header, value)
        connection.endheaders(sent)
        reply = connection.getresponse()
        return reply.status, json.load(reply)["error"]
    finally:
        connection.close()


def test_an_oversized_body_is_refused_without_waiting_for_its_end(client, monkeypatch):
    status, error = unfinished_post(client, "Content-Length", bodies.MAX_BODY_BYTES + 1)
    assert status == 413 and "over 100 MB" in error
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 1000)
    assert unfinished_post(client, "Transfer-Encoding", "chunked", b"258\r\n%b\r\n" % (b" " * 600) * 2)[0] == 413


def test_a_stalled_upload_gives_its_place_back(client, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_REQUESTS", 1)
    with monkeypatch.context() as patch:
        patch.setattr(bodies, "UPLOAD_SECONDS", 0.05)
        assert unfinished_post(client, "Content-Length", 100, b"{")[0] == 408
    assert client.post(PREDICT, json=REQUEST).status_code == 200


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 1), ("MAX_HELD_BYTES", len(json.dumps(REQUEST)) + 9)])
def test_a_full_server_says_so_and_recovers(model, monkeypatch, limit, value):
    monkeypatch.setattr(bodies, limit, value)
    with client_of(watched := Watched(model)) as client, ThreadPoolExecutor() as pool:
        watched.hold()
        first = pool.submit(client.post, PREDICT, json=REQUEST)
        assert watched.entered.wait(60)
        refused, status = client.post(PREDICT, json=REQUEST), client.get("/v1/models/vqa")
        watched.free.set()
        assert refused.status_code == 503 and "busy" in refused.json()["error"]
        assert [reply.status_code for reply in (status, first.result(), client.post(PREDICT, json=REQUEST))] == [
            200
        ] * 3


def test_many_clients_each_get_their_own_answer(client):
    def answer(colour):
        reply = client.post(PREDICT, json={"instances": [instance(photo(colour) if colour else b"text")]})
        return reply.json()["predictions"][0]["answers"][0]

    colours = [*toy.COLOURS, ""] * 24
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(answer, colours)) == colours


def test_a_fault_in_the_model_is_a_500_and_the_server_lives_on(model):
    with client_of(watched := Watched(model)) as client:
        assert watched.calls[0] == ["What is in the picture?"] * 2  # warm before the first request
        watched.failures[photo("blue")] = RuntimeError("private detail")
        reply = client.post(PREDICT, json={"instances": [instance(photo("blue"))]})
        assert reply.status_code == 500 and "private" not in reply.json()["error"]
        assert client.post(PREDICT, json=REQUEST).status_code == 200


def test_only_local_names_are_answered(client):
    expected = dict.fromkeys(["localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:8501"], 200)
    expected |= dict.fromkeys(["site.example", "localhost.example", "127.0.0.1.example", "[", ""], 403)
    for path in ("/", "/v1/models/vqa"):
        assert {host: client.get(path, headers={"Host": host}).status_code for host in expected} == expected


def test_the_pages_endpoint_answers_as_ask_does(model, tmp_path):
    questions = [COLOUR, "Where is the zebra?"]
    with client_of(model, min_score=1) as client:
        replies = client.post("/ask", json={"photo": b64(photo()), "questions": questions}).json()
        (path := tmp_path / "photo.png").write_bytes(photo())
        refused = client.post("/ask", json={"photo": str(path), "questions": [SIDE]})
    assert [(reply["question"], reply["unknown_words"]) for reply in replies] == [
        (COLOUR, []),
        (questions[1], ["zebra"]),
    ]
    assert (replies[1]["answer"], replies[0]["top"][0]["answer"]) == ("not sure", "red")
    assert refused.status_code == 400 and "not a picture" in refused.json()["error"]


def test_a_model_of_precomputed_vectors_is_served_from_features(data, capsys):
    names = [f"train/train{index}.png" for index in range(60)]
    np.savez("vectors.npz", names=names, features=np.eye(6)[np.arange(60) % 6])
    folder = vqa_tf.train(data / "train.csv", **toy.SETTINGS | {"features": "vectors.npz", "steps": 2})
    with client_of(folder) as client:
        request = {"signature_name": "from_features", "instances": [{"vector_0": [1] * 6, "question": COLOUR}]}
        assert client.post(PREDICT, json=request).json()["predictions"][0]["ok"]
    assert "Only the from_features signature" in capsys.readouterr().err


def test_a_busy_port_is_named_before_the_model_is_looked_for():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(UserError, match=f"^Port {port} is in use; give another with --port.$"):
            serve("missing", port=port)


def test_the_command_prints_its_address_and_stops_cleanly(trained):
    vqa_tf.ask(photo(), COLOUR, trained())  # converts the model, which prints a line
    command = [sys.executable, "-m", "vqa_tf.cli", "serve", "--model", trained(), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            reply = httpx.post(address + PREDICT, json=REQUEST, trust_env=False, timeout=60)
        finally:
            process.send_signal(signal.SIGTERM)
        messages = process.communicate(timeout=60)[1]
    assert reply.json()["predictions"][0]["answers"][0] == "red"
    assert process.returncode == 0 and messages.startswith("ready") and messages.count("\n") == 1
