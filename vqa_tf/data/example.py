"""The `Example` record, and the VQA question type and answer type of an example."""

import functools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from vqa_tf.text.answers import answer_key
from vqa_tf.text.tokenizer import tokenize


class Example(NamedTuple):
    """One question about a photo, with its answers if they are known."""

    id: int | str
    """The question's id in the file or, if it has none, its position counted from 0."""
    image: Path
    question: str
    answers: tuple[str, ...] = ()
    """The reference answers: none, one, or one for each annotator."""
    choices: tuple[str, ...] = ()
    question_type: str | None = None
    answer_type: str | None = None
    group: str | None = None
    """Rows of one group stay on one side of the validation split."""
    origin: str = ""
    """The file and row to name in messages, such as "train.csv row 12"."""
    model: str | None = None
    """The model that gave the answer, or None if a person wrote or checked it."""
    scores: tuple[tuple[str, float], ...] = ()
    """That model's answer and its runners-up, each with its score, if the file gives them."""


ANSWER_TYPES = ("yes/no", "number", "other")
OTHER_QUESTIONS = "none of the above"


@functools.cache
def question_prefixes() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("question_types.txt").read_text(encoding="utf-8").splitlines())


def question_type(example: Example) -> str:
    """Return the example's stated question type, or else the longest of VQA's 64 prefixes that it starts with."""
    if example.question_type:
        return example.question_type
    words = tokenize(example.question)
    prefixes = (" ".join(words[:length]) for length in range(6, 0, -1))
    return next((prefix for prefix in prefixes if prefix in question_prefixes()), OTHER_QUESTIONS)


def expected_answer(example: Example) -> str:
    """Return the `answer_key` of the most frequent reference answer. The first one wins a tie."""
    keys = list(map(answer_key, example.answers))
    return max(dict.fromkeys(keys), key=keys.count)


def answer_type(example: Example) -> str:
    """Return the example's stated answer type, or else the one of `ANSWER_TYPES` that fits its answer."""
    if example.answer_type:
        return example.answer_type.lower()
    answer = expected_answer(example)
    if answer in ("yes", "no"):
        return "yes/no"
    return "number" if answer.replace(".", "", 1).isdecimal() else "other"


def model_labels(examples: Iterable[Example]) -> dict[str, int]:
    """Return the number of rows that each model answered and no person checked."""
    return dict(Counter(example.model for example in examples if example.model).most_common())
