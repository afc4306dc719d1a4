"""Running a TFLite bundle with nothing but LiteRT, NumPy and Pillow."""

import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.images.photos import Photo, open_photo
from vqa_tf.images.preparation import Preparation
from vqa_tf.litert import CORES, signature_runner
from vqa_tf.text.tokenizer import Tokenizer
from vqa_tf.text.vocabulary import Vocabulary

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
