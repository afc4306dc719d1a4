"""How a grounded model came by each of its answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from vqa_tf.text.answers import answer_key


@dataclass(frozen=True)
class AnswerGroups:
    """The answers start with these many of each group, in this order. The rest are general words."""

    common: int = 0
    """Trained, and frequent enough for a logit of their own."""
    rare: int = 0
    taught: int = 0

    def split(self, answers: Sequence[str]) -> list[Sequence[str]]:
        """Common, rare, taught and general."""
        bounds = [0, *accumulate((self.common, self.rare, self.taught)), len(answers)]
        return [answers[start:end] for start, end in pairwise(bounds)]


def grouped(*groups: Iterable[str]) -> tuple[list[str], AnswerGroups]:
    """Common, rare, taught and general answers as one list. Each stays in the first group that has it."""
    answers: dict[str, str] = {}
    sizes = []
    for group in groups:
        before = len(answers)
        for answer in group:
            answers.setdefault(answer_key(answer), answer)
        sizes.append(len(answers) - before)
    return list(answers.values()), AnswerGroups(*sizes[:3])
