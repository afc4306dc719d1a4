"""One question about a photo, and its question type and answer type."""

import functools
from pathlib import Path
from typing import NamedTuple

from vqa_tf.text.answers import answer_key
from vqa_tf.text.tokenizer import tokenize


class Example(NamedTuple):
    id: int | str
    """The file's own question id, else the question's position in the file, from 0."""
    image: Path
    question: str
    answers: tuple[str, ...] = ()
    """None, one, or one for each person who answered."""
    choices: tuple[str, ...] = ()
    question_type: str | None = None
    answer_type: str | None = None
    group: str | None = None
    """Rows of one group stay on one side of the validation split."""
    origin: str = ""
    """Where the row stands, for messages: "train.csv row 12"."""


ANSWER_TYPES = ("yes/no", "number", "other")
OTHER_QUESTIONS = "none of the above"


@functools.cache
def _prefixes() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("question_types.txt").read_text().splitlines())


def question_type(example: Example) -> str:
    """The longest of the 64 openings that the question starts with."""
    if example.question_type:
        return example.question_type
    words = tokenize(example.question)
    prefixes = (" ".join(words[:length]) for length in range(6, 0, -1))
    return next((prefix for prefix in prefixes if prefix in _prefixes()), OTHER_QUESTIONS)


def expected_answer(example: Example) -> str:
    """The key of the answer that most people gave; of equals, the first."""
    keys = list(map(answer_key, example.answers))
    return max(dict.fromkeys(keys), key=keys.count)


def answer_type(example: Example) -> str:
    if example.answer_type:
        return example.answer_type.lower()
    answer = expected_answer(example)
    if answer in ("yes", "no"):
        return "yes/no"
    return "number" if answer.replace(".", "", 1).isdecimal() else "other"
