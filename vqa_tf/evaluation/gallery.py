"""A sample of right and wrong answers, with their photos."""

import base64
import io
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.data.images import open_photo
from vqa_tf.evaluation.scoring import Marked
from vqa_tf.text.answers import commonest_answer
from vqa_tf.text.english import Mentions
from vqa_tf.text.tokenizer import tokenize

Pieces = list[tuple[str, bool]]  # a text cut up, and whether each piece is a novel word


@dataclass(frozen=True)
class NovelMarker:
    """Novel words are the listed ones in any form or, with no list, a question's words that a model lacks."""

    listed: Mentions | None
    unknown_words: Sequence[Callable[[str], list[str]]]

    def question(self, text: str) -> Pieces:
        if self.listed:
            return self.answer(text)
        unknown = {word for find in self.unknown_words for word in find(text)}
        return _cut(text, {place for place, word in enumerate(tokenize(text)) if word in unknown})

    def answer(self, text: str) -> Pieces:
        if not self.listed:
            return _cut(text, set())
        words, places = tokenize(text), set[int]()
        for phrase in self.listed(text):
            length = len(phrase.split())
            for start in range(len(words) - length + 1):
                if phrase in self.listed(" ".join(words[start : start + length])):
                    places.update(range(start, start + length))
        return _cut(text, places)


def _cut(text: str, places: set[int]) -> Pieces:
    """Cut around the words at those places, keeping the text as it was typed."""
    text = unicodedata.normalize("NFC", text)
    lowered = text.lower()
    typed_at = [index for index, letter in enumerate(text) for _ in letter.lower()]  # "İ" lowers to two
    pieces, searched, done = [], 0, 0
    for place, word in enumerate(tokenize(text)):
        found = lowered.index(word, searched)
        searched = found + len(word)
        if place in places:
            start, end = typed_at[found], typed_at[searched - 1] + 1
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [*pieces, (text[done:], False)]


_SHELVES = {  # by who is right: the heading, and the most cards
    (True,): ("Right", 12),
    (False,): ("Wrong", 12),
    (True, False): ("A is right and B is wrong", 8),
    (False, True): ("B is right and A is wrong", 8),
    (True, True): ("Both are right", 4),
    (False, False): ("Both are wrong", 4),
}
_MAX_CANDIDATES = 2000
_MAX_TEXT_LENGTH = 200
_THUMBNAIL = (280, 210)


@dataclass(frozen=True)
class CardAnswer:
    answer: Pieces
    is_right: bool
    mark: float


@dataclass(frozen=True)
class Card:
    photo_name: str
    thumbnail: str | None
    """A JPEG in base 64, if the photo can be read."""
    question: Pieces
    expected: Pieces
    replies: list[CardAnswer]


@dataclass(frozen=True)
class GallerySection:
    heading: str
    questions: int
    cards: list[Card]


def gallery(marked: Sequence[Marked], marker: NovelMarker) -> list[GallerySection]:
    """A shelf for each way that the contenders can be right or wrong."""
    right = np.stack([each.right for each in marked], axis=1)
    shelves = []
    for outcome, (heading, most) in _SHELVES.items():
        if len(outcome) == len(marked):
            rows = np.flatnonzero((right == outcome).all(axis=1))
            cards = [_card(row, marked, marker) for row in _sample(rows, marked[0].examples, marker, most)]
            shelves.append(GallerySection(heading, len(rows), cards))
    return shelves


def _sample(rows: np.ndarray, examples: Sequence[Example], marker: NovelMarker, most: int) -> list[int]:
    """At random but always the same, one to a photo. Rows with novel words get the first half of the places."""
    candidates = np.random.default_rng(0).permutation(rows)[:_MAX_CANDIDATES].tolist()
    novel = [
        row for row in candidates if any(is_novel for _, is_novel in marker.question(_short(examples[row].question)))
    ]
    by_photo: dict[Path, int] = {}
    for row in novel[: most // 2] + candidates:
        by_photo.setdefault(examples[row].image, row)
    return list(by_photo.values())[:most]


def _card(row: int, marked: Sequence[Marked], marker: NovelMarker) -> Card:
    example = marked[0].examples[row]
    return Card(
        example.image.name,
        _thumbnail(example.image),
        marker.question(_short(example.question)),
        marker.answer(_short(commonest_answer(example.answers))),
        [CardAnswer(marker.answer(_short(each.answers[row])), each.right[row], each.marks[row]) for each in marked],
    )


def _short(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + "…"


def _thumbnail(photo: Path) -> str | None:
    try:
        image = open_photo(photo)
    except UserError:
        return None
    image.thumbnail(_THUMBNAIL)
    image.info.clear()  # or the photo's comment would travel with the report
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=75)
    return base64.b64encode(stream.getvalue()).decode()
