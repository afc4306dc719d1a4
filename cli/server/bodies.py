"""Reading request bodies within the limits, and writing JSON responses."""

import asyncio
import base64
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from vqa_tf.cli.hosting import RequestError, json_reply
from vqa_tf.core.errors import UserError
from vqa_tf.text.tokenizer import MAX_QUESTION_CHARACTERS

MAX_BODY_BYTES = 100_000_000  # a 75 MB photo in base64
MAX_HELD_BYTES = 3 * MAX_BODY_BYTES  # the bodies of all requests under way
MAX_REQUESTS = 256  # under way at once
MAX_ROWS = 64  # in a request, and in a batch
UPLOAD_SECONDS = 120
_BUSY = "The server is busy; try again in a moment."


class RequestLimiter:
    """Limits the number and total size of the requests in progress. Only the event loop touches the counts."""

    def __init__(self) -> None:
        self._requests = 0
        self._bytes = 0

    async def reply(self, request: Request, respond: Callable[[bytearray], object]) -> Response:
        """Read the body and reply with `respond(body)` as JSON. `respond` runs on a thread, so it may block."""
        _check_size(int(request.headers.get("content-length", 0)))
        if self._requests >= MAX_REQUESTS:
            raise RequestError(503, _BUSY)
        body = bytearray()
        self._requests += 1
        try:
            await self._read(request, body)
            return await run_in_threadpool(lambda: json_reply(respond(body)))
        finally:
            self._requests -= 1
            self._bytes -= len(body)
            body.clear()  # an error's traceback would keep it until the next garbage collection

    async def _read(self, request: Request, body: bytearray) -> None:
        """Read into `body`. Bytes count only as they arrive, so a client that sends nothing reserves none."""
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.stream():
                    _check_size(len(body) + len(chunk))
                    if self._bytes + len(chunk) > MAX_HELD_BYTES:
                        raise RequestError(503, _BUSY)
                    body += chunk
                    self._bytes += len(chunk)
        except TimeoutError, ClientDisconnect:
            raise RequestError(408, f"The request did not arrive whole within {UPLOAD_SECONDS} seconds.") from None


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RequestError(413, f"The request is over {MAX_BODY_BYTES / 1e6:g} MB; send smaller or fewer photos.")


def json_object(body: bytearray, numbers_in_row: int = 0) -> dict[str, Any]:
    """Parse a body as a JSON object. `numbers_in_row` is how many feature values each row may hold."""
    # Parsed, a list of tiny values takes twenty times its size and stalls every thread, so count them first.
    # The allowance covers each number's comma and brackets, and questions full of these characters.
    if sum(map(body.count, b",[{")) > 2 * MAX_ROWS * (numbers_in_row + MAX_QUESTION_CHARACTERS):
        raise UserError(f"The request has too many values; send at most {MAX_ROWS} rows at a time.")
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise UserError(f"JSON Parse error: {error}.") from None
    if not isinstance(content, dict):
        raise UserError("The request must be a JSON object.")
    return content


def as_rows(value: Any, name: str) -> list[Any]:
    """Return `value` if it is a list of 1 to `MAX_ROWS` rows."""
    if not isinstance(value, list) or not value:
        raise UserError(f"{name!r} must be a list of at least one row.")
    if len(value) > MAX_ROWS:
        raise UserError(f"{name!r} has {len(value):,} rows; send at most {MAX_ROWS} at a time.")
    return value


def as_bytes(value: Any, name: str) -> bytes:
    """Decode a string or a `{"b64": ...}` object. A string stands for its own bytes, never for a path or a URL."""
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if not isinstance(value, dict) or value.keys() != {"b64"} or not isinstance(value["b64"], str):
        raise UserError(f'Each {name!r} must be a string or {{"b64": "..."}}.')
    text = "".join(value["b64"].split())  # the base64 command breaks its lines
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise UserError(f"Unable to base64 decode {name!r}.") from None


def as_text(value: Any, name: str) -> str:
    return as_bytes(value, name).decode(errors="replace")


def as_floats(value: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Convert nested lists of numbers to a float32 array, which must have the given shape."""
    try:
        cells = np.array(value, object)  # NumPy's own conversion would take "1" and true for numbers
        if cells.shape == shape and set(map(type, cells.flat)) <= {int, float}:
            with np.errstate(over="ignore"):
                return cells.astype(np.float32)
    except ValueError, OverflowError:
        pass
    raise UserError(f"Each {name!r} must be numbers of shape {list(shape)}.")
