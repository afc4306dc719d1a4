"""Talking to a chat server: its address, its key, the retries and the limits. This module needs the `remote` extra."""

import asyncio
import ipaddress
import os
import random
import re
import textwrap
from collections.abc import AsyncIterator, Set
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from vqa_tf.answering.remote_replies import (
    Completion,
    NoAnswer,
    NotACompletion,
    OutOfTokens,
    Rejected,
    error_message,
    read_completion,
)
from vqa_tf.core.errors import UserError

KEY_VARIABLE = "VQA_TF_API_KEY"
TOKEN_BUDGETS = (64, 1024, 4096)  # the larger ones leave room for reasoning
RETRY_SECONDS = (1, 2, 4, 8, 16)
MAX_RETRY_AFTER_SECONDS = 60
MAX_REPLY_BYTES = 32 * 2**20  # llama.cpp lists 20 alternatives for each token, reasoning included

_CONNECT_SECONDS = 10
_REJECTIONS = (400, 413, 422)  # statuses that one photo or question can cause
_SECRET_LENGTH = 8  # shorter keys are stand-ins such as "none", which may well be an answer
# The client reads the last of these back from its own request.
_SENT_HEADERS = ("host", "accept", "content-type", "content-length", "user-agent", "x-stainless-raw-response")
_OPTIONAL_PARAMETERS = {
    "logprobs": re.compile(r"log[ _-]?prob", re.IGNORECASE),
    "temperature": re.compile("temperature", re.IGNORECASE),
    "max_tokens": re.compile("max_tokens"),
    "max_completion_tokens": re.compile("max_completion_tokens"),
}


@dataclass(frozen=True)
class Address:
    """A server's address, checked to hold no secret, so that messages may show it."""

    url: str
    host: str
    secure: bool

    @classmethod
    def parse(cls, url: str) -> Address:
        url = url.strip()
        if any(mark in url for mark in "@?#"):
            raise UserError(
                "A server's address cannot hold a user name, a password, a query string or a fragment; "
                f"leave those out, and put any key in the environment variable {KEY_VARIABLE}."
            )
        try:
            parts = httpx2.URL(url)
            valid = parts.scheme in ("http", "https") and parts.host and urlsplit(url).port != 0 and " " not in url
        except httpx2.InvalidURL, ValueError:
            valid = False
        if not valid:
            raise UserError("The server's address is not a valid URL; write it as http://HOST:PORT/v1.")
        return cls(url.rstrip("/").removesuffix("/chat/completions"), parts.host, parts.scheme == "https")

    @property
    def is_openai(self) -> bool:
        """True for OpenAI's own service, which alone may see the OPENAI_* variables."""
        return self.secure and self.host == "api.openai.com"

    @property
    def may_use_proxy(self) -> bool:
        """True for HTTPS to another machine, which a proxy only tunnels. It could read plain HTTP."""
        try:
            address = ipaddress.ip_address(self.host)
            local = address.is_loopback or address.is_unspecified
        except ValueError:
            local = self.host.rstrip(".").rpartition(".")[2] == "localhost"
        return self.secure and not local

    def key(self) -> str:
        """Return the environment's key for this server, which may be empty."""
        for variable in (KEY_VARIABLE, "OPENAI_API_KEY") if self.is_openai else (KEY_VARIABLE,):
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):  # the HTTP library would quote it in its error
                    raise UserError(f"{variable} holds a line break or another character that no key has; correct it.")
                return key
        return ""


class _Failure(Exception):
    """A request failed. The message completes "The server ..."."""

    def __init__(self, cause: str, *, retries: int = 0, wait: float = 0, status: int = 0, words: str = "") -> None:
        super().__init__(cause)
        self.retries, self.wait, self.status, self.words = retries, wait, status, words


class _BoundedStream(httpx2.AsyncByteStream):
    """A reply's body that fails when it grows too large. The client would read any length into memory."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise _Failure(f"sent a reply of more than {MAX_REPLY_BYTES:,} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class Server:
    """One model on one server. It remembers which parameters the server refuses and how many tokens the model needs."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        self.address = Address.parse(url)
        self._model, self._timeout = model, timeout
        self._refused: set[str] = set()
        self._budget = TOKEN_BUDGETS[0]
        self._has_replied = False

    def client(self) -> openai.AsyncOpenAI:
        """Return a new client, which belongs to the event loop that first uses it."""
        self.address.key()  # a malformed key fails here, before any request
        try:
            # A client that is given a transport ignores the proxy variables.
            http = httpx2.AsyncClient(
                transport=None if self.address.may_use_proxy else httpx2.AsyncHTTPTransport(),
                follow_redirects=False,
                event_hooks={"request": [self._set_headers], "response": [_bound_reply]},
            )
        except ImportError, ValueError, OSError, httpx2.InvalidURL:  # their text may hold a proxy's password
            raise self._error("cannot be reached with these proxy or certificate variables; correct them") from None
        return openai.AsyncOpenAI(
            base_url=self.address.url,
            api_key="unused",  # or the client would read OPENAI_API_KEY
            http_client=http,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )

    async def complete(self, client: openai.AsyncOpenAI, messages: list[dict[str, Any]]) -> Completion:
        """Return the model's reply to `messages`.

        Raises:
            NoAnswer: The model gave no usable answer to this request.
            Rejected: The server refuses this request.
            UserError: The server fails in a way that would stop any request.
        """
        try:
            async with asyncio.timeout(self._timeout):  # the client's limit restarts with each byte that arrives
                return await self._complete(client, messages)
        except TimeoutError:
            raise self._error(f"gave no answer within {self._timeout:g} seconds; try a smaller model") from None

    async def _complete(self, client: openai.AsyncOpenAI, messages: list[dict[str, Any]]) -> Completion:
        refused, budget, retries = set(self._refused), self._budget, 0
        while True:
            parameters = _parameters(refused, budget)
            try:
                completion = await self._request(client, messages, parameters)
            except OutOfTokens:
                larger = [tokens for tokens in TOKEN_BUDGETS if tokens > budget]
                if not larger or "max_completion_tokens" in refused:
                    raise NoAnswer("spent all its tokens on reasoning or on an unfinished answer") from None
                budget = larger[0]
            except _Failure as failure:
                if parameter := _refused_parameter(failure, parameters.keys()):
                    refused.add(parameter)
                elif retries < failure.retries:
                    await asyncio.sleep(max(failure.wait, RETRY_SECONDS[retries] * random.uniform(0.75, 1.25)))
                    retries += 1
                elif failure.status in _REJECTIONS:
                    raise Rejected(str(failure)) from None
                else:
                    raise self._error(str(failure), tries=retries + 1) from None
            else:
                # Only a success shows that the parameters were the cause.
                self._refused |= refused
                self._budget = max(self._budget, budget)
                return completion

    async def _request(self, client: openai.AsyncOpenAI, messages: Any, parameters: dict[str, Any]) -> Completion:
        """Send one request. The body is read here, because the client's own parser lets any shape through."""
        create = client.chat.completions.with_streaming_response.create
        try:
            async with create(model=self._model, messages=messages, **parameters) as response:
                body = await response.read()
            self._has_replied = True
            completion = read_completion(body)
        except openai.APIStatusError as error:
            raise self._status_failure(error.response) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise self._connection_failure(error) from None
        except NotACompletion as problem:
            words = self._quote(error_message(body)) if body.lstrip().startswith(b"{") else ""
            raise _Failure(f"{problem}{words}; {self._address_hint()}", retries=1) from None
        if len(key := self.address.key()) >= _SECRET_LENGTH and key in completion.text:
            raise _Failure("sent the key back in place of an answer")
        return completion

    def _status_failure(self, response: httpx2.Response) -> _Failure:
        status, words = response.status_code, error_message(response.content)
        cause = f"gave error {status}{self._quote(words)}"
        if 300 <= status < 400:
            return _Failure("redirects to another address, which is never followed; give the final address")
        if status == 401:  # its words are left out, because they often show part of the key
            cause = "refused the key" if self.address.key() else "needs a key"
            return _Failure(f"{cause} (error 401); set the environment variable {KEY_VARIABLE} to a valid one")
        if status in (404, 405):
            return _Failure(f"{cause}; {self._address_hint()}, and that it has a model {self._model!r}")
        if status in (408, 429) or status >= 500:
            after = response.headers.get("retry-after", "")
            wait = float(after) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", after) else 0
            if wait > MAX_RETRY_AFTER_SECONDS:
                return _Failure(f"{cause} and asks for a wait of {wait:,.0f} seconds; try again then")
            return _Failure(f"{cause}; try later", retries=len(RETRY_SECONDS), wait=wait, status=status, words=words)
        return _Failure(cause, status=status, words=words)

    def _connection_failure(self, error: BaseException) -> _Failure:
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) and error.__cause__ else error
        words = self._quote(str(cause) or type(cause).__name__)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            # A server that has replied may be restarting. One that never has is more likely a wrong address.
            retries = len(RETRY_SECONDS) if self._has_replied else 0
            return _Failure(f"cannot be reached{words}; check the address, and that it is running", retries=retries)
        return _Failure(f"broke the connection{words}; see its log", retries=len(RETRY_SECONDS))

    def _address_hint(self) -> str:
        if "/v1" in urlsplit(self.address.url).path:
            return "check the address"
        return f"check whether the address should be {self.address.url}/v1"

    def _quote(self, words: str) -> str:
        """Return a server's words in brackets: short, on one line, and without any recognisable part of the key."""
        words = "".join(character if character.isprintable() else " " for character in words[:2000])
        if key := self.address.key():
            size = min(len(key), _SECRET_LENGTH)
            pieces = {key[start : start + size] for start in range(len(key) - size + 1)}
            parts = words.replace(key, "[key]").split()
            words = " ".join("[key]" if any(piece in part for piece in pieces) else part for part in parts)
        words = textwrap.shorten(words, 200, placeholder=" ...").removesuffix(".")
        return f" ({words})" if words else ""

    def _error(self, cause: str, tries: int = 1) -> UserError:
        opening = f"After {tries} tries, the" if tries > 1 else "The"
        return UserError(f"{opening} server at {self.address.url} {cause}.")

    async def _set_headers(self, request: httpx2.Request) -> None:
        """Add the key. Other servers than OpenAI's get none of the headers that the client takes from OPENAI_*."""
        for name in list(request.headers):
            if name == "authorization" or not (self.address.is_openai or name in _SENT_HEADERS):
                del request.headers[name]
        request.headers["accept-encoding"] = "identity"
        if key := self.address.key():
            request.headers["authorization"] = f"Bearer {key}"


async def _bound_reply(response: httpx2.Response) -> None:
    response.headers.pop("content-encoding", None)  # none was asked for, and unpacking would get round the bound
    response.stream = _BoundedStream(response.stream)


def _parameters(refused: Set[str], budget: int) -> dict[str, Any]:
    """Return the optional parameters. Local servers know `max_tokens`; OpenAI's reasoning models need its new name."""
    limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
    wanted = {"logprobs": True, "temperature": 0, limit: budget}
    return {name: value for name, value in wanted.items() if name not in refused}


def _refused_parameter(failure: _Failure, sent: Set[str]) -> str | None:
    """Return the parameter to leave out of the next try, if one may have caused the failure."""
    if failure.status not in (400, 403, 422, 500, 501):
        return None
    if named := [name for name in sent if _OPTIONAL_PARAMETERS[name].search(failure.words)]:
        return named[0]
    return "logprobs" if failure.status in (400, 422) and "logprobs" in sent else None  # the one most often missing
