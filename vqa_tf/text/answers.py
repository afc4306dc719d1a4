"""Which spellings are one answer."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable


def answer_key(answer: str) -> str:
    """Equal for answers that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", answer).casefold().split())


def count_answers(answers: Iterable[str]) -> Counter[str]:
    """How often each answer occurs, under its commonest spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for answer, count in Counter(answers).items():
        spellings[answer_key(answer)][unicodedata.normalize("NFC", answer.strip())] += count
    return Counter({forms.most_common(1)[0][0]: forms.total() for forms in spellings.values()})
