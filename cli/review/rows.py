"""The rows of a table under review, and finding them again after another program has changed the file."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from vqa_tf.data.answer_table import is_checked, parse_score

EDITED = ("answer", "score", "checked")  # the only columns that a decision writes

Cells = dict[str, Any]  # by column name, as the file's format holds them


@dataclass(frozen=True, slots=True)
class State:
    """What a row's edited columns say. Two states are equal however the file spells them."""

    answer: str
    score: float | str
    """The cell's text if it holds no score."""
    checked: bool
    cells: Cells = field(compare=False)
    """The exact cells, which undoing writes back."""

    @classmethod
    def of(cls, texts: Mapping[str, str], cells: Cells) -> Self:
        """Return the state of a row, given the text of each of its columns."""
        answer, written, checked = (texts.get(name, "") for name in EDITED)
        score = parse_score(written)
        try:
            is_confirmed = is_checked(checked)
        except ValueError:  # a note such as "todo", which a decision replaces
            is_confirmed = False
        # A spreadsheet drops a score's last digits when it saves a CSV file.
        return cls(answer, written if score is None else round(score, 6), is_confirmed, cells)

    def cells_unlike(self, other: State) -> Cells:
        """Return the cells to write so that a row in the `other` state comes to be in this one."""
        return {name: self.cells[name] for name in EDITED if getattr(self, name) != getattr(other, name)}


class Identity(NamedTuple):
    """What tells a row from the others, wherever it stands in the file."""

    image: str
    question: str
    rest: str
    """The text of the columns that a decision does not write."""
    twin: int
    """How many earlier rows have the same image, question and rest."""
    siblings: int
    """How many rows of the file have this image and question."""


@dataclass(slots=True)
class Row:
    """One question about one photo, as the file has it."""

    number: int
    """The row or line, counted from 1 as a spreadsheet or an editor does."""
    identity: Identity
    state: State
    model: str
    alternatives: Any
    answer_lists: Cells
    """Its `answers`, or `answer1` and so on, which a decision never writes."""


def matching_rows(wanted: Sequence[tuple[Identity, Collection[State]]], rows: Sequence[Row]) -> list[Row | None]:
    """Find each wanted row among `rows`, given the states that it may be in. No row is found twice.

    Nearly always the photo and the question are enough. Where they repeat, the other columns decide, and then the
    state. A row that is gone, or cannot be told from another, gives None.
    """
    free: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        free[row.identity[:2]].append(row)
    tests: tuple[Callable[[Identity, Collection[State], Row], bool], ...] = (
        lambda identity, states, row: row.identity[:4] == identity[:4] and row.state in states,
        lambda identity, states, row: row.identity.rest == identity.rest and row.state in states,
        lambda identity, states, row: row.identity == identity,
        lambda identity, states, row: row.identity.siblings == identity.siblings and row.state in states,
        lambda identity, states, row: row.identity.siblings == identity.siblings == 1,
    )
    found: list[Row | None] = [None] * len(wanted)
    for level, fits in enumerate(tests):
        for index, (identity, states) in enumerate(wanted):
            if found[index] is None:
                candidates = free[identity[:2]]
                fitting = (place for place, row in enumerate(candidates) if fits(identity, states, row))
                place = next(fitting, None)
                # Rows with the same rest are interchangeable. Among others, there must be no doubt.
                if place is not None and (level < 3 or next(fitting, None) is None):
                    found[index] = candidates.pop(place)
    return found
