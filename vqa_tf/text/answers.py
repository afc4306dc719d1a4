"""Which spellings are one answer."""

import functools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence


@functools.lru_cache(maxsize=1 << 17)
def answer_key(answer: str) -> str:
    """Equal for answers that differ only in case, spacing, Unicode form or a spreadsheet's ".0"."""
    key = " ".join(unicodedata.normalize("NFKC", answer).casefold().split())
    return key[:-2] if key.endswith(".0") and key[:-2].isdigit() else key


def count_answers(answers: Iterable[str]) -> Counter[str]:
    """How often each answer occurs, under its commonest spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for answer, count in Counter(answers).items():
        spellings[answer_key(answer)][unicodedata.normalize("NFC", answer.strip())] += count
    return Counter({forms.most_common(1)[0][0]: forms.total() for forms in spellings.values()})


def commonest_answer(answers: Sequence[str]) -> str:
    return answers[0] if len(answers) == 1 else count_answers(answers).most_common(1)[0][0]
