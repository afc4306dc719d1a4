"""The command that a TFLite bundle carries: a self-test, or answers about a photo."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.bundle import Bundle
from vqa_tf.errors import UserError
from vqa_tf.litert import CORES
from vqa_tf.text.tokenizer import question_problem

TEST_CASES = "test_cases/cases.json"
_TOLERANCE = 0.05  # processors round int8 products differently


def timed(milliseconds: list[float], function: Callable[..., Any], *arguments: Any) -> Any:
    started = time.perf_counter()
    result = function(*arguments)
    milliseconds.append(1000 * (time.perf_counter() - started))
    return result


def self_test(bundle: Bundle, folder: Path) -> None:
    cases = json.loads((folder / TEST_CASES).read_bytes())
    photo_times: list[float] = []
    answer_times: list[float] = []
    for number, case in enumerate(cases, start=1):
        vectors = {name: np.array([values], np.float32) for name, values in case["vectors"].items()}
        code = timed(photo_times, bundle.encode, folder / case["image"], vectors)
        scores = timed(answer_times, bundle.answer, code, case["question"])
        score = scores[bundle.answers.index(case["answer"])]
        if not (abs(score - case["score"]) <= _TOLERANCE and scores.max() - score <= _TOLERANCE):
            raise UserError(
                f"FAILED: case {number} should be {case['answer']!r} ({case['score']:.3f}), "
                f"but is {bundle.answers[scores.argmax()]!r} ({scores.max():.3f})."
            )
    print(f"passed: {len(cases)} cases")
    print(
        f"latency: {statistics.median(photo_times):.2f} ms a photo, {statistics.median(answer_times):.2f} ms an answer"
    )
    if sys.platform != "win32":
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:.0f} MB")


def run_bundle(folder: Path) -> None:
    parser = argparse.ArgumentParser(
        description="With no arguments, test this bundle and print its latency and memory."
    )
    parser.add_argument("photo", nargs="?", type=Path)
    parser.add_argument("questions", nargs="*")
    parser.add_argument("--threads", type=int, default=CORES)
    arguments = parser.parse_args()
    try:
        bundle = Bundle(folder, arguments.threads)
        if not arguments.photo:
            return self_test(bundle, folder)
        code = bundle.encode(arguments.photo)
        for question in arguments.questions or [""]:
            if problem := question_problem(question):
                raise UserError(f"Cannot ask {question[:40]!r}: {problem}.")
            scores = bundle.answer(code, question)
            print(f"{question}  {bundle.answers[scores.argmax()]} ({scores.max():.2f})")
    except UserError as error:
        sys.exit(str(error))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        sys.exit(f"FAILED: the bundle is damaged ({type(error).__name__}: {error}); copy it again.")
