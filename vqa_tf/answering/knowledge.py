"""What a model or export knows besides its weights: its words, its answers and what it was trained on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.examples.example import Example
from vqa_tf.files import atomic, read_json, write_json
from vqa_tf.hashing import bytes_digest, photo_key
from vqa_tf.text.answer_groups import AnswerGroups
from vqa_tf.text.answers import answer_key
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.vocabulary import Vocabulary

VOCABULARY, ANSWERS = "vocabulary.json", "answers.json"
_HISTORY = "trained_on.npz"


def _hashes(values: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(bytes_digest(value)[:8] for value in values), "<u8")


def _photo_keys(examples: Sequence[Example]) -> list[bytes]:
    keys = {image: photo_key(image) for image in {example.image for example in examples}}
    return [keys[example.image] for example in examples]


def _answer_hashes(answers: Iterable[str]) -> np.ndarray:
    return _hashes(answer_key(answer).encode() for answer in answers)


def photo_hashes(examples: Sequence[Example]) -> np.ndarray:
    return _hashes(_photo_keys(examples))


def row_hashes(examples: Sequence[Example]) -> np.ndarray:
    """Of the photo and the question's words, so a renamed or retyped row is still the same row."""
    questions = (" ".join(tokenize(example.question)).encode() for example in examples)
    return _hashes(key + question for key, question in zip(_photo_keys(examples), questions, strict=True))


@dataclass(frozen=True)
class TrainedOn:
    """Sorted 64-bit hashes, from which no photo or question can be recovered."""

    rows: np.ndarray = field(default_factory=lambda: _hashes([]))
    photos: np.ndarray = field(default_factory=lambda: _hashes([]))
    answers: np.ndarray = field(default_factory=lambda: _hashes([]))

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "TrainedOn":
        answers = _answer_hashes({answer for example in examples for answer in example.answers})
        return cls(np.unique(row_hashes(examples)), np.unique(photo_hashes(examples)), np.unique(answers))

    def has_rows(self, examples: Sequence[Example]) -> np.ndarray:
        return np.isin(row_hashes(examples), self.rows)

    def has_photos(self, examples: Sequence[Example]) -> np.ndarray:
        return np.isin(photo_hashes(examples), self.photos)

    def has_answers(self, answers: Iterable[str]) -> np.ndarray:
        return np.isin(_answer_hashes(answers), self.answers)

    def __or__(self, other: "TrainedOn") -> "TrainedOn":
        return TrainedOn(**{name: np.union1d(mine, vars(other)[name]) for name, mine in vars(self).items()})


@dataclass(frozen=True)
class Knowledge:
    vocabulary: Vocabulary
    answers: list[str]
    trained_on: TrainedOn
    groups: AnswerGroups = field(default_factory=AnswerGroups)
    """Only a grounded model has any."""

    @property
    def trainable_answers(self) -> list[str]:
        return self.answers[: self.groups.common + self.groups.rare or None]

    def save(self, folder: Path) -> None:
        write_json(folder / VOCABULARY, self.vocabulary.words, overwrite=True)
        write_json(folder / ANSWERS, self.answers, overwrite=True)
        with atomic(folder / _HISTORY) as scratch:
            np.savez(scratch, **vars(self.trained_on))

    @classmethod
    def load(cls, folder: Path, manifest: Mapping[str, Any]) -> "Knowledge":
        with np.load(folder / _HISTORY, allow_pickle=False) as hashes:
            trained_on = TrainedOn(**hashes)
        return cls(
            Vocabulary(read_json(folder / VOCABULARY)),
            read_json(folder / ANSWERS),
            trained_on,
            AnswerGroups(**manifest.get("answer_groups", {})),
        )
