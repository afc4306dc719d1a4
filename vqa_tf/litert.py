"""Running a TFLite file."""

import os
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter

from vqa_tf.native_logs import silenced

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def signature_runner(file: Path, threads: int) -> Any:
    """A callable from named inputs to named outputs. It serves one thread at a time."""
    with silenced():
        interpreter = Interpreter(str(file), num_threads=threads)
        interpreter.allocate_tensors()
        return interpreter.get_signature_runner()
