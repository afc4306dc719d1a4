import base64
import json

import numpy as np
import pytest
from google.protobuf import json_format
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, model_pb2

from tests.cli.server.helpers import COLOUR, PREDICT, SIDE, Watched, b64, client_of, instance, photo
from vqa_tf.answering.answerer import Answerer, Candidate, Ranking
from vqa_tf.cli.server.bodies import MAX_ROWS

NOT_OK = {"answers": [""] * 5, "scores": [0] * 5, "all_scores": [0] * 5, "ok": False, "fully_read": False}
GOOD = instance()


def predictions(client, instances, **more):
    reply = client.post(PREDICT, content=json.dumps({"instances": instances, **more}))
    assert reply.status_code == 200, reply.text
    return reply.json()["predictions"]


def test_both_forms_give_the_models_scores(client, model):
    photos, questions = [photo("red"), photo("blue", "bottom")], [COLOUR, SIDE]
    rows = predictions(client, list(map(instance, photos, questions, strict=True)))
    assert [row["answers"][0] for row in rows] == ["red", "bottom"]
    for row, expected in zip(rows, model.score(photos, questions), strict=True):
        assert row.keys() == NOT_OK.keys() and row["ok"] is True
        np.testing.assert_allclose(row["all_scores"], expected, atol=1e-6)
        ranked = sorted(zip(row["all_scores"], model.metadata.answers, strict=True), reverse=True)
        assert list(zip(row["scores"], row["answers"], strict=True)) == ranked

    inputs = {"image_bytes": list(map(b64, photos)), "question": questions}
    columns = client.post(
        "/v1/models/vqa/versions/1:predict", json={"signature_name": "serving_default", "inputs": inputs}
    )
    assert columns.json() == {"outputs": {name: [row[name] for row in rows] for name in NOT_OK}}


def test_every_spelling_of_base64(client):
    web_safe = base64.urlsafe_b64encode(data := photo() + b"\0" * ((1 - len(photo())) % 3)).decode()
    assert {"-", "_", "="} <= set(web_safe)
    spellings = [web_safe, web_safe.rstrip("="), base64.encodebytes(data).decode()]
    rows = predictions(client, [{"image_bytes": {"b64": text}, "question": b64(COLOUR.encode())} for text in spellings])
    assert [row["answers"][0] for row in rows] == ["red"] * 3


def test_a_bad_row_spoils_only_itself(client, tmp_path):
    (path := tmp_path / "photo.png").write_bytes(photo())
    bad = [instance(b""), instance(b"text"), instance(photo()[:200]), {"image_bytes": str(path), "question": COLOUR}]
    bad += [instance(question=question) for question in ("", " ?", "\ud800", "band " * 500)]
    first, *middle, last = predictions(client, [GOOD, *bad, instance(photo("green"))])
    assert (first["answers"][0], middle, last["answers"][0]) == ("red", [NOT_OK] * len(bad), "green")
    assert [predictions(client, [row]) for row in bad] == [[NOT_OK]] * len(bad)


def test_features_give_the_same_scores_as_their_photo(client, model):
    vector = model.photo_inputs.encode([photo()])["vector_0"][0].tolist()
    vectors = [vector, [float("nan"), *vector[1:]], [1e300, *vector[1:]]]
    rows = [{"vector_0": values, "question": COLOUR} for values in vectors]
    good, *bad = predictions(client, rows, signature_name="from_features")
    np.testing.assert_allclose(good["all_scores"], model.score([photo()], [COLOUR])[0], atol=1e-6)
    assert bad == [NOT_OK] * 2
    for wrong in (vector[1:], [vector], "text", ["1", *vector[1:]], [True, *vector[1:]], [10**400, *vector[1:]]):
        body = {"signature_name": "from_features", "inputs": {"vector_0": [wrong], "question": [COLOUR]}}
        assert f"numbers of shape [{len(vector)}]" in client.post(PREDICT, json=body).json()["error"]


MALFORMED = {
    "JSON Parse error": [b"", b"{", b"\xff\xfe\xfd", b"[" * 100_000],
    "must be a JSON object": [[GOOD]],
    "either 'instances' or 'inputs'": [{}, {"instances": [GOOD], "inputs": {}}],
    "at least one row": [{"instances": []}, {"instances": GOOD}, {"inputs": GOOD}],
    "Element 1": [{"instances": [GOOD, other]} for other in ("text", {"question": COLOUR}, GOOD | {"more": 1})],
    "'inputs' must be an object": [{"inputs": [GOOD]}, {"inputs": {"question": [COLOUR]}}],
    "same number of rows": [{"inputs": {"image_bytes": [b64(b"")], "question": [COLOUR, SIDE]}}],
    "'question' must be a string": [{"instances": [GOOD | {"question": value}]} for value in (1, None, [COLOUR])],
    "'image_bytes' must be a string": [{"instances": [GOOD | {"image_bytes": {"b64": 1}}]}],
    "base64": [{"instances": [GOOD | {"image_bytes": {"b64": text}}]} for text in ("a", "****", "éééé")],
    '"other" not found': [{"signature_name": "other", "instances": [GOOD]}],
    "'signature_name' must be a string": [{"signature_name": [], "instances": [GOOD]}],
    f"send at most {MAX_ROWS}": [{"instances": [instance(b"")] * (MAX_ROWS + 1)}],
    "too many values": [b'{"instances": [' + b"{}," * 2_000_000],
}


@pytest.mark.parametrize("reason", MALFORMED)
def test_malformed_requests_are_told_why(client, reason):
    for body in MALFORMED[reason]:
        reply = client.post(PREDICT, content=body if isinstance(body, bytes) else json.dumps(body))
        assert reply.status_code == 400 and list(reply.json()) == ["error"] and reason in reply.json()["error"]


def test_the_most_rows_with_the_longest_questions_are_taken(client):
    rows = predictions(client, [instance(question="band".ljust(2000, ","))] * MAX_ROWS)
    assert [row["ok"] for row in rows] == [True] * MAX_ROWS


@pytest.mark.parametrize(
    ("method", "path", "status", "error"),
    [
        ("POST", "/v1/models/half:predict", 404, "Servable not found for request: Latest(half)"),
        ("POST", "/v1/models/vqa/versions/7:predict", 404, "Servable not found for request: Specific(vqa, 7)"),
        ("GET", "/v1/models/half/metadata", 404, "Servable not found for request: Latest(half)"),
        ("GET", "/v1/models/half", 404, "Could not find any versions of model half"),
        ("GET", "/v1/models/vqa/versions/0", 404, "Could not find version 0 of model vqa"),
        ("GET", PREDICT, 400, f"Malformed request: GET {PREDICT}"),
        ("POST", "/v1/models/vqa:classify", 400, "Malformed request: POST /v1/models/vqa:classify"),
        ("GET", "/docs", 404, "Not Found: GET /docs"),
        ("GET", "/serving.py", 404, "Not Found: GET /serving.py"),
    ],
)
def test_wrong_addresses(client, method, path, status, error):
    reply = client.request(method, path)
    assert (reply.status_code, reply.json()) == (status, {"error": error})


@pytest.mark.parametrize("path", ["/v1/models/vqa", "/v1/models/vqa/versions/1"])
def test_status_and_metadata_fit_tf_servings_own_messages(client, model, path):
    (version,) = json_format.Parse(
        client.get(path).text, get_model_status_pb2.GetModelStatusResponse()
    ).model_version_status
    assert (version.version, version.state) == (1, version.AVAILABLE)

    metadata = client.get(f"{path}/metadata").json()
    assert json_format.ParseDict(metadata["model_spec"], model_pb2.ModelSpec()).name == "vqa"
    signatures = json_format.ParseDict(metadata["metadata"]["signature_def"], get_model_metadata_pb2.SignatureDefMap())

    def shapes(tensors):
        return {name: [dim.size for dim in tensor.tensor_shape.dim] for name, tensor in tensors.items()}

    assert {name: shapes(signature.inputs) for name, signature in signatures.signature_def.items()} == {
        "serving_default": {"image_bytes": [-1], "question": [-1]},
        "from_features": {"vector_0": [-1, *model.feature_shapes["vector_0"]], "question": [-1]},
    }
    outputs = shapes(signatures.signature_def["serving_default"].outputs)
    assert outputs == {name: [-1, *np.shape(value)] for name, value in NOT_OK.items()}


def test_a_model_that_takes_no_features_offers_no_such_signature(model):
    with client_of(Watched(model)) as client:
        assert "from_features" not in client.get("/v1/models/vqa/metadata").text
        reply = client.post(PREDICT, json={"signature_name": "from_features", "instances": [{"question": COLOUR}]})
        assert reply.status_code == 400 and "not found in signature def" in reply.json()["error"]


def test_an_exports_version_folder_gives_the_version(model, tmp_path):
    export = Watched(model)
    export.folder = tmp_path / "003"
    with client_of(export) as client:
        assert client.get("/v1/models/vqa").json()["model_version_status"][0]["version"] == "3"
        replies = [client.post(f"/v1/models/vqa/versions/{n}:predict", json={"instances": [GOOD]}) for n in (1, 3)]
    assert [reply.status_code for reply in replies] == [404, 200]


def test_a_model_that_writes_its_answers_is_served_without_all_scores():
    class Echo(Answerer):
        def answer(self, queries, top, *, explain=False):
            return [Ranking([Candidate(query.question.upper(), 0.5)]) for query in queries]

    with client_of(Echo()) as client:
        assert predictions(client, [instance(question="why")]) == [
            {"answers": ["WHY", "", "", "", ""], "scores": [0.5, 0, 0, 0, 0], "ok": True, "fully_read": True}
        ]
        assert "all_scores" not in client.get("/v1/models/vqa/metadata").text
        assert client.post("/ask", json={"photo": b64(photo()), "questions": ["who"]}).json()[0]["answer"] == "WHO"
