"""The `serve` command, which binds the port, warms the model up and answers until it is stopped."""

import contextlib
import errno
import io
import ipaddress
import socket
import threading
import time
from collections.abc import Iterator
from typing import Unpack
from urllib.parse import urlsplit

import numpy as np
import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException

from vqa_tf.answering.answerer import Answerer, Query
from vqa_tf.answering.exports import FROM_FEATURES, MODEL_NAME
from vqa_tf.answering.loading import ModelLike, load_model
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.bodies import RequestError, RequestLimiter, error_reply
from vqa_tf.cli.server.page import page_routes
from vqa_tf.cli.server.rest import rest_routes, version_of
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import generated_picture
from vqa_tf.settings.answering import ServeSettings
from vqa_tf.settings.options import ServeOptions

_QUESTION = "What is in the picture?"
_SHUTDOWN_SECONDS = 10


def serve(model: ModelLike = None, **options: Unpack[ServeOptions]) -> None:
    """Serve a model's web page and REST API, and print the address once the server is ready.

    Args:
        model: What `load_model` takes or returns. By default, the newest run or else the ready model.
        **options: The command's options, such as `host` and `port`.

    Returns:
        None, once Ctrl+C stops the server.

    Example:
        >>> vqa_tf.serve(port=8501)
        http://127.0.0.1:8501
    """
    with contextlib.suppress(KeyboardInterrupt), running(model, **options) as address:
        log(f"ready: open the address below, or post to its /v1/models/{MODEL_NAME}:predict; Ctrl+C stops the server")
        print(address, flush=True)
        while True:
            time.sleep(3600)


@contextlib.contextmanager
def running(model: ModelLike = None, **options: Unpack[ServeOptions]) -> Iterator[str]:
    """Run the server in the background for the length of a `with` block.

    Args:
        model: What `load_model` takes or returns. By default, the newest run or else the ready model.
        **options: The options of `serve`. With `port=0` it takes any free port.

    Returns:
        A context manager that gives the server's address.

    Example:
        >>> with running(port=8501) as address:
        ...     print(address)
        http://127.0.0.1:8501
    """
    settings = ServeSettings.of(options)
    with _listen(settings.host, settings.port) as listener:  # first, so that a busy port is known at once
        host, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(host)
        answerer = load_model(model, precomputed=settings.precomputed)
        _warm_up(answerer)
        if not bound.is_loopback:
            log(f"anyone who can reach port {port} of this machine can use the model; there is no password")
        with contextlib.closing(Batcher(answerer)) as batcher:
            app = application(batcher, settings, version=version_of(answerer), on_loopback=bound.is_loopback)
            config = uvicorn.Config(
                app, ws="none", lifespan="off", log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
            )
            config.load()  # here, so that a failure is not lost on the other thread
            server = uvicorn.Server(config)
            # On its own thread, because a notebook's main thread already has an event loop.
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            try:
                name = "localhost" if bound.is_unspecified else f"[{host}]" if bound.version == 6 else host
                yield f"http://{name}:{port}"
            finally:
                server.should_exit = True
                thread.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        # IPv4 first: that is where most clients look for a name that has both.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None)
        if number in (errno.EADDRINUSE, errno.EACCES):
            state = "in use" if number == errno.EADDRINUSE else "reserved"
            raise UserError(f"Port {port} is {state}; give another with --port.") from None
        raise UserError(f"Cannot listen on {host!r}; give --host an address of this machine.") from None
    # Connections inherit this. Without it, a reply's body waits for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm_up(answerer: Answerer) -> None:
    """Answer a batch and a single query, since backbones load and graphs are traced on first use of each."""
    if shapes := answerer.feature_shapes:
        features = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
        answerer.answer([Query(b"", _QUESTION, features=features)], top=1)
    queries = [Query(_generated_photo(seed), _QUESTION) for seed in range(2)]
    try:
        answerer.answer(queries, top=1)
        answerer.answer(queries[:1], top=1)
    except UserError as error:
        if not shapes:
            raise
        log(f"{error} Only the {FROM_FEATURES} signature will give answers.")


def _generated_photo(seed: int) -> bytes:
    file = io.BytesIO()
    generated_picture(seed).save(file, "JPEG")
    return file.getvalue()


def application(batcher: Batcher, settings: ServeSettings, *, version: str, on_loopback: bool) -> FastAPI:
    """Build the web application, with its routes, host check and error handlers."""

    async def check_host(request: Request) -> None:
        """Refuse other host names, or a web site could point its name at 127.0.0.1 and read our answers."""
        if on_loopback and not _is_local(request.headers.get("host", ""), settings.host):
            raise RequestError(403, "This server answers only as localhost; to reach it by another name, give --host.")

    # Without a schema there are no documentation pages, which would load scripts from the internet.
    app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=[Depends(check_host)])
    limiter = RequestLimiter()
    app.include_router(rest_routes(batcher, limiter, version))
    app.include_router(page_routes(batcher, limiter, settings.min_score))
    for kind in (RequestError, UserError, HTTPException, Exception):
        app.add_exception_handler(kind, _error_response)
    return app


def _is_local(host_header: str, server_name: str) -> bool:
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        return name in ("localhost", server_name.lower()) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


async def _error_response(request: Request, error: Exception) -> Response:
    match error:
        case RequestError():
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
