"""`--model URL --remote-model NAME`: a model on any server that speaks OpenAI's chat protocol."""

import asyncio
import base64
import contextlib
import io
from collections import Counter
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from PIL import Image

from vqa_tf.answering.answerer import Answerer, Candidate, Query, Ranking
from vqa_tf.answering.remote_replies import Completion, NoAnswer, Rejected, UnansweredError, matching_choice
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import generated_picture, open_photo

MAX_SIDE = 1024
_JPEG_QUALITY = 90
_MAX_UNDELIVERED = 256
# A model that has answered nothing is given up after this many photos, with this many questions about each.
_MAX_TRIAL_PHOTOS = 4
_MAX_TRIAL_QUESTIONS = 4
_PROBE_QUESTION = "What is the main colour of this picture?"


class _Request(NamedTuple):
    picture: str
    question: str
    choices: tuple[str, ...]


_Problems = dict[_Request, NoAnswer | Rejected]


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
            UnansweredError: The server works, but no request has had a usable answer so far. Once one has, a query
                that is rejected or unanswered is named on standard error, and its ranking is empty.
        """
        photos = dict.fromkeys(query.photo for query in queries)
        pictures = {photo: _data_url(open_photo(photo, min_side=MAX_SIDE)) for photo in photos}
        requests = [_Request(pictures[query.photo], query.question, tuple(query.choices)) for query in queries]
        distinct = dict.fromkeys(requests)
        rankings = {request: self._undelivered.pop(request) for request in distinct if request in self._undelivered}
        problems: _Problems = {}
        try:
            if missing := [request for request in distinct if request not in rankings]:
                _run(self._ask_all(missing, rankings, problems))
        except BaseException:
            self._undelivered = dict([*self._undelivered.items(), *rankings.items()][-_MAX_UNDELIVERED:])
            raise
        # One bad photo or question must not block a long job, but a model that answers nothing is an error.
        for query, request in zip(queries, requests, strict=True):
            if request in problems:
                message = self._describe(problems[request], query)
                if not self._has_answered:
                    raise UnansweredError(message)
                log(message)
                rankings[request] = Ranking([])
        return [rankings[request] for request in requests]

    async def _ask_all(
        self, requests: Sequence[_Request], rankings: dict[_Request, Ranking], problems: _Problems
    ) -> None:
        """Put each request in `rankings` or `problems`. Some are left out if the model answers nothing."""
        await self._send(requests, rankings, problems)
        if not self._has_answered and len({request.picture for request in problems}) < _MAX_TRIAL_PHOTOS:
            # These few photos may be to blame, and may be all that a resumed job has left. Another picture tells.
            await self._probe()
        elif self._has_answered and _has_rejection(problems):
            # A server that now rejects everything, as for lack of credit, must stop the job and not empty its rows.
            self._has_answered = not _has_rejection(await self._probe())
        skipped = [request for request in requests if request not in rankings and request not in problems]
        if skipped and self._has_answered:
            await self._send(skipped, rankings, problems)

    async def _probe(self) -> _Problems:
        """Ask about a generated picture, to which no server should object, and return any problem."""
        problems: _Problems = {}
        await self._send([_Request(_data_url(generated_picture(0)), _PROBE_QUESTION, ())], {}, problems)
        return problems

    async def _send(self, requests: Sequence[_Request], rankings: dict[_Request, Ranking], problems: _Problems) -> None:
        """Send the requests that are worth a try. After a failure, open requests finish and no others start."""
        failures: list[Exception] = []
        misses: Counter[str] = Counter()  # by picture

        def is_worth_trying(request: _Request) -> bool:
            is_on_trial = len(misses) < _MAX_TRIAL_PHOTOS and misses[request.picture] < _MAX_TRIAL_QUESTIONS
            return self._has_answered or is_on_trial

        waiting = filter(is_worth_trying, requests)

        async def work() -> None:
            while not failures and (request := next(waiting, None)):
                try:
                    completion = await self._server.complete(client, _messages(request))
                    rankings[request] = _ranking(completion, request.choices)
                    self._has_answered = True
                except (NoAnswer, Rejected) as problem:
                    problems[request] = problem
                    misses[request.picture] += 1
                except Exception as error:
                    failures.append(error)

        async with self._server.client() as client, asyncio.TaskGroup() as workers:
            for _ in range(self._concurrency):
                workers.create_task(work())
        if failures:
            raise failures[0]

    def _describe(self, problem: NoAnswer | Rejected, query: Query) -> str:
        """Return a sentence that says why `query` has no answer."""
        about = "" if isinstance(query.photo, bytes) else f" about {query.photo}"
        event = f"at {self._server.address.url} {problem} when asked {query.question!r}{about}"
        if isinstance(problem, Rejected):
            return f"The server {event}; try another photo, question or model."
        return f"The model {event}; reword the question, or try another model."


def _has_rejection(problems: _Problems) -> bool:
    return any(isinstance(problem, Rejected) for problem in problems.values())


def _data_url(image: Image.Image) -> str:
    """Return the image as a data URL of a JPEG of bounded size that holds nothing but pixels."""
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
