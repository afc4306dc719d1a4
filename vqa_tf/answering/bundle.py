"""Running a TFLite bundle with nothing but LiteRT, NumPy and Pillow."""

import argparse
import functools
import hashlib
import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.core.errors import UserError
from vqa_tf.core.litert import CORES, signature_runner
from vqa_tf.data.images import Photo, Preprocessing, open_photo
from vqa_tf.text.long_questions import asking_part
from vqa_tf.text.synonyms import SYNONYMS, Synonyms
from vqa_tf.text.tokenizer import Tokenizer, Vocabulary, question_problem

PHOTO_MODEL, ANSWER_MODEL = "photo.tflite", "answer.tflite"
BUNDLE_FORMAT = 1
_MAX_WORDS, _MAX_SIDE = 256, 2048
TEST_CASES = "test_cases/cases.json"
_TOLERANCE = 0.15  # processors round int8 products differently, which has moved a score by 0.12


class Bundle:
    """A TFLite bundle. `encode` a photo once, then `answer` any number of questions about it."""

    def __init__(self, folder: Path, threads: int = CORES) -> None:
        self._folder, self._threads = folder, threads
        self.manifest = json.loads((folder / "manifest.json").read_bytes())
        if (version := self.manifest["format_version"]) > BUNDLE_FORMAT:
            raise UserError(
                f"{folder} has format version {version}, and this runner reads up to {BUNDLE_FORMAT}; "
                "use the run.py that came with it."
            )
        # The names are ours, not the manifest's, which could lead outside the folder.
        for name in (PHOTO_MODEL, ANSWER_MODEL, "vocabulary.json", "answers.json", SYNONYMS, "trained_on.npz"):
            checksum = hashlib.sha256((folder / name).read_bytes()).hexdigest() if (folder / name).is_file() else None
            if checksum != self.manifest["sha256"].get(name):
                raise UserError(f"{folder / name} is missing or damaged; copy the bundle again.")
        self._preprocessing = {
            name: Preprocessing(values["size"], values["centre_square"])
            for name, values in self.manifest["pixels"].items()
        }
        sides = [preprocessing.size for preprocessing in self._preprocessing.values()]
        if not 0 < self.manifest["max_words"] <= _MAX_WORDS or not all(0 < side <= _MAX_SIDE for side in sides):
            raise ValueError(f"it asks for over {_MAX_WORDS} words, or over {_MAX_SIDE} pixels a side")
        tokenizer = Tokenizer(self.manifest["tokenizer"]["separators"], self.manifest["tokenizer"]["singles"])
        self.vocabulary = Vocabulary(json.loads((folder / "vocabulary.json").read_bytes()), tokenizer)
        self.answers: list[str] = json.loads((folder / "answers.json").read_bytes())
        groups = json.loads((folder / SYNONYMS).read_bytes()) if (folder / SYNONYMS).is_file() else []
        self.synonyms = Synonyms(groups, self.answers)
        self._answer_model = signature_runner(folder / ANSWER_MODEL, threads=1)  # too small for more

    @functools.cached_property
    def _photo_model(self) -> Any:
        return signature_runner(self._folder / PHOTO_MODEL, self._threads)

    def encode(self, photo: Photo, vectors: Mapping[str, np.ndarray] | None = None) -> dict[str, np.ndarray]:
        """Return the photo's embeddings. `vectors` are for a model that was trained on precomputed ones."""
        inputs = dict(vectors or {})
        if self._preprocessing:
            image = open_photo(photo)
            inputs |= {name: prepare(image)[None] for name, prepare in self._preprocessing.items()}
        return self._photo_model(**inputs) if inputs else {}

    def answer(self, image_embeddings: Mapping[str, np.ndarray], question: str) -> np.ndarray:
        """Return a score for each of `answers`."""
        tokens = self.vocabulary.encode([question], self.manifest["max_words"])
        return self._answer_model(tokens=tokens, **image_embeddings)["scores"][0]

    def reply(self, image_embeddings: Mapping[str, np.ndarray], question: str) -> str:
        """Return the best answer and its score as text, followed by any part of the question that was not read."""

        def fits(text: str) -> bool:
            return len(self.vocabulary.tokenizer(text)) <= self.manifest["max_words"]

        if not fits(text := asking_part(question, fits)):
            return f"not sure; the model reads {self.manifest['max_words']} words at most"
        scores = self.synonyms.merged(self.answer(image_embeddings, text)[None])[0]
        parts = [f"{self.answers[scores.argmax()]} ({scores.max():.2f})"]
        if text != question:
            parts.append(f"only {text!r} was read")
        if unknown := self.vocabulary.unknown_words(text):
            parts.append(f"words that the model does not know: {', '.join(unknown)}")
        return "; ".join(parts)


def timed(milliseconds: list[float], function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function`, append its duration to `milliseconds`, and return its result."""
    started = time.perf_counter()
    result = function(*arguments)
    milliseconds.append(1000 * (time.perf_counter() - started))
    return result


def self_test(bundle: Bundle, folder: Path) -> None:
    """Check the bundle against its stored test cases, and print its latency and peak memory."""
    cases = json.loads((folder / TEST_CASES).read_bytes())
    photo_times: list[float] = []
    answer_times: list[float] = []
    for number, case in enumerate(cases, start=1):
        vectors = {name: np.array([values], np.float32) for name, values in case["vectors"].items()}
        image_embeddings = timed(photo_times, bundle.encode, folder / case["image"], vectors)
        scores = timed(answer_times, bundle.answer, image_embeddings, case["question"])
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
    """Run the command line of a bundle's run.py."""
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
        image_embeddings = bundle.encode(arguments.photo)
        for question in arguments.questions or [""]:
            if problem := question_problem(question):
                raise UserError(f"Cannot ask {question[:40]!r}: {problem}.")
            print(f"{question}  {bundle.reply(image_embeddings, question)}")
    except UserError as error:
        sys.exit(str(error))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        sys.exit(f"FAILED: the bundle is damaged ({type(error).__name__}: {error}); copy it again.")
