"""The routed model of Sharma et al.: the words that route a question, and the yes/no and count routes' answers."""

from collections.abc import Sequence

from vqa_tf.data.example import Example, expected_answer
from vqa_tf.models import Architecture
from vqa_tf.text.tokenizer import tokenize

YES_NO_PREFIXES = ("is", "are", "do", "does", "has", "have", "can", "should", "could", "will", "shall", "would")
COUNT_PREFIX = ("how", "many")
ALTERNATIVE = "or"
ROUTING_WORDS = (*YES_NO_PREFIXES, *COUNT_PREFIX, ALTERNATIVE)

YES_NO = ("yes", "no")
COUNTS = tuple(map(str, range(100)))

PREFIXES_IN_USE = "yes_no_openings/in_use"  # the weight that holds `prefixes_in_use`
_MIN_SHARE = 0.85  # the fraction of a route's training rows that it must be able to answer


def _share_among(examples: Sequence[Example], answers: Sequence[str]) -> float:
    return sum(expected_answer(row) in answers for row in examples) / len(examples)


def count_answers_for(examples: Sequence[Example]) -> Sequence[str]:
    """Return the count route's answers, or none if the data does not mostly answer "how many" in digits."""
    asked = [row for row in examples if tuple(tokenize(row.question)[:2]) == COUNT_PREFIX]
    return COUNTS if asked and _share_among(asked, COUNTS) >= _MIN_SHARE else ()


def prefixes_in_use(examples: Sequence[Example]) -> dict[str, Sequence[bool]]:
    """Return the weight that says which of `YES_NO_PREFIXES` start yes/no questions in this data.

    For example, "can" does not if many questions are like "Can you tell me the colour?".
    """
    asked: dict[str, list[Example]] = {prefix: [] for prefix in YES_NO_PREFIXES}
    for row in examples:
        if (words := tokenize(row.question))[0] in asked and ALTERNATIVE not in words:
            asked[words[0]].append(row)
    return {PREFIXES_IN_USE: [not rows or _share_among(rows, YES_NO) >= _MIN_SHARE for rows in asked.values()]}


ARCHITECTURE = Architecture(
    defaults={"max_answers": 1500, "learning_rate": 3e-3},
    extra_settings=("encoder", "vectors", "fit_routes"),
    required_words=ROUTING_WORDS,
    required_answers=count_answers_for,
    initial_weights=prefixes_in_use,
)
