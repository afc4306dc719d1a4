"""Reading what a chat server sends back: an answer and its score, or the reason for a failure."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vqa_tf.core.errors import UserError
from vqa_tf.text.answers import answer_key

MAX_ANSWER_CHARACTERS = 1000

_UNKNOWN_LOGPROB = -9999  # OpenAI's stand-in for a value that it did not compute
_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)  # a chat template may have written the opening tag
_OPEN_THOUGHT = re.compile(r"<think(?:ing)?>")
_LABEL = re.compile(r"\A(?:\*\*)?answer(?::\*\*|\*\*:|:)|\A- (?!\d)", re.IGNORECASE)
_FULL_STOP = re.compile(r"(?<!\.)(?<!\.[^\W\d])[.\u3002]\Z")  # not the end of "U.S." or of an ellipsis
_WRAPPERS = [(mark, mark) for mark in ("```", "**", "__", "*", "_", "`", '"', "'")] + [
    ("\u201c", "\u201d"),
    ("\u2018", "\u2019"),
    ("\u201e", "\u201c"),
    ("\u00ab", "\u00bb"),
]
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_END_TOKEN = re.compile(rb"\s*<[^<>\s]+>\s*")


class UnansweredError(UserError):
    """The server works, but it has rejected every request so far, or its model has given no usable answer."""


class NotACompletion(Exception):
    """The server's reply does not follow the protocol. The message completes "The server ..."."""


class NoAnswer(Exception):
    """The reply follows the protocol, but holds no answer. The message completes "The model ..."."""


class Rejected(Exception):
    """The server refuses what one request holds, and may accept others. The message completes "The server ..."."""


class OutOfTokens(NoAnswer):
    """The model reached the limit on tokens before it had finished."""


@dataclass(frozen=True)
class Completion:
    """A model's reply.

    Attributes:
        text: What the model wrote after any reasoning.
        answer: The text without its decoration.
        score: The probability of the answer's tokens, if the server gave it.
    """

    text: str
    answer: str
    score: float | None


def read_completion(body: bytes) -> Completion:
    """Return the answer in a reply's body, or raise `NotACompletion` or `NoAnswer`."""
    match _json(body):
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            pass
        case None:
            raise NotACompletion("sent a web page" if body.lstrip().startswith(b"<") else "sent invalid JSON")
        case _:
            raise NotACompletion("sent JSON that is not a chat completion")
    ending = choice.get("finish_reason")
    if ending == "content_filter" or message.get("refusal"):
        raise NoAnswer("declined to answer")
    if ending in ("abort", "error"):
        raise NotACompletion("broke off its answer")
    text = _THOUGHTS.sub("", _text_of(message.get("content"))).strip()
    if ending in ("length", "model_length") or _OPEN_THOUGHT.search(text):
        raise OutOfTokens("ran out of tokens")
    if len(text) > MAX_ANSWER_CHARACTERS:
        raise NoAnswer(f"wrote more than {MAX_ANSWER_CHARACTERS:,} characters")
    answer = tidy(text)
    if not answer.strip(" .*_`\"'\u2026\ufffd") or _NOT_TEXT.search(answer):
        raise NoAnswer("wrote nothing readable")
    return Completion(text, " ".join(answer.split()), _probability(answer, text, choice.get("logprobs")))


def tidy(text: str) -> str:
    """Return the part of `text` inside any label, quotes, emphasis and final full stop."""
    previous = None
    while text != previous:
        previous = text
        text = _FULL_STOP.sub("", _LABEL.sub("", text.strip()))
        for opening, closing in _WRAPPERS:
            inside = text[len(opening) : -len(closing)]
            if inside and text.startswith(opening) and text.endswith(closing) and closing not in inside:
                text = inside
    return text


def matching_choice(completion: Completion, choices: Sequence[str]) -> str | None:
    """Return the choice that the model wrote, as the user spelt it, or None."""
    exact = {answer_key(choice): choice for choice in reversed(choices)}
    known = {answer_key(tidy(choice)): choice for choice in reversed(choices)} | exact
    return exact.get(answer_key(completion.text)) or known.get(answer_key(completion.answer))


def error_message(body: bytes) -> str:
    """Return the server's own words for a failure, or nothing if it gave none."""
    match _json(body):
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)} | {"detail": str(text)}:
            return text
        case {"detail": [{"loc": [*_, field], "msg": str(text)}, *_]}:  # FastAPI's validation
            return f"{field}: {text}"
        case None if not body.lstrip().startswith(b"<"):
            return body.decode(errors="replace")
    return ""


def _json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError, RecursionError:
        return None


def _text_of(content: Any) -> str:
    match content:
        case str():
            return content
        case list():  # some hosts send the reasoning and the text as separate parts
            parts = (part.get("text") for part in content if isinstance(part, dict) and part.get("type") == "text")
            return "".join(part for part in parts if isinstance(part, str))
    return ""


def _probability(answer: str, text: str, logprobs: Any) -> float | None:
    """Return the probability of the tokens that spell `answer` within `text`, or None if they cannot be told.

    A server's list may also hold the reasoning before the text and an end token after it. Neither counts.
    """
    try:
        tokens = [
            (bytes(list(token.get("bytes") or token["token"].encode())), token["logprob"])
            for token in logprobs["content"]
        ]
    except TypeError, KeyError, ValueError, AttributeError:
        return None
    while tokens and _END_TOKEN.fullmatch(tokens[-1][0]):
        tokens.pop()
    written = b"".join(piece for piece, _ in tokens).rstrip()
    if not written.endswith(text.encode()):
        return None
    start = len(written) - len(text[text.rindex(answer) :].encode())
    end, position, total = start + len(answer.encode()), 0, 0.0
    for piece, logprob in tokens:
        if position < end and position + len(piece) > start:
            if not isinstance(logprob, int | float) or not _UNKNOWN_LOGPROB < logprob < 1e-3:
                return None
            total += logprob
        position += len(piece)
    return min(math.exp(total), 1.0)
