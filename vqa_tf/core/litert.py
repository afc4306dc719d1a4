"""Running TFLite files in LiteRT, without the logs of its native code."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_STDERR = 2
_redirecting = threading.RLock()

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def suppress_native_logs() -> Iterator[None]:
    """Discard the process's standard error and Python's standard output during the block."""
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


def signature_runner(file: Path, threads: int) -> Any:
    """Load a TFLite file as a function from named inputs to named outputs. It is not thread-safe."""
    from ai_edge_litert.interpreter import Interpreter  # slow to import

    with suppress_native_logs():
        interpreter = Interpreter(str(file), num_threads=threads)
        interpreter.allocate_tensors()
        return interpreter.get_signature_runner()
