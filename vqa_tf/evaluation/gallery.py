"""A sample of right and wrong answers, with their photos."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.evaluation.marking import Marked
from vqa_tf.evaluation.novel_marks import NovelMarker, Pieces
from vqa_tf.examples.example import Example
from vqa_tf.images.photos import open_photo
from vqa_tf.text.answers import commonest_answer

_SHELVES = {  # by who is right: the heading, and the most cards
    (True,): ("Right", 12),
    (False,): ("Wrong", 12),
    (True, False): ("A is right and B is wrong", 8),
    (False, True): ("B is right and A is wrong", 8),
    (True, True): ("Both are right", 4),
    (False, False): ("Both are wrong", 4),
}
_MOST_CANDIDATES = 2000
_LONGEST_TEXT = 200
_THUMBNAIL = (280, 210)


@dataclass(frozen=True)
class Reply:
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
    replies: list[Reply]


@dataclass(frozen=True)
class Shelf:
    heading: str
    questions: int
    cards: list[Card]


def gallery(marked: Sequence[Marked], marker: NovelMarker) -> list[Shelf]:
    """A shelf for each way that the contenders can be right or wrong."""
    right = np.stack([each.right for each in marked], axis=1)
    shelves = []
    for outcome, (heading, most) in _SHELVES.items():
        if len(outcome) == len(marked):
            rows = np.flatnonzero((right == outcome).all(axis=1))
            cards = [_card(row, marked, marker) for row in _sample(rows, marked[0].examples, marker, most)]
            shelves.append(Shelf(heading, len(rows), cards))
    return shelves


def _sample(rows: np.ndarray, examples: Sequence[Example], marker: NovelMarker, most: int) -> list[int]:
    """At random but always the same, one to a photo. Rows with novel words get the first half of the places."""
    candidates = np.random.default_rng(0).permutation(rows)[:_MOST_CANDIDATES].tolist()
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
        [Reply(marker.answer(_short(each.answers[row])), each.right[row], each.marks[row]) for each in marked],
    )


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"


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
