"""Deciding whether columns such as `options`, or `A` and `B`, hold choices or are about something else."""

import re
from collections.abc import Sequence
from pathlib import Path

from vqa_tf.core.errors import UserError
from vqa_tf.data.choices import ChoiceIndex, gives_a_letter, names_a_choice, points_at_a_choice
from vqa_tf.data.example import Example

_MEASUREMENT = re.compile(r"[+-]?[\d.,]*")


def are_choices(path: Path, columns: Sequence[str], rows: Sequence[Example], is_declared: bool) -> bool:
    """Return True if `columns` hold choices. Raise `UserError` if the file does not show whether they do.

    `rows` are those with something in the columns, and have no choices if that could not be parsed. `is_declared`
    says that the cells are real lists, or that the answers are known to be indices.
    """
    if any(type(answer) is ChoiceIndex for row in rows for answer in row.answers):
        return True
    answered = [row for row in rows if row.answers]
    judged = answered or rows
    fitting = [row for row in judged if len(set(row.choices) - {""}) > 1]
    by_text = 0
    if answered:
        fitting = [row for row in fitting if names_a_choice(row) or points_at_a_choice(row)]
        by_text = sum(names_a_choice(row) or gives_a_letter(row) for row in fitting)
    if not fitting or 2 * len(fitting) < len(judged):
        return False
    if is_declared or "choice" in columns[0] or 2 * by_text > len(fitting):
        return True
    if not answered and len(columns) > 1:
        are_numbers = all(_MEASUREMENT.fullmatch(choice) for row in rows for choice in row.choices)
        if are_numbers and list(columns) == ["a", "b"]:  # as in Lab colours
            return False
        if not are_numbers and len(columns) > 2 and columns[0].endswith("a"):  # as in MMBench's test files
            return True
    names = ",".join(columns)
    raise UserError(
        f"{path} does not show whether it has the questions' choices in {names!r}; "
        f"give --column choices={names} if it does, or --column choices=none."
    )
