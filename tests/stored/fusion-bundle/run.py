"""Runs the vqa-tf bundle in this folder. It needs only: pip install ai-edge-litert numpy pillow

python run.py                            check the answers, and print latency and memory
python run.py photo.jpg "What is this?"  answer questions about a photo
"""


"""The one rule that turns text into words. It is data, so that a graph or an app can repeat it."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

CodePointRanges = tuple[tuple[int, int], ...]  # both ends included

# fmt: off
SEPARATORS: CodePointRanges = (
    (0x00, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xBF), (0xD7, 0xD7), (0xF7, 0xF7),  # Latin
    (0x2BC, 0x2BC), (0x37E, 0x37E), (0x55A, 0x55F), (0x589, 0x589),  # apostrophe; Greek, Armenian
    (0x60C, 0x60C), (0x61B, 0x61F), (0x6D4, 0x6D4), (0x964, 0x965), (0x1360, 0x1368),  # Arabic to Ethiopic
    (0x2000, 0x206F), (0x20A0, 0x20CF), (0x2190, 0x2BFF), (0x2E00, 0x2E7F),  # spaces, marks, symbols
    (0x3000, 0x3004), (0x3008, 0x3020), (0x30FB, 0x30FB), (0xFE00, 0xFE6F), (0xFEFF, 0xFF0F),  # East Asian
    (0xFF1A, 0xFF20), (0xFF3B, 0xFF40), (0xFF5B, 0xFF65), (0xFFF0, 0xFFFF),
    (0xD800, 0xDFFF), (0x1F000, 0x1FAFF),  # halves of broken pairs; emoji
)
HAN: CodePointRanges = ((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF))
# fmt: on

MAX_QUESTION_CHARACTERS = 2000


@dataclass(frozen=True)
class Tokenizer:
    """Normalise to NFC, lower the case, split at `separators`, and make each of `singles` a word."""

    separators: CodePointRanges = SEPARATORS
    singles: CodePointRanges = HAN

    @cached_property
    def _word(self) -> re.Pattern[str]:
        separators, singles = (
            "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in ranges)
            for ranges in (self.separators, self.singles)
        )
        return re.compile(f"[^{separators}{singles}]+|[{singles}]")

    def __call__(self, text: str) -> list[str]:
        return self._word.findall(unicodedata.normalize("NFC", text).lower())

    def finds_words(self, text: str) -> bool:
        return self._word.search(unicodedata.normalize("NFC", text)) is not None


tokenize = Tokenizer()


def question_problem(question: str) -> str | None:
    """Why a question cannot be asked, as the end of a sentence, or None."""
    if len(question) > MAX_QUESTION_CHARACTERS:
        return f"the question is longer than {MAX_QUESTION_CHARACTERS} characters; shorten it"
    return None if tokenize.finds_words(question) else "the question has no words; write one"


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


"""Running a TFLite file."""

import os
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter


CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def signature_runner(file: Path, threads: int) -> Any:
    """A callable from named inputs to named outputs. It serves one thread at a time."""
    with silenced():
        interpreter = Interpreter(str(file), num_threads=threads)
        interpreter.allocate_tensors()
        return interpreter.get_signature_runner()


"""The error that a user can put right."""


class UserError(Exception):
    """A mistake in the input. The message names the file, the row and the cure; no traceback is shown."""


"""Photos and questions repeat, so work is done on the distinct ones."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

Value = TypeVar("Value", bound=Hashable)


def number_distinct(values: Iterable[Value]) -> tuple[list[Value], np.ndarray]:
    """The distinct values in the order of their first appearance, and each value's position among them."""
    numbers: dict[Value, int] = {}
    index = np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32)
    return list(numbers), index


"""Words and their ids."""

from collections.abc import Iterable, Sequence

import numpy as np


# The tokeniser never yields angle brackets, so no user's word can collide with these.
SPECIAL_WORDS = ("<pad>", "<unk>", "<start>", "<end>")
PAD, UNKNOWN, START, END = range(len(SPECIAL_WORDS))


class Vocabulary:
    """The special words, then `words` in order without repeats. A word's id is its position."""

    def __init__(self, words: Iterable[str], tokenizer: Tokenizer = tokenize) -> None:
        self.words = list(dict.fromkeys([*SPECIAL_WORDS, *words]))
        self.ids = {word: index for index, word in enumerate(self.words)}
        self.tokenizer = tokenizer

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, texts: Sequence[str], max_words: int) -> np.ndarray:
        """Ids of shape (texts, max_words), cut or padded on the right."""
        distinct, index = number_distinct(texts)
        tokens = np.full((len(distinct), max_words), PAD, np.int32)
        for row, text in zip(tokens, distinct, strict=True):
            ids = [self.ids.get(word, UNKNOWN) for word in self.tokenizer(text)[:max_words]]
            row[: len(ids)] = ids
        return tokens[index]

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in dict.fromkeys(self.tokenizer(text)) if word not in self.ids]


"""Bringing a photo to the size that a backbone takes. Scaling and means live inside the backbone."""

from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Preparation:
    size: int
    centre_square: bool = False
    """Keep the central square; otherwise the whole photo is squashed."""

    def box(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of what is kept of a photo of this width and height."""
        width, height = (min(size),) * 2 if self.centre_square else size
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        return left, top, left + width, top + height

    def __call__(self, image: Image.Image) -> np.ndarray:
        """Pixels of shape (size, size, 3), uint8, by antialiased bilinear resizing."""
        if self.centre_square:
            image = image.crop(self.box(image.size))
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BILINEAR))


"""Decoding a photo to the upright RGB pixels that a person sees."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError


Photo = Path | bytes

MAX_PIXELS = 250_000_000  # above the 200 megapixels of the largest phone cameras
MAX_PHOTO_BYTES = 10**9
Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS is checked instead, and refuses where Pillow's only warns

# Pillow reads more, but some of its readers start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM")


def photo_bytes(photo: Photo) -> bytes:
    if isinstance(photo, bytes):
        return photo
    try:
        if photo.stat().st_size > MAX_PHOTO_BYTES or not photo.is_file():
            raise UserError(f"{photo} is not a file of at most {MAX_PHOTO_BYTES:,} bytes; name a photo.")
        return photo.read_bytes()
    except FileNotFoundError:
        raise UserError(f"{photo} does not exist; correct the path, or give --images.") from None
    except OSError as error:
        raise UserError(f"Cannot read {photo}: {error.strerror}.") from None


def open_photo(photo: Photo, *, least_side: int | None = None) -> Image.Image:
    """Decode by content, whatever the name. With `least_side`, a JPEG file may shrink that far, which is quicker."""
    name = "The photo" if isinstance(photo, bytes) else photo
    stream = io.BytesIO(photo_bytes(photo))
    try:
        Image.init()
        image = Image.open(stream, formats=[kind for kind in _FORMATS if kind in Image.OPEN])
        if image.width * image.height > MAX_PIXELS:
            raise UserError(f"{name} has more than {MAX_PIXELS:,} pixels; make it smaller.")
        if least_side:
            image.draft(None, (least_side, least_side))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _visible_rgb(image)
    except UnidentifiedImageError:
        raise UserError(f"{name} is not a picture that can be read; save it as JPEG or PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise UserError(f"{name} is cut off or damaged; replace it with a whole copy.") from None


def photo_problem(photo: Photo) -> str | None:
    """Why a photo cannot be used, as a sentence, or None."""
    try:
        open_photo(photo, least_side=1)
    except UserError as error:
        return str(error)
    return None


def _visible_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips to white
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


"""Running a TFLite bundle with nothing but LiteRT, NumPy and Pillow."""

import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np


PHOTO_MODEL, ANSWER_MODEL = "photo.tflite", "answer.tflite"
BUNDLE_FORMAT = 1
_MOST_WORDS, _MOST_SIDE = 256, 2048


def file_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Bundle:
    """`encode` a photo once, then `answer` any number of questions about it."""

    def __init__(self, folder: Path, threads: int = CORES) -> None:
        self._folder, self._threads = folder, threads
        self.manifest = json.loads((folder / "manifest.json").read_bytes())
        if (version := self.manifest["format_version"]) > BUNDLE_FORMAT:
            raise UserError(
                f"{folder} has format version {version}, and this runner reads up to {BUNDLE_FORMAT}; "
                "use the run.py that came with it."
            )
        # The names are ours, not the manifest's, which could lead outside the folder.
        for name in (PHOTO_MODEL, ANSWER_MODEL, "vocabulary.json", "answers.json", "trained_on.npz"):
            checksum = file_checksum(folder / name) if (folder / name).is_file() else None
            if checksum != self.manifest["sha256"].get(name):
                raise UserError(f"{folder / name} is missing or damaged; copy the bundle again.")
        self._preparations = {name: Preparation(**values) for name, values in self.manifest["pixels"].items()}
        sides = [preparation.size for preparation in self._preparations.values()]
        if not 0 < self.manifest["max_words"] <= _MOST_WORDS or not all(0 < side <= _MOST_SIDE for side in sides):
            raise ValueError(f"it asks for over {_MOST_WORDS} words, or over {_MOST_SIDE} pixels a side")
        tokenizer = Tokenizer(**self.manifest["tokenizer"])
        self.vocabulary = Vocabulary(json.loads((folder / "vocabulary.json").read_bytes()), tokenizer)
        self.answers: list[str] = json.loads((folder / "answers.json").read_bytes())
        self._answer_model = signature_runner(folder / ANSWER_MODEL, threads=1)  # too small to share out

    @functools.cached_property
    def _photo_model(self) -> Any:
        return signature_runner(self._folder / PHOTO_MODEL, self._threads)

    def encode(self, photo: Photo, vectors: Mapping[str, np.ndarray] | None = None) -> dict[str, np.ndarray]:
        """The photo's code. `vectors` are for a model that was trained on precomputed ones."""
        inputs = dict(vectors or {})
        if self._preparations:
            image = open_photo(photo)
            inputs |= {name: prepare(image)[None] for name, prepare in self._preparations.items()}
        return self._photo_model(**inputs) if inputs else {}

    def answer(self, code: Mapping[str, np.ndarray], question: str) -> np.ndarray:
        """A score for each of `answers`."""
        tokens = self.vocabulary.encode([question], self.manifest["max_words"])
        return self._answer_model(tokens=tokens, **code)["scores"][0]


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


if __name__ == "__main__":
    run_bundle(Path(__file__).parent)
