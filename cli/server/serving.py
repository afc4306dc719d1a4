"""The `serve` command, which binds the port, warms the model up and answers until it is stopped."""

import contextlib
import io
import ipaddress
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Unpack

import numpy as np
from fastapi import Depends, Request
from fastapi.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from vqa_tf.answering.answerer import Answerer, Query
from vqa_tf.answering.exports import FROM_FEATURES, MODEL_NAME
from vqa_tf.answering.loading import ModelLike, load_for
from vqa_tf.cli import hosting
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.bodies import RequestLimiter
from vqa_tf.cli.server.origins import check_origin, parse_origin
from vqa_tf.cli.server.page import page_routes
from vqa_tf.cli.server.rest import rest_routes, version_of
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import generated_picture
from vqa_tf.settings.answering import ServeSettings
from vqa_tf.settings.options import ServeOptions

_QUESTION = "What is in the picture?"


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
    message = f"ready: open the address below, or post to its /v1/models/{MODEL_NAME}:predict; Ctrl+C stops the server"
    hosting.run_until_interrupted(running(model, **options), message)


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
    origins = {parse_origin(origin) for origin in settings.allow_origin}
    with hosting.listen(settings.host, settings.port) as listener:  # first, so that a busy port is known at once
        host, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(host)
        answerer = load_for(model, settings)
        _warm_up(answerer)
        if not bound.is_loopback:
            log(f"anyone who can reach port {port} of this machine can use the model; there is no password")
        with contextlib.closing(Batcher(answerer)) as batcher:
            app = application(batcher, settings, origins, version=version_of(answerer), on_loopback=bound.is_loopback)
            with hosting.in_background(app, listener) as address:
                yield address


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


def application(
    batcher: Batcher, settings: ServeSettings, origins: Collection[str], *, version: str, on_loopback: bool
) -> ASGIApp:
    """Build the web application. `origins` are the other sites whose pages may call it."""

    async def check_host(request: Request) -> None:
        """Refuse other host names, or a web site could point its name at 127.0.0.1 and read our answers."""
        if on_loopback and not hosting.is_local(request, settings.host):
            message = "This server answers only as localhost; to reach it by another name, give --host."
            raise hosting.RequestError(403, message)

    async def check_site(request: Request) -> None:
        check_origin(request, origins)

    app = hosting.new_app(check_host)
    app.include_router(hosting.page_files(Path(__file__).parent))  # any site may link to the page
    limiter = RequestLimiter()
    for routes in (rest_routes(batcher, limiter, version), page_routes(batcher, limiter, settings.min_score)):
        app.include_router(routes, dependencies=[Depends(check_site)])
    # Around the application and not inside it, so that an allowed page can read a 500 too.
    return CORSMiddleware(app, origins, allow_methods=("GET", "POST"), allow_headers=("*",), allow_private_network=True)
