"""Keeping a review in step with the readers: which answer a row gives, and which tables a decision would harm."""

import re
from collections.abc import Mapping

from vqa_tf.cli.review.rows import Cells, State
from vqa_tf.core.errors import UserError
from vqa_tf.data import reading, tables
from vqa_tf.data.answer_table import is_answer_table, parse_score
from vqa_tf.text.answers import commonest_answer

ANSWER_LIST = re.compile(r"answers|answer_?\d+")  # the columns that hold several people's answers
_MISSING = frozenset(("", "-", "na", "n/a", "nan", "none", "null"))
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")


def answers_read(lists: Cells, answer: str, checked: bool) -> tuple[str, ...]:
    """Return the answers that `train` reads from a row with these cells in its `ANSWER_LIST` columns."""
    try:
        return reading.row_answers(lists | {"answer": answer}, checked)
    except ValueError:  # a list that cannot be read
        return ()


def shown_answer(lists: Cells, state: State) -> str:
    """Return the answer to show for a row: the commonest of those that `train` reads."""
    answers = answers_read(lists, state.answer, state.checked) if lists else ()
    return commonest_answer(answers) if answers else state.answer


def accepted_answer(lists: Cells, state: State) -> str:
    """Return what `answer` must say once the row is checked, so that `train` reads the same answers as before."""
    before = answers_read(lists, state.answer, state.checked) if lists else ()
    # In a checked row, an `answer` that differs from the commonest listed one replaces the list.
    for answer in (state.answer, shown_answer(lists, state)):
        if not before or answers_read(lists, answer, True) == before:
            return answer
    raise UserError("Accepting would drop one of this row's answers; number the 'answer' column like the others.")


def column_conflict(rows: Mapping[int, Cells]) -> str | None:
    """Return what is wrong if a `model` or `score` column is the user's own, given the rows by number."""
    for cells in rows.values():
        is_picked = cells.get("checked") is True and "alternatives" in cells  # a pick adds a score to a JSON line
        if "model" in cells and not is_answer_table(cells):
            return "its 'model' column would be read as the name of the model that answered"
        if "score" in cells and not is_answer_table(cells) and not is_picked:
            return "its 'score' column would be overwritten by corrections"
    texts = {number: tables.cell_text(cells.get("score")) for number, cells in rows.items()}
    texts = {number: text for number, text in texts.items() if text.casefold() not in _MISSING}
    others = {number: text for number, text in texts.items() if parse_score(text) is None}
    for number, text in others.items():
        if len(others) == len(texts) or _NUMBER.fullmatch(text):  # a stray note among scores is harmless
            return f"its 'score' column holds {text[:40]!r} in row {number}, which is not a score from 0 to 1"
    return None
