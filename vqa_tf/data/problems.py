"""Wording the problems of bad rows, so that one cause gets one message."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

# Scattered bad rows are corrected one by one, so each is named. The limit grows with the file, between these two.
_MIN_LISTED, _MAX_LISTED = 50, 1_000
_FEW = 3
_PARTICULARS = re.compile(r"""(?<=answer )'.*'|(?<=id )\S+|(?<=photo )'.*'|(?<=both )'.*'|(?<=that of )[^;]+|\d+""")


class Problem(NamedTuple):
    """What is wrong with one row."""

    origin: str
    sentence: str
    subject: str = ""
    """The part of the sentence that differs between rows with the same cause, such as a photo's path."""


def messages(problems: Sequence[Problem], rows: int) -> list[str]:
    """Return a message for each problem, but only one for a cause that affects very many of the `rows`, or all."""
    causes = [
        problem.sentence.replace(problem.subject, "") if problem.subject else _PARTICULARS.sub("", problem.sentence)
        for problem in problems
    ]
    limit = min(max(_MIN_LISTED, rows // 20), _MAX_LISTED)
    counts, shown, lines = Counter(causes), set(), []
    for problem, cause in zip(problems, causes, strict=True):
        count = counts[cause]
        if count <= limit and (count < rows or count <= _FEW):
            lines.append(f"{problem.origin}: {problem.sentence}")
        elif cause not in shown:
            shown.add(cause)
            others = f"{'all' if count == rows else 'another'} {count - 1:,} {'other ' * (count == rows)}rows"
            lines.append(f"{problem.origin}, and likewise {others}: {problem.sentence}")
    return lines
