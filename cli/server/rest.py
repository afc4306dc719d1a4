"""TF Serving's REST protocol: predict, status and metadata."""

import functools
import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response

from vqa_tf.answering.answerer import NOT_SURE, Answerer, Candidate, Query, Ranking
from vqa_tf.answering.exports import FROM_FEATURES, FROM_PHOTO, MODEL_NAME, TOP
from vqa_tf.cli.hosting import RequestError, json_reply
from vqa_tf.cli.server.batcher import Batcher, Outcome
from vqa_tf.cli.server.bodies import RequestLimiter, as_bytes, as_floats, as_rows, as_text, json_object
from vqa_tf.core.errors import UserError

_PATH = re.compile(r"models/(?P<name>[^/:]+)(?:/versions/0*(?P<version>[0-9]+))?(?P<call>.*)", re.DOTALL)
_PREDICT, _METADATA, _STATUS = ("POST", ":predict"), ("GET", "/metadata"), ("GET", "")

Tensors = Mapping[str, tuple[str, tuple[int, ...]]]  # by name: the type, and the shape of one row


def rest_routes(batcher: Batcher, limiter: RequestLimiter, version: str) -> APIRouter:
    """Return the routes under `/v1`, which serve one model as the given version."""
    router = APIRouter()

    @router.api_route("/v1/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    async def rest(request: Request, path: str) -> Response:
        match = _PATH.fullmatch(path)
        if not match or (call := (request.method, match["call"])) not in (_PREDICT, _METADATA, _STATUS):
            raise RequestError(400, f"Malformed request: {request.method} /v1/{path}")
        if match["name"] != MODEL_NAME or match["version"] not in (None, version):
            raise RequestError(404, _not_found(match["name"], match["version"], call))
        if call == _PREDICT:
            return await limiter.reply(request, functools.partial(predict, batcher))
        return json_reply(model_metadata(batcher.answerer, version) if call == _METADATA else model_status(version))

    return router


def _not_found(name: str, version: str | None, call: tuple[str, str]) -> str:
    """Return TF Serving's own message for a missing model, since a client may look for it."""
    if call == _STATUS:
        return f"Could not find {f'version {version}' if version else 'any versions'} of model {name}"
    return "Servable not found for request: " + (f"Specific({name}, {version})" if version else f"Latest({name})")


def predict(batcher: Batcher, body: bytearray) -> dict[str, Any]:
    """Answer a predict request in the format that it used: rows (`instances`) or columns (`inputs`)."""
    shapes = batcher.answerer.feature_shapes
    request = json_object(body, sum(map(math.prod, shapes.values())))
    signature = request.get("signature_name", "")
    if signature in ("", FROM_PHOTO):
        rows = [
            Query(as_bytes(instance["image_bytes"], "image_bytes"), as_text(instance["question"], "question"))
            for instance in _instances(request, ["image_bytes", "question"])
        ]
    elif signature == FROM_FEATURES and shapes:
        rows = [
            Query(
                b"",
                as_text(instance["question"], "question"),
                features={name: as_floats(instance[name], name, tuple(shape)) for name, shape in shapes.items()},
            )
            for instance in _instances(request, [*shapes, "question"])
        ]
    elif isinstance(signature, str):
        raise UserError(f'Serving signature name: "{signature[:100]}" not found in signature def')
    else:
        raise UserError("'signature_name' must be a string.")

    in_rows = "instances" in request
    del request  # its copy of the photos need not wait for the model
    outcomes = zip(rows, batcher.submit(rows).result(), strict=True)
    predictions = [_prediction(query, outcome, batcher.answerer) for query, outcome in outcomes]
    if in_rows:
        return {"predictions": predictions}
    return {"outputs": {name: [prediction[name] for prediction in predictions] for name in predictions[0]}}


def _instances(request: dict[str, Any], names: Collection[str]) -> list[dict[str, Any]]:
    """Return a request of either format as rows. As in TF Serving, only columns may include unused inputs."""
    if ("instances" in request) == ("inputs" in request):
        raise UserError("The request needs either 'instances' or 'inputs', and not both.")
    wanted = " and ".join(map(repr, names))
    if "instances" in request:
        instances = as_rows(request["instances"], "instances")
        for index, instance in enumerate(instances):
            if not isinstance(instance, dict) or instance.keys() != set(names):
                raise UserError(f"Element {index} of 'instances' must be an object with exactly {wanted}.")
        return instances
    inputs = request["inputs"]
    if not isinstance(inputs, dict) or not inputs.keys() >= set(names):
        raise UserError(f"'inputs' must be an object with {wanted}.")
    columns = [as_rows(inputs[name], name) for name in names]
    if len(set(map(len, columns))) > 1:
        raise UserError(f"{wanted} must have the same number of rows.")
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def _prediction(query: Query, outcome: Outcome, answerer: Answerer) -> dict[str, Any]:
    """Return one row of the response. Only a model with a fixed list of `answers` has `all_scores`."""
    if isinstance(outcome, Exception) and not isinstance(outcome, UserError):  # our fault, not the row's
        raise outcome
    answers = answerer.answers
    ranking = outcome if isinstance(outcome, Ranking) else Ranking([], all_scores=np.zeros(len(answers)))
    candidates = [Candidate(NOT_SURE, 0)] if ranking.is_declined else ranking.candidates
    padding = min(TOP, len(answers) or TOP) - len(candidates)  # every row of a tensor has one length
    return {
        "answers": [candidate.answer for candidate in candidates] + [""] * padding,
        "scores": [candidate.score or 0.0 for candidate in candidates] + [0.0] * padding,
        **({"all_scores": ranking.all_scores.tolist()} if answers and ranking.all_scores is not None else {}),
        "ok": ranking is outcome,
        "fully_read": ranking is outcome and not (ranking.note or answerer.unknown_words(query.question)),
    }


def version_of(answerer: Answerer) -> str:
    """Return the number of an export's version folder, or "1" for any other model."""
    name = Path(getattr(answerer, "folder", "")).name
    return str(int(name)) if name.isdecimal() else "1"


def model_status(version: str) -> dict[str, Any]:
    health = {"error_code": "OK", "error_message": ""}
    return {"model_version_status": [{"version": version, "state": "AVAILABLE", "status": health}]}


def model_metadata(answerer: Answerer, version: str) -> dict[str, Any]:
    """Describe the model's signatures as TF Serving's metadata call does."""
    count = len(answerer.answers)
    outputs: Tensors = {
        "answers": ("DT_STRING", (min(TOP, count or TOP),)),
        "scores": ("DT_FLOAT", (min(TOP, count or TOP),)),
        **({"all_scores": ("DT_FLOAT", (count,))} if count else {}),
        "ok": ("DT_BOOL", ()),
        "fully_read": ("DT_BOOL", ()),
    }
    photo_inputs: dict[str, Tensors] = {FROM_PHOTO: {"image_bytes": ("DT_STRING", ())}}
    if shapes := answerer.feature_shapes:
        photo_inputs[FROM_FEATURES] = {name: ("DT_FLOAT", shape) for name, shape in shapes.items()}
    signatures = {
        name: {
            "inputs": _tensor_info({**inputs, "question": ("DT_STRING", ())}),
            "outputs": _tensor_info(outputs),
            "method_name": "tensorflow/serving/predict",
        }
        for name, inputs in photo_inputs.items()
    }
    return {
        "model_spec": {"name": MODEL_NAME, "signature_name": "", "version": version},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _tensor_info(tensors: Tensors) -> dict[str, Any]:
    return {
        name: {
            "dtype": dtype,
            "tensor_shape": {"dim": [{"size": str(size), "name": ""} for size in (-1, *shape)], "unknown_rank": False},
            "name": f"{name}:0",
        }
        for name, (dtype, shape) in tensors.items()
    }
