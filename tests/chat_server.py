"""A scripted server on loopback that speaks OpenAI's chat protocol.

with ChatServer(lambda request: completion("red")) as server:
    RemoteModel(server.url, "toy").answer(...)
"""

import base64
import contextlib
import json
import math
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    """What the server received. The headers' names are in lower case."""

    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self._part("text")

    @property
    def question(self):
        return self.prompt.partition("\n")[0]

    @property
    def photo(self):
        """The bytes of the picture."""
        return base64.b64decode(self._part("image_url")["url"].partition(",")[2])

    def _part(self, kind):
        return next(part[kind] for part in self.body["messages"][-1]["content"] if part["type"] == kind)


@dataclass
class Response:
    """What the server sends. The body is bytes, or else a value to send as JSON.

    Attributes:
        delay: The seconds before the reply starts.
        drip: The seconds between one byte of the body and the next.
    """

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drip: float = 0


def completion(content, tokens=None, finish_reason="stop", **options):
    """Return a model's reply. `tokens` holds pairs of a token's text or bytes and its probability."""
    logprobs = tokens and {"content": [_token(*pair) for pair in tokens]}
    message = {"role": "assistant", "content": content}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": logprobs}
    return Response({"object": "chat.completion", "choices": [choice]}, **options)


def failure(status, message="Something went wrong.", **options):
    """Return an error in OpenAI's format."""
    return Response({"error": {"message": message}}, status, **options)


def in_turn(*responses):
    """Return a script that gives these responses in order, and then repeats the last."""
    waiting = iter(responses)
    return lambda request: next(waiting, responses[-1])


def _token(piece, probability):
    piece = piece.encode() if isinstance(piece, str) else piece
    return {"token": piece.decode(errors="replace"), "bytes": list(piece), "logprob": math.log(probability)}


class ChatServer(ThreadingHTTPServer):
    """Answers each `Request` with the `Response` that `script` returns for it, or hangs up if that is None.

    Attributes:
        url: The address, ending in /v1.
        requests: All that it has received.
        most_at_once: The largest number of requests that have waited together.
    """

    request_queue_size = 64

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = script, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.waiting = self.most_at_once = 0
        self.lock, self.stopping = threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, headers = self.server, {name.lower(): value for name, value in self.headers.items()}
        request = Request(
            self.path, headers, json.loads(self.rfile.read(int(headers.get("content-length", 0))) or "{}")
        )
        with server.lock:
            server.requests.append(request)
            server.waiting += 1
            server.most_at_once = max(server.most_at_once, server.waiting)
        response = server.script(request) if self.path == "/v1/chat/completions" else Response(b"Not Found", 404)
        server.stopping.wait(response.delay if response else 0)
        with server.lock:
            server.waiting -= 1
        if response:
            with contextlib.suppress(ConnectionError):  # the client may have given up
                self._send(response)

    do_GET = do_CONNECT = do_POST  # so that a followed redirect or a use of this server as a proxy is recorded

    def _send(self, response):
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(body)} | response.headers
        ).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in (bytes([byte]) for byte in body) if response.drip else [body]:
            self.wfile.write(piece)
            self.server.stopping.wait(response.drip)

    def log_message(self, *arguments):
        pass
