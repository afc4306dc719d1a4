"""TF Serving's REST addresses."""

import functools
import re

from fastapi import APIRouter, Request, Response

from vqa_tf.answering.signatures import MODEL_NAME
from vqa_tf.cli.server.admission import Admission
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.describing import metadata, status
from vqa_tf.cli.server.predicting import predict
from vqa_tf.cli.server.replies import Refusal, json_reply

_PATH = re.compile(r"models/(?P<name>[^/:]+)(?:/versions/0*(?P<version>[0-9]+))?(?P<call>.*)", re.DOTALL)
_PREDICT, _METADATA, _STATUS = ("POST", ":predict"), ("GET", "/metadata"), ("GET", "")


def rest_routes(batcher: Batcher, admission: Admission, version: str) -> APIRouter:
    router = APIRouter()

    @router.api_route("/v1/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    async def rest(request: Request, path: str) -> Response:
        match = _PATH.fullmatch(path)
        if not match or (call := (request.method, match["call"])) not in (_PREDICT, _METADATA, _STATUS):
            raise Refusal(400, f"Malformed request: {request.method} /v1/{path}")
        if match["name"] != MODEL_NAME or match["version"] not in (None, version):
            raise Refusal(404, _not_found(match["name"], match["version"], call))
        if call == _PREDICT:
            return await admission.reply(request, functools.partial(predict, batcher))
        return json_reply(metadata(batcher, version) if call == _METADATA else status(version))

    return router


def _not_found(name: str, version: str | None, call: tuple[str, str]) -> str:
    """In TF Serving's words, which a client may look for."""
    if call == _STATUS:
        return f"Could not find {f'version {version}' if version else 'any versions'} of model {name}"
    return "Servable not found for request: " + (f"Specific({name}, {version})" if version else f"Latest({name})")
