import pytest

from tests.cli.server.helpers import COLOUR, SIDE, b64, photo
from vqa_tf.cli.server import bodies

PHOTO, QUESTION = ("photo", ("band.png", photo())), ("question", (None, COLOUR))


def test_a_form_gets_the_answers_that_json_gets(client):
    questions, data = [COLOUR, f"{SIDE} é"], photo("blue")
    fields = {"question": [questions[0], " ", questions[1]], "button": "Ask"}
    reply = client.post("/ask", data=fields, files={"photo": ("../bänd.png", data)}).json()
    assert reply == client.post("/ask", json={"photo": b64(data), "questions": questions}).json()
    assert [row["question"] for row in reply] == questions and reply[0]["answer"] == "blue"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([QUESTION], "one file named 'photo'"),
        ([("photo", (None, "band.png")), QUESTION], "photo=@"),
        ([("photo", ("none.png", b"")), QUESTION], "one file named 'photo'"),
        ([PHOTO, PHOTO, QUESTION], "exactly one"),
        ([("photo", ("notes.txt", b"some text")), QUESTION], "photo"),
        ([PHOTO], "named 'question', and has 0"),
        ([PHOTO, *[QUESTION] * 65], "and has 65"),
        ([PHOTO] * 200, "over 128 fields"),
    ],
)
def test_a_form_with_the_wrong_fields_gets_one_sentence(client, parts, message):
    reply = client.post("/ask", files=parts)
    assert reply.status_code == 400 and message in reply.json()["error"]


def test_a_damaged_form_is_refused(client):
    request = client.build_request("POST", "/ask", files=[PHOTO, QUESTION, QUESTION])
    body, kind = request.read(), request.headers["content-type"]
    for content, header in ((body[:-50], kind), (b"text", kind), (body, "multipart/form-data")):
        reply = client.post("/ask", content=content, headers={"Content-Type": header})
        assert reply.status_code == 400 and "cut short or malformed" in reply.json()["error"]


def test_a_form_is_held_to_the_size_limit_and_the_origin_rule(client, monkeypatch):
    from_elsewhere = {"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site"}
    assert client.post("/ask", files=[PHOTO, QUESTION], headers=from_elsewhere).status_code == 403
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", len(photo()))
    assert client.post("/ask", files=[PHOTO, QUESTION]).status_code == 413
