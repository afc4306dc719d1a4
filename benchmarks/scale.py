"""One epoch of `vqa-tf train` at the size of VQA v1, against one at a tenth of it."""

import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

from benchmarks.inputs import V1_QUESTIONS, Inputs


def _epoch(inputs: Inputs, count: int) -> float:
    """Prints the times and the peak of memory that is not mapped files. Returns the epoch's seconds a question."""
    data, vectors = inputs.questions_and_vectors(count)
    command = ["train", data, "--features", vectors, "--epochs", "1", "--out", data.parent / "model"]
    process = subprocess.Popen(
        [sys.executable, "-m", "vqa_tf.cli", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    started, sizes = time.perf_counter(), []

    def watch() -> None:
        while process.poll() is None:
            sizes.extend(map(int, re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())))
            time.sleep(0.05)

    (watcher := threading.Thread(target=watch)).start()
    lines = [(line, time.perf_counter() - started) for line in process.stderr]
    watcher.join()
    if process.returncode:
        raise RuntimeError(lines[-1][0])
    first, last = next(at for line, at in lines if " weights for " in line), lines[-1][1]
    print(f"  {count:7,} questions: {first:.0f} s to start, {last - first:.0f} s to train, {max(sizes) / 1e6:.2f} GB")
    shutil.rmtree(data.parent)
    return (last - first) / count


def full_size(inputs: Inputs) -> float:
    return _epoch(inputs, V1_QUESTIONS // 10) / _epoch(inputs, V1_QUESTIONS)
