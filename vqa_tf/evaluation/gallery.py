"""The report's gallery, which is a sample of right and wrong answers with their photos."""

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
from vqa_tf.evaluation.scoring import Evaluated
from vqa_tf.text.answers import commonest_answer
from vqa_tf.text.english import Mentions
from vqa_tf.text.tokenizer import tokenize

Pieces = list[tuple[str, bool]]  # the pieces of a text, each with True if it is a novel word

_SECTIONS = {  # by who is right: the heading and the maximum number of cards
    (False,): ("Wrong", 12),
    (True,): ("Right", 8),
    (True, False): ("A is right and B is wrong", 8),
    (False, True): ("B is right and A is wrong", 8),
    (False, False): ("Both are wrong", 4),
    (True, True): ("Both are right", 4),
}
_MAX_CANDIDATES = 2000
_MAX_TEXT_LENGTH = 200
_THUMBNAIL = (280, 210)


@dataclass(frozen=True)
class NovelHighlighter:
    """Finds the novel words in a text, so that the report can underline them.

    They are the listed words in any form or, with no list, the words of a question that a model does not know.
    """

    listed: Mentions | None
    unknown_words: Sequence[Callable[[str], list[str]]]

    def question(self, text: str) -> Pieces:
        if self.listed:
            return self.answer(text)
        unknown = {word for find in self.unknown_words for word in find(text)}
        return _split_at(text, {position for position, word in enumerate(tokenize(text)) if word in unknown})

    def answer(self, text: str) -> Pieces:
        if not self.listed:
            return _split_at(text, set())
        words, positions = tokenize(text), set[int]()
        for phrase in self.listed(text):
            length = len(phrase.split())
            for start in range(len(words) - length + 1):
                if phrase in self.listed(" ".join(words[start : start + length])):
                    positions.update(range(start, start + length))
        return _split_at(text, positions)


def _split_at(text: str, positions: set[int]) -> Pieces:
    """Split the text around the words at those positions, keeping its case and punctuation."""
    text = unicodedata.normalize("NFC", text)
    lowered = text.lower()
    original_index = [index for index, letter in enumerate(text) for _ in letter.lower()]  # "İ" lowers to two
    pieces, searched, done = [], 0, 0
    for position, word in enumerate(tokenize(text)):
        found = lowered.index(word, searched)
        searched = found + len(word)
        if position in positions:
            start, end = original_index[found], original_index[searched - 1] + 1
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [*pieces, (text[done:], False)]


@dataclass(frozen=True)
class CardAnswer:
    """One model's answer on a card."""

    answer: Pieces
    is_right: bool
    accuracy: float


@dataclass(frozen=True)
class Card:
    """One question in the gallery, with its photo, its true answer and each model's answer."""

    photo_name: str
    thumbnail: str | None
    """A JPEG in base 64, if the photo can be read."""
    question: Pieces
    expected: Pieces
    replies: list[CardAnswer]


@dataclass(frozen=True)
class GallerySection:
    """The cards of one outcome, such as "Wrong". `questions` counts all rows with that outcome."""

    heading: str
    questions: int
    cards: list[Card]


def gallery(evaluated: Sequence[Evaluated], highlighter: NovelHighlighter) -> list[GallerySection]:
    """Return a section for each combination of right and wrong that the models can have."""
    right = np.stack([result.right for result in evaluated], axis=1)
    sections = []
    for outcome, (heading, max_cards) in _SECTIONS.items():
        if len(outcome) == len(evaluated):
            rows = np.flatnonzero((right == outcome).all(axis=1))
            sections.append(GallerySection(heading, len(rows), sample_cards(rows, evaluated, highlighter, max_cards)))
    return sections


def sample_cards(
    rows: np.ndarray, evaluated: Sequence[Evaluated], highlighter: NovelHighlighter, max_cards: int
) -> list[Card]:
    """Return cards for a sample of the rows."""
    return [_card(row, evaluated, highlighter) for row in _sample(rows, evaluated[0].examples, highlighter, max_cards)]


def _sample(rows: np.ndarray, examples: Sequence[Example], highlighter: NovelHighlighter, max_cards: int) -> list[int]:
    """Sample rows with a fixed seed, one per photo. Rows with novel words get up to half the cards first."""
    candidates = np.random.default_rng(0).permutation(rows)[:_MAX_CANDIDATES].tolist()
    novel = [
        row
        for row in candidates
        if any(is_novel for _, is_novel in highlighter.question(_truncated(examples[row].question)))
    ]
    by_photo: dict[Path, int] = {}
    for row in novel[: max_cards // 2] + candidates:
        by_photo.setdefault(examples[row].image, row)
    return list(by_photo.values())[:max_cards]


def _card(row: int, evaluated: Sequence[Evaluated], highlighter: NovelHighlighter) -> Card:
    example = evaluated[0].examples[row]
    return Card(
        example.image.name,
        _thumbnail(example.image),
        highlighter.question(_truncated(example.question)),
        highlighter.answer(_truncated(commonest_answer(example.answers))),
        [
            CardAnswer(highlighter.answer(_truncated(result.answers[row])), result.right[row], result.accuracies[row])
            for result in evaluated
        ],
    )


def _truncated(text: str) -> str:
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
