"""Reading request bodies within the limits."""

import asyncio
from collections.abc import Callable

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from vqa_tf.cli.server import limits
from vqa_tf.cli.server.replies import Refusal, json_reply

_BUSY = "The server is busy; try again in a moment."


class Admission:
    """Counts the requests under way and their bytes. Only the event loop touches the counts."""

    def __init__(self) -> None:
        self._requests = 0
        self._bytes = 0

    async def reply(self, request: Request, respond: Callable[[bytearray], object]) -> Response:
        """`respond` turns the body into JSON content. It runs on a thread, so it may wait for the model."""
        _check_size(int(request.headers.get("content-length", 0)))
        if self._requests >= limits.MAX_REQUESTS:
            raise Refusal(503, _BUSY)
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
        """Bytes count as they arrive, so a client that declares much and sends nothing keeps nobody out."""
        try:
            async with asyncio.timeout(limits.UPLOAD_SECONDS):
                async for chunk in request.stream():
                    _check_size(len(body) + len(chunk))
                    if self._bytes + len(chunk) > limits.MAX_HELD_BYTES:
                        raise Refusal(503, _BUSY)
                    body += chunk
                    self._bytes += len(chunk)
        except TimeoutError, ClientDisconnect:
            raise Refusal(408, f"The request did not arrive whole within {limits.UPLOAD_SECONDS} seconds.") from None


def _check_size(size: int) -> None:
    if size > limits.MAX_BODY_BYTES:
        raise Refusal(413, f"The request is over {limits.MAX_BODY_BYTES / 1e6:g} MB; send smaller or fewer photos.")
