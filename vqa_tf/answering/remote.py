"""`--model URL --remote-model NAME`: a model on any server that speaks OpenAI's chat protocol."""

import asyncio
import base64
import contextlib
import io
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from PIL import Image

from vqa_tf.answering.answerer import Answerer, Candidate, Query, Ranking
from vqa_tf.answering.remote_replies import Completion, UnansweredError, matching_choice
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import Photo, open_photo

MAX_SIDE = 1024
_JPEG_QUALITY = 90
_MAX_UNDELIVERED = 256
_MAX_UNANSWERED = 4  # before a model that has answered nothing is given up


class _Request(NamedTuple):
    picture: str
    question: str
    choices: tuple[str, ...]


class RemoteModel(Answerer):
    """A vision-language model on a server such as Ollama, llama.cpp, vLLM or a hosted one.

    It gives one answer to each question. The score is the probability of that answer's tokens, or None if the server
    gives no log-probabilities. The key, if one is needed, is read from the environment variable VQA_TF_API_KEY.

    Args:
        url: The server's address, which usually ends in /v1.
        name: The server's name for the model.
        concurrency: The largest number of requests that are open at once.
        timeout: The seconds that one question may take, with all its retries.

    Example:
        >>> model = RemoteModel("http://127.0.0.1:8080/v1", "smolvlm")
        >>> vqa_tf.ask("zebra.jpg", "What animal is this?", model)[0].answer
        'Zebra'
    """

    photos_per_batch = 4  # fills the connections even with one question a photo, and little is lost with a batch

    def __init__(self, url: str, name: str, *, concurrency: int = 4, timeout: float = 300) -> None:
        if not name.strip():
            raise UserError("A server needs the name of its model; give it with --remote-model NAME.")
        if concurrency < 1 or not timeout > 0:
            raise UserError("A remote model's concurrency and timeout must be greater than 0.")
        try:
            from vqa_tf.answering.remote_server import Server
        except ModuleNotFoundError as error:
            if error.name not in ("openai", "httpx2"):
                raise
            raise UserError(
                'A remote model needs the openai package; run pip install ".[remote]" in the vqa-tf folder.'
            ) from None
        self.name = name
        self._server = Server(url, name, timeout)
        self._concurrency, self._has_answered = concurrency, False
        self._undelivered: dict[_Request, Ranking] = {}

    @property
    def fingerprint(self) -> str:
        """The address and the model's name. A server does not tell which weights stand behind a name."""
        return f"{self._server.address.url} {self.name}"

    def answer(self, queries: Sequence[Query], top: int, *, explain: bool = False) -> list[Ranking]:
        """Return one answer to each query. If the call fails, the answers that it did get are kept for a later one.

        Raises:
            UserError: A photo cannot be read, in which case nothing is sent, or the server fails.
            UnansweredError: The server works, but its model has given no usable answer so far. Once it has,
                a query that gets none is named on standard error, and its ranking is empty.
        """
        pictures = {photo: _data_url(photo) for photo in dict.fromkeys(query.photo for query in queries)}
        requests = [_Request(pictures[query.photo], query.question, tuple(query.choices)) for query in queries]
        distinct = dict.fromkeys(requests)
        rankings = {request: self._undelivered.pop(request) for request in distinct if request in self._undelivered}
        try:
            if missing := [request for request in distinct if request not in rankings]:
                _run(self._ask_all(missing, rankings))
        except BaseException:
            self._undelivered = dict([*self._undelivered.items(), *rankings.items()][-_MAX_UNDELIVERED:])
            raise
        return [rankings[request] for request in requests]

    async def _ask_all(self, requests: Sequence[_Request], rankings: dict[_Request, Ranking]) -> None:
        """Add each request's ranking to `rankings`. After a failure, open requests finish and no others start."""
        waiting = iter(requests)
        failures: list[Exception] = []
        unanswered: dict[_Request, UnansweredError] = {}

        def is_hopeless() -> bool:
            return len(unanswered) >= _MAX_UNANSWERED and not self._has_answered

        async def work() -> None:
            while not failures and not is_hopeless() and (request := next(waiting, None)):
                try:
                    completion = await self._server.complete(client, _messages(request), request.question)
                    rankings[request] = _ranking(completion, request.choices)
                    self._has_answered = True
                except UnansweredError as error:
                    unanswered[request] = error
                except Exception as error:
                    failures.append(error)

        async with self._server.client() as client, asyncio.TaskGroup() as workers:
            for _ in range(self._concurrency):
                workers.create_task(work())
        if failures:
            raise failures[0]
        # One unanswered question must not block a long job, but a model that answers none is an error.
        for request, error in unanswered.items():
            if not self._has_answered:
                raise error
            log(str(error))
            rankings[request] = Ranking([])


def _data_url(photo: Photo) -> str:
    """Return the photo as an upright JPEG of bounded size that holds nothing but pixels."""
    image = open_photo(photo, min_side=MAX_SIDE)
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    pixels = Image.frombytes("RGB", image.size, image.tobytes())  # Pillow would save some of the original's metadata
    pixels.save(jpeg := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"


def _messages(request: _Request) -> list[dict[str, Any]]:
    """Return the chat. It has no system message, because some models' templates refuse one."""
    if request.choices:
        options = "".join(f"- {choice}\n" for choice in request.choices)
        instruction = f"Options:\n{options}Answer with exactly one of the options, and nothing else."
    else:
        instruction = "Answer the question using a single word or phrase."
    # The photo comes first, so that a server's prompt cache can serve all the questions about it.
    content = [
        {"type": "image_url", "image_url": {"url": request.picture}},
        {"type": "text", "text": f"{request.question}\n{instruction}"},
    ]
    return [{"role": "user", "content": content}]


def _ranking(completion: Completion, choices: Sequence[str]) -> Ranking:
    answer = matching_choice(completion, choices) if choices else completion.answer
    return Ranking([], choices) if answer is None else Ranking([Candidate(answer, completion.score)])


def _run(work: Coroutine[Any, Any, None]) -> None:
    """Run `work`, and cancel it at Ctrl-C. It gets its own thread, because a notebook's already has an event loop."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def finish() -> None:
        await task

    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(asyncio.run, finish(), loop_factory=lambda: loop).result()
        finally:
            with contextlib.suppress(RuntimeError):  # the loop is closed if the work has ended
                loop.call_soon_threadsafe(task.cancel)
