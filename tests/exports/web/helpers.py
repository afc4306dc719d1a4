import functools
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import pytest

STORED = Path(__file__).parents[2] / "stored"
COLOUR, SIDE = "What colour is the band?", "Where is the band?"


def program(name):
    if not (path := shutil.which(name)):
        if "CI" not in os.environ:
            pytest.skip(f"the web export's tests need {name} on the PATH")
        pytest.fail(f"CI must install {name}")
    return path


class _Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        content = source.read()
        if "/parts/" in self.path:
            self.server.parts.append(self.path)
            if len(self.server.parts) > self.server.whole_parts:
                content = content[: len(content) // 2]
        output.write(content)

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=600")  # as GitHub Pages does
        super().end_headers()

    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    """Python's file server on a site's parent. It lists the `parts` it sends, and cuts off all after `whole_parts`."""

    def __init__(self, site):
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=site.parent.resolve()))
        self.parts, self.whole_parts = [], float("inf")
        self.address = f"http://127.0.0.1:{self.server_port}/{quote(site.name)}/"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
