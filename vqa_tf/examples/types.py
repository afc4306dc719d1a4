"""The question and answer types of the VQA data set (Antol et al., 2015), for rows that state none."""

import functools
from pathlib import Path

from vqa_tf.examples.example import Example
from vqa_tf.text.answers import answer_key
from vqa_tf.text.tokenizer import tokenize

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
    openings = (" ".join(words[:length]) for length in range(6, 0, -1))
    return next((opening for opening in openings if opening in _prefixes()), OTHER_QUESTIONS)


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
