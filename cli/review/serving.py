"""`review`: claim the file, take a port, and serve the page until stopped."""

import asyncio
import contextlib
import io
import json
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from vqa_tf.cli import hosting
from vqa_tf.cli.hosting import RequestError, json_reply
from vqa_tf.cli.review.decisions import Review
from vqa_tf.cli.review.syncing import Syncer
from vqa_tf.cli.review.table_file import ChangedMeanwhile, TableFile
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import open_photo
from vqa_tf.data.photo_paths import photo_locator
from vqa_tf.settings.answering import ReviewSettings
from vqa_tf.settings.options import PathLike, ReviewOptions

PHOTO_SIDE = 1280
_SMALL_SIDE = 400  # the page enlarges a smaller picture, and its JPEG artefacts with it
_MAX_BODY_BYTES = 100_000
_PHOTOS_AT_ONCE = 2  # a large photo takes hundreds of megabytes to decode
_PRIVATE = hosting.PAGE_HEADERS | {"Cache-Control": "no-store"}


def review(file: PathLike, **options: Unpack[ReviewOptions]) -> None:
    """Print the address of a page on which to check the answers in `file`, and serve it until interrupted.

    Args:
        file: A .csv, .xlsx or .jsonl table with `image` and `question` columns, such as `ask` writes.
        **options: The command's options, such as `port` and `images`.

    Returns:
        None, once Ctrl+C stops the review.

    Raises:
        UserError: The file cannot be read or edited, or the last decisions could not be written into it.

    Example:
        >>> vqa_tf.review("answers.csv")
        http://127.0.0.1:8502
    """
    message = "ready: open the address below; each decision is saved at once, and Ctrl+C stops the review"
    hosting.run_until_interrupted(running(file, **options), message)


@contextlib.contextmanager
def running(file: PathLike, **options: Unpack[ReviewOptions]) -> Iterator[str]:
    """Serve the same page in the background for the length of a `with` block, and give its address."""
    settings = ReviewSettings.of(options)
    if settings.annotations:
        raise UserError("Official VQA files cannot be reviewed, so `review` takes no --annotations.")
    table_file = TableFile(Path(file).expanduser(), settings)
    with table_file.claimed(), hosting.listen("127.0.0.1", settings.port) as listener:
        work = _open(table_file)
        try:
            with Syncer(work).running(), hosting.in_background(_application(work, settings), listener) as address:
                yield address
        finally:
            log(f"{table_file.path}: {work.progress()}")


def _open(file: TableFile) -> Review:
    try:
        work = Review(file)
    except ChangedMeanwhile:
        raise UserError(f"Another program is writing {file.path}; review it when that has finished.") from None
    if not work.table.rows:
        raise UserError(f"{file.path} has no row with both an image and a question; name a table of answers.")
    if left_out := work.table.left_out:
        log(f"rows left out, for lack of an image or a question: {len(left_out):,}, starting at row {left_out[0]}")
    log(f"{file.path}: {work.progress()}")
    return work


def _application(work: Review, settings: ReviewSettings) -> FastAPI:
    async def guard(request: Request) -> None:
        if not hosting.is_local(request):
            raise RequestError(403, "This page answers only as localhost.")
        # A link on another site may open the page. Nothing else may come from one, even from another local port.
        is_link = request.scope["path"] == "/" and request.headers.get("sec-fetch-dest") == "document"
        own = f"http://{request.headers['host']}"
        is_own = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if not is_link and not (is_own and request.headers.get("origin", own) == own):
            raise RequestError(403, "Only the review's own page may ask this.")

    def check_token(request: Request) -> None:
        """Only our page can have read the token, which keeps other sites out in a browser that names no origin."""
        if not secrets.compare_digest(request.headers.get("review-token", "").encode(), work.token.encode()):
            raise RequestError(403, "The review was started again since this page loaded; try once more.")

    app = hosting.new_app(guard)
    app.include_router(hosting.page_files(Path(__file__).parent))
    locate, decoding = photo_locator(work.file.path, settings.images), asyncio.Semaphore(_PHOTOS_AT_ONCE)

    @app.get("/rows")
    def rows() -> Response:
        return _private(work.contents())

    @app.get("/status")
    async def status() -> Response:
        return _private(work.status())

    @app.get("/photos/{id:int}")
    async def photo(request: Request, id: int) -> Response:
        check_token(request)
        async with decoding:
            jpeg = await run_in_threadpool(lambda: _reduced(locate(work.image(id))))
        return Response(jpeg, headers=_PRIVATE, media_type="image/jpeg")

    @app.post("/rows/{id:int}/decide")
    async def decide(request: Request, id: int) -> Response:
        check_token(request)
        fields = await _read_fields(request, {"revision": int, "pick": int, "typed": str})
        return _private(await run_in_threadpool(work.decide, id, **fields))

    @app.post("/rows/{id:int}/undo")
    async def undo(request: Request, id: int) -> Response:
        check_token(request)
        return _private(await run_in_threadpool(work.undo, id, **await _read_fields(request, {"revision": int})))

    @app.post("/restore")
    def restore(request: Request) -> Response:
        check_token(request)
        work.restore()
        return _private(work.status())

    return app


def _private(content: Any) -> Response:
    reply = json_reply(content)
    reply.headers.update(_PRIVATE)
    return reply


async def _read_fields(request: Request, kinds: dict[str, type]) -> dict[str, Any]:
    """Return the body's JSON object, which has a revision, and no key or type but those in `kinds`."""
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or int(length) > _MAX_BODY_BYTES:
        raise RequestError(413, "The request is too long; write a shorter answer.")
    with contextlib.suppress(ValueError, RecursionError, AttributeError):
        fields = json.loads(await request.body())
        if all(type(value) is kinds.get(name) for name, value in fields.items()) and "revision" in fields:
            return fields
    raise UserError(f"The request must be a JSON object with no keys but {', '.join(kinds)}.")


def _reduced(path: Path) -> bytes:
    """Return a photo as an upright JPEG of screen size. None of the file's own bytes is passed on."""
    try:
        photo = open_photo(path, min_side=PHOTO_SIDE)
    except (UserError, ValueError) as error:
        raise RequestError(404, str(error)) from None
    photo.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
    photo.info.clear()
    jpeg = io.BytesIO()
    is_small = max(photo.size) < _SMALL_SIDE
    photo.save(jpeg, "JPEG", quality=100 if is_small else 88, subsampling="4:4:4" if is_small else "4:2:0")
    return jpeg.getvalue()
