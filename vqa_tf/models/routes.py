"""The words that route a question, and the answers that the two narrow routes give."""

from collections.abc import Sequence

from vqa_tf.examples.example import Example
from vqa_tf.text.answers import answer_key, commonest_answer
from vqa_tf.text.tokenizer import tokenize

YES_NO_OPENINGS = ("is", "are", "do", "does", "has", "have", "can", "should", "could", "will", "shall", "would")
COUNT_OPENING = ("how", "many")
ALTERNATIVE = "or"
ROUTING_WORDS = (*YES_NO_OPENINGS, *COUNT_OPENING, ALTERNATIVE)

YES_NO = ("yes", "no")
COUNTS = tuple(map(str, range(100)))


def count_answers_for(examples: Sequence[Example]) -> Sequence[str]:
    """None if the data has no counting questions, or mostly answers them otherwise, as with "two" or "a few"."""
    asked = [row for row in examples if tuple(tokenize(row.question)[:2]) == COUNT_OPENING]
    in_digits = sum(answer_key(commonest_answer(row.answers)) in COUNTS for row in asked)
    return COUNTS if 2 * in_digits > len(asked) else ()
