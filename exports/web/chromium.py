"""Running a web export in headless Chromium, which reports to a server on this machine and needs no driver."""

import contextlib
import io
import json
import os
import queue
import secrets
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.core.arrays import factorize
from vqa_tf.core.console import progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.outputs import scratch_folder
from vqa_tf.data.example import Example
from vqa_tf.data.images import open_photo, photo_bytes

_PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "chrome", "msedge"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_FLAGS = (
    *("--headless", "--disable-gpu", "--no-first-run", "--disable-extensions", "--disable-dev-shm-usage"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    *("--password-store=basic", "--use-mock-keychain"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # the export's scripts are given the user's photos
)
_POLICY = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'"
_PAGE = b'<!doctype html><link rel="icon" href="data:,"><script type="module" src="probe.js"></script>'
_BROWSER_FORMATS = (b"\xff\xd8", b"\x89PNG", b"GIF8", b"RIFF", b"BM")
_SILENT_SECONDS = 600  # the self-test of the largest backbone, on a slow and busy machine


class NoBrowserError(Exception):
    """Chromium is missing, turned off or does not start. The message is a clause that says which."""


@dataclass(frozen=True)
class BrowserRun:
    """What an export gave in Chromium."""

    scores: np.ndarray
    latency_ms: float
    version: str


def find_chromium() -> str:
    """Return the path of the browser that VQA_TF_CHROMIUM names or, without it, of any that is installed."""
    named = os.environ.get("VQA_TF_CHROMIUM")
    if named == "none":
        raise NoBrowserError("VQA_TF_CHROMIUM is none")
    if program := next(filter(None, map(shutil.which, [named] if named else _PROGRAMS)), None):
        return program
    if named:
        raise UserError(f"VQA_TF_CHROMIUM names {named}, which is not a program; give Chromium's path, or none.")
    raise NoBrowserError("no Chromium was found")


def run_in_chromium(site: Path, examples: Sequence[Example]) -> BrowserRun:
    """Run a site's self-test, and score the examples with its module.

    Raises:
        NoBrowserError: There is no browser to run it in.
        UserError: The export fails in the browser.
    """
    program = find_chromium()
    photos, photo_of = factorize(example.image for example in examples)
    order = np.argsort(photo_of, kind="stable")
    questions: list[list[str]] = [[] for _ in photos]
    for row in order:
        questions[photo_of[row]].append(examples[row].question)
    chunks: list[bytes] = []
    with (
        _ProbeServer(site, photos, questions) as server,
        _browser(program, server.address) as browser,
        progress_bar("in Chromium", total=len(photos), unit="photo") as bar,
    ):
        while (post := server.next_post(browser))[0] == "scores":
            chunks.append(post[1])
            bar.update()
    end = json.loads(post[1])
    if "error" in end:
        raise UserError(f"The export does not run in Chromium: {end['error']}")
    scores = np.frombuffer(b"".join(chunks), "<f4").reshape(len(examples), -1)[np.argsort(order)]
    return BrowserRun(scores, statistics.median(end["milliseconds"]), end["version"].partition(".")[0])


@contextlib.contextmanager
def _browser(program: str, address: str) -> Iterator[subprocess.Popen[bytes]]:
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom Chromium refuses to start its sandbox
    with scratch_folder() as profile:
        command = [program, *_FLAGS, *["--no-sandbox"] * is_root, f"--user-data-dir={profile}", address]
        nowhere = subprocess.DEVNULL
        with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as browser:
            try:
                yield browser
            finally:
                browser.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    browser.wait(10)
                browser.kill()


class _ProbeServer(ThreadingHTTPServer):
    """Serves the probe, the site and the photos under a path that other users of this machine cannot guess."""

    def __init__(self, site: Path, photos: Sequence[Path], questions: list[list[str]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prefix = f"/{secrets.token_urlsafe()}/"
        self.address = f"http://127.0.0.1:{self.server_port}{self.prefix}probe.html"
        self.posts: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()
        self._site, self._was_visited = site.resolve(), False
        self._photos = {f"photos/{index}": photo for index, photo in enumerate(photos)}
        probe = Path(__file__).with_name("probe.js").read_bytes()
        self._fixed = {"probe.html": _PAGE, "probe.js": probe, "questions": json.dumps(questions).encode()}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def handle_error(self, *_: Any) -> None:
        """Print nothing, since the page reports any request that fails."""

    def content(self, path: str) -> bytes | None:
        self._was_visited = True
        if path in self._photos:
            return _for_browser(self._photos[path])
        file = (self._site / path.removeprefix("site/")).resolve()
        is_of_site = path.startswith("site/") and file.is_relative_to(self._site) and file.is_file()
        return file.read_bytes() if is_of_site else self._fixed.get(path)

    def next_post(self, browser: subprocess.Popen[bytes]) -> tuple[str, bytes]:
        """Wait for the page's next message, and return its path and its body."""
        deadline = time.monotonic() + _SILENT_SECONDS
        while browser.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                return self.posts.get(timeout=0.2)
        if not self._was_visited:
            raise NoBrowserError("Chromium does not start")
        raise UserError("Chromium stopped while it ran the export; free some memory, or set VQA_TF_CHROMIUM to none.")


class _Handler(BaseHTTPRequestHandler):
    server: _ProbeServer

    def _path(self) -> str | None:
        prefix = self.server.prefix
        return self.path.removeprefix(prefix).partition("?")[0] if self.path.startswith(prefix) else None

    def do_GET(self) -> None:
        path = self._path()
        self._reply(self.server.content(path) if path else None, path or "")

    def do_POST(self) -> None:
        if path := self._path():
            self.server.posts.put((path, self.rfile.read(int(self.headers["Content-Length"]))))
        self._reply(b"" if path else None, "")

    def _reply(self, content: bytes | None, path: str) -> None:
        self.send_response(404 if content is None else 200)
        types = {".html": "text/html", ".js": "text/javascript"}
        self.send_header("Content-Type", types.get(Path(path).suffix, "application/octet-stream"))
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("Content-Security-Policy", _POLICY)
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, format: str, *args: Any) -> None:
        """Print nothing."""


def _for_browser(photo: Path) -> bytes:
    """Return a photo's own file or, for a format such as HEIC or TIFF, a PNG of it."""
    if (content := photo_bytes(photo)).startswith(_BROWSER_FORMATS):
        return content
    stream = io.BytesIO()
    open_photo(content).save(stream, "PNG", compress_level=0, icc_profile=None)
    return stream.getvalue()
