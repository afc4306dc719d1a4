"""Which rows, photos and answers a model was trained on, as hashes from which none can be recovered."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.examples.example import Example
from vqa_tf.hashing import bytes_digest, photo_key, photo_name_key
from vqa_tf.numbering import number_distinct
from vqa_tf.text.answers import answer_key
from vqa_tf.text.tokenizer import tokenize

Key = Callable[[Path], bytes]


def _hashes(values: Iterable[bytes] = ()) -> np.ndarray:
    return np.frombuffer(b"".join(bytes_digest(value)[:8] for value in values), "<u8")


def _answer_hashes(answers: Iterable[str]) -> np.ndarray:
    return _hashes(answer_key(answer).encode(errors="replace") for answer in answers)


def _each_once(values: Sequence[Any], as_bytes: Callable[[Any], bytes]) -> np.ndarray:
    distinct, index = number_distinct(values)
    return _hashes(map(as_bytes, distinct))[index]


def photo_hashes(examples: Sequence[Example], key: Key = photo_key) -> np.ndarray:
    return _each_once([example.image for example in examples], key)


def _question_hashes(examples: Sequence[Example]) -> np.ndarray:
    return _each_once([example.question for example in examples], lambda text: " ".join(tokenize(text)).encode())


def row_hashes(examples: Sequence[Example]) -> np.ndarray:
    """Of the photo and the question's words, so a renamed or retyped row is still the same row."""
    return photo_hashes(examples) ^ _question_hashes(examples)


def _noted_name(image: Path) -> bytes:
    return b"noted" + photo_name_key(image)


def _name_now(image: Path) -> bytes:
    """Matches a photo whose file training lacked or, if the file is lacking now, one whose name training noted."""
    return photo_name_key(image) if image.is_file() else _noted_name(image)


@dataclass(frozen=True)
class TrainedOn:
    """Photos are told apart by content, and by name where either side has no file."""

    rows: np.ndarray = field(default_factory=_hashes)
    photos: np.ndarray = field(default_factory=_hashes)
    answers: np.ndarray = field(default_factory=_hashes)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> TrainedOn:
        photos = np.stack([photo_hashes(examples), photo_hashes(examples, _noted_name)])
        answers = _answer_hashes({answer for example in examples for answer in example.answers})
        return cls(np.unique(photos ^ _question_hashes(examples)), np.unique(photos), np.unique(answers))

    @staticmethod
    def _photos_now(examples: Sequence[Example]) -> np.ndarray:
        return np.stack([photo_hashes(examples), photo_hashes(examples, _name_now)])

    def has_rows(self, examples: Sequence[Example]) -> np.ndarray:
        if not len(self.rows):
            return np.zeros(len(examples), bool)
        return np.logical_or(*np.isin(self._photos_now(examples) ^ _question_hashes(examples), self.rows))

    def has_photos(self, examples: Sequence[Example]) -> np.ndarray:
        return np.logical_or(*np.isin(self._photos_now(examples), self.photos))

    def has_answers(self, answers: Iterable[str]) -> np.ndarray:
        return np.isin(_answer_hashes(answers), self.answers)

    def __or__(self, other: TrainedOn) -> TrainedOn:
        return TrainedOn(**{name: np.union1d(mine, vars(other)[name]) for name, mine in vars(self).items()})
