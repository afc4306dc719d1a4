"""The words that route a question, and the answers that the two narrow routes give."""

from collections.abc import Sequence

from vqa_tf.examples.example import Example
from vqa_tf.examples.types import expected_answer
from vqa_tf.text.tokenizer import tokenize

YES_NO_OPENINGS = ("is", "are", "do", "does", "has", "have", "can", "should", "could", "will", "shall", "would")
COUNT_OPENING = ("how", "many")
ALTERNATIVE = "or"
ROUTING_WORDS = (*YES_NO_OPENINGS, *COUNT_OPENING, ALTERNATIVE)

YES_NO = ("yes", "no")
COUNTS = tuple(map(str, range(100)))

OPENINGS_IN_USE = "yes_no_openings/in_use"  # the weight that holds `openings_in_use`
_LEAST_SHARE = 0.85  # of a route's training rows, that it must be able to answer


def _share_among(examples: Sequence[Example], answers: Sequence[str]) -> float:
    return sum(expected_answer(row) in answers for row in examples) / len(examples)


def count_answers_for(examples: Sequence[Example]) -> Sequence[str]:
    """None if the data has no counting questions, or often answers them otherwise, as with "two" or "a few"."""
    asked = [row for row in examples if tuple(tokenize(row.question)[:2]) == COUNT_OPENING]
    return COUNTS if asked and _share_among(asked, COUNTS) >= _LEAST_SHARE else ()


def openings_in_use(examples: Sequence[Example]) -> dict[str, Sequence[bool]]:
    """Whether each opening asks yes or no in this data, which "Can you tell me the colour?" does not."""
    asked: dict[str, list[Example]] = {opening: [] for opening in YES_NO_OPENINGS}
    for row in examples:
        if (words := tokenize(row.question))[0] in asked and ALTERNATIVE not in words:
            asked[words[0]].append(row)
    return {OPENINGS_IN_USE: [not rows or _share_among(rows, YES_NO) >= _LEAST_SHARE for rows in asked.values()]}
