"""What the local web servers of `serve` and `review` share: the port, the thread, a page's files and error replies."""

import contextlib
import errno
import ipaddress
import json
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError

PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_SHUTDOWN_SECONDS = 10


class RequestError(Exception):
    """An error that ends a request with the given HTTP status. A `UserError` always gives 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_reply(content: Any, status: int = 200) -> Response:
    """Return `content` as a JSON response."""
    # Escaped to ASCII: a question may hold half of a surrogate pair, which UTF-8 cannot.
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket, or explain why the address cannot be had."""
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


@contextlib.contextmanager
def in_background(app: ASGIApp, listener: socket.socket) -> Iterator[str]:
    """Serve `app` for the length of a `with` block, and give its address."""
    # uvicorn's own logging set-up would close every log handler of the host program.
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    config.load()  # here, so that a failure is not lost on the other thread
    server = uvicorn.Server(config)
    host, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(host)
    name = "localhost" if bound.is_unspecified else f"[{host}]" if bound.version == 6 else host
    # On its own thread, because a notebook's main thread already has an event loop.
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://{name}:{port}"
    finally:
        server.should_exit = True
        thread.join()


def run_until_interrupted(server: AbstractContextManager[str], ready_message: str) -> None:
    """Start a server, print its address, and stop it at Ctrl+C."""
    with contextlib.suppress(KeyboardInterrupt), server as address:
        log(ready_message)
        print(address, flush=True)
        while True:
            time.sleep(3600)


def new_app(guard: Callable[[Request], Awaitable[None]]) -> FastAPI:
    """Return an application that passes each request to `guard` first, and replies to any error in JSON."""
    # Without a schema there are no documentation pages, which would load scripts from the internet.
    app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=[Depends(guard)])
    for kind in (RequestError, UserError, HTTPException, Exception):
        app.add_exception_handler(kind, _error_response)
    return app


def is_local(request: Request, server_name: str = "localhost") -> bool:
    """Return True if the request names this machine. A web site can point its own name at 127.0.0.1."""
    try:
        name = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
        return name in ("localhost", server_name.lower()) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def page_files(folder: Path) -> APIRouter:
    """Return routes for the `page.html`, styles and scripts in `folder`, and for the theme that all pages share."""
    router = APIRouter()

    def add_file(path: Path) -> None:
        content = path.read_bytes()

        @router.api_route("/" if path.name == "page.html" else f"/{path.name}", methods=["GET", "HEAD"])
        async def file() -> Response:
            return Response(content, headers=PAGE_HEADERS, media_type=_MEDIA_TYPES[path.suffix])

    for path in (Path(__file__).with_name("theme.css"), *folder.iterdir()):
        if path.suffix in _MEDIA_TYPES:
            add_file(path)
    return router


def _error_reply(status: int, message: str) -> Response:
    return json_reply({"error": message}, status)


async def _error_response(request: Request, error: Exception) -> Response:
    match error:
        case RequestError():
            return _error_reply(error.status, str(error))
        case UserError():
            return _error_reply(400, str(error))
        case HTTPException():
            reply = _error_reply(error.status_code, f"{error.detail}: {request.method} {request.scope['path']}")
            reply.headers.update(error.headers or {})
            return reply
    reply = _error_reply(500, "The server failed on this request; its log says why.")
    reply.headers["Connection"] = "close"  # uvicorn drops the connection once it has logged the error
    return reply
