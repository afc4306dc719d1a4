"""Keeping a review in step with the readers: which answer a row gives, and which tables a decision would harm."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

from vqa_tf.cli.review.rows import Cells, State
from vqa_tf.core.errors import UserError
from vqa_tf.data import tables
from vqa_tf.data.answer_table import is_answer_table, parse_score
from vqa_tf.data.choices import names_a_choice, points_at_a_choice
from vqa_tf.data.columns import QuestionColumns
from vqa_tf.data.rows import is_confirmed, parse_example, row_answers
from vqa_tf.data.sources import standardized
from vqa_tf.text.answers import commonest_answer

ANSWER_LIST = re.compile(r"answers|answer_?\d+")  # the columns that hold several people's answers
_MISSING = frozenset(("", "-", "na", "n/a", "nan", "none", "null"))
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")


def answers_read(lists: Cells, answer: str, checked: bool) -> tuple[str, ...]:
    """Return the answers that `train` reads from a row with these cells in its `ANSWER_LIST` columns."""
    try:
        return row_answers(lists | {"answer": answer}, checked)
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


def stand_ins(path: Path, rows: Mapping[int, Cells], columns: QuestionColumns) -> dict[str, str]:
    """Return the columns that the readers take for a missing `image` or `question`.

    Raise `UserError` if they do not take each row for one question whose answer is the text in `answer`, since a
    decision would then be lost, or would hide the other rows' answers.
    """
    records = [tables.Record(f"row {number}", cells) for number, cells in rows.items()]
    source = standardized(path, records, columns, None)
    read = list(source.records)
    convert = "review the table that `vqa-tf split` or `vqa-tf predict --out answers.csv` makes of it"
    ids = [text for record in read if (text := tables.cell_text(record.values.get("id")))]
    has_repeats = source.layout.has_row_per_annotator and len(set(ids)) < len(ids)
    is_same = len(read) == len(records) and all(
        new.location == old.location and old.values.items() <= new.values.items()
        for old, new in zip(records, read, strict=True)
    )
    has_own_questions = "question" in source.stand_ins or any("question" in record.values for record in records)
    if has_repeats or not is_same or (source.layout.convert and not has_own_questions):
        raise UserError(f"{path} cannot be edited, since its rows are not one question and answer each; {convert}.")
    if source.doubt:
        raise UserError(source.doubt)
    if "answer" in source.stand_ins:
        heading = source.stand_ins["answer"][0]
        raise UserError(
            f"{path} has no 'answer' column; give --column answer={heading} to correct that one, or add an empty one."
        )
    for record in read:
        if _has_pointer(record.values):
            raise UserError(f"{path} {record.location} gives its answer as a choice's letter or index; {convert}.")
    return {name: source.stand_ins[name][0] for name in ("image", "question") if name in source.stand_ins}


def _has_pointer(cells: Cells) -> bool:
    """Return True if a row's answer is a letter or an index, which would be read as plain text once it is checked."""
    if not any(name.startswith("choice") for name in cells):
        return False
    with contextlib.suppress(ValueError):
        row = parse_example(cells | {"image": "photo"}, 0, "", Path, None)
        is_bound = row.choices and not (row.model or is_confirmed(cells))
        return bool(is_bound) and not names_a_choice(row) and points_at_a_choice(row)
    return False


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
