"""Hiding what TensorFlow's and LiteRT's native code prints, which no Python setting reaches."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

_STDERR = 2
_redirecting = threading.RLock()


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drop the process's standard error, and Python's standard output, for the block."""
    with _redirecting, Path(os.devnull).open("wb") as nowhere, contextlib.redirect_stdout(io.StringIO()):
        sys.stderr.flush()
        original = os.dup(_STDERR)
        os.dup2(nowhere.fileno(), _STDERR)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, _STDERR)
            os.close(original)
