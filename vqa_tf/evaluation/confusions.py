"""Which wrong answers are given most often, and in place of which."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from vqa_tf.evaluation.marking import Marked
from vqa_tf.examples.types import expected_answer

_MOST_SHOWN = 10


@dataclass(frozen=True)
class Confusion:
    expected: str
    given: str
    count: int
    share: float
    """Of the questions with that expected answer, in percent."""


def commonest_confusions(marked: Marked) -> list[Confusion]:
    """Given answers keep their spelling, since the official rules can mark "Yes" wrong against "yes"."""
    expected = list(map(expected_answer, marked.examples))
    asked = Counter(expected)
    pairs = Counter((expected[row], marked.answers[row]) for row in np.flatnonzero(~marked.right))
    return [
        Confusion(answer, given, count, 100 * count / asked[answer])
        for (answer, given), count in pairs.most_common(_MOST_SHOWN)
    ]
