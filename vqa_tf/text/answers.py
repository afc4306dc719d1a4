"""Comparing and counting answers, and grouping a model's list of them."""

import functools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@functools.lru_cache(maxsize=1 << 17)
def answer_key(answer: str) -> str:
    """Normalise an answer for comparison, ignoring case, spacing, Unicode form and a spreadsheet's ".0"."""
    key = " ".join(unicodedata.normalize("NFKC", answer).casefold().split())
    return key[:-2] if key.endswith((".0", ",0")) and key[:-2].isdigit() else key


def count_answers(answers: Iterable[str]) -> Counter[str]:
    """Count the answers, merging those with the same `answer_key` under their most frequent spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for answer, count in Counter(answers).items():
        spellings[answer_key(answer)][unicodedata.normalize("NFC", answer.strip())] += count
    return Counter({forms.most_common(1)[0][0]: forms.total() for forms in spellings.values()})


def commonest_answer(answers: Sequence[str]) -> str:
    return answers[0] if len(answers) == 1 else count_answers(answers).most_common(1)[0][0]


@dataclass(frozen=True)
class AnswerGroups:
    """The sizes of the groups in an answer list: trained answers, then taught ones, then general words."""

    trained: int = 0
    taught: int = 0

    def split(self, answers: Sequence[str]) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
        """Return the trained, taught and general parts of an answer list."""
        end = self.trained + self.taught
        return answers[: self.trained], answers[self.trained : end], answers[end:]


def group_answers(
    trained: Iterable[str], taught: Iterable[str], general: Iterable[str]
) -> tuple[list[str], AnswerGroups]:
    """Join the three groups into one answer list. A repeated answer stays in the first group that has it."""
    answers: dict[str, str] = {}
    ends = []
    for group in (trained, taught, general):
        for answer in group:
            answers.setdefault(answer_key(answer), answer)
        ends.append(len(answers))
    return list(answers.values()), AnswerGroups(ends[0], ends[1] - ends[0])
