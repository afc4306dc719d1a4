"""The web application: its routes, whom it answers, and how errors reach a client."""

import ipaddress
from urllib.parse import urlsplit

from fastapi import Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException

from vqa_tf.cli.server.admission import Admission
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.page_routes import page_routes
from vqa_tf.cli.server.replies import Refusal, error_reply
from vqa_tf.cli.server.rest_routes import rest_routes
from vqa_tf.errors import UserError
from vqa_tf.settings.serving import ServeSettings


def application(batcher: Batcher, settings: ServeSettings, *, version: str, on_loopback: bool) -> FastAPI:
    async def check_host(request: Request) -> None:
        """A web site can point its own name at 127.0.0.1, and its scripts could then read our answers."""
        if on_loopback and not _is_local(request.headers.get("host", ""), settings.host):
            raise Refusal(403, "This server answers only as localhost; to reach it by another name, give --host.")

    # Without a schema there are no documentation pages, which would load scripts from the internet.
    app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=[Depends(check_host)])
    admission = Admission()
    app.include_router(rest_routes(batcher, admission, version))
    app.include_router(page_routes(batcher, admission, settings.min_score))
    for kind in (Refusal, UserError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    return app


def _is_local(host_header: str, own_name: str) -> bool:
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        return name in ("localhost", own_name.lower()) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            return error_reply(error.status, str(error))
        case UserError():
            return error_reply(400, str(error))
        case HTTPException():
            reply = error_reply(error.status_code, f"{error.detail}: {request.method} {request.scope['path']}")
            reply.headers.update(error.headers or {})
            return reply
    reply = error_reply(500, "The server failed on this request; its log says why.")
    reply.headers["Connection"] = "close"  # uvicorn drops the connection once it has logged the error
    return reply
