"""How a grounded model came by each of its answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from vqa_tf.text.answers import answer_key


@dataclass(frozen=True)
class AnswerGroups:
    """The answers start with these many of each group, in this order. The rest are general words."""

    trained: int = 0
    taught: int = 0

    def split(self, answers: Sequence[str]) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
        end = self.trained + self.taught
        return answers[: self.trained], answers[self.trained : end], answers[end:]


def grouped(trained: Iterable[str], taught: Iterable[str], general: Iterable[str]) -> tuple[list[str], AnswerGroups]:
    """All answers as one list. Each stays in the first group that has it."""
    answers: dict[str, str] = {}
    ends = []
    for group in (trained, taught, general):
        for answer in group:
            answers.setdefault(answer_key(answer), answer)
        ends.append(len(answers))
    return list(answers.values()), AnswerGroups(ends[0], ends[1] - ends[0])
