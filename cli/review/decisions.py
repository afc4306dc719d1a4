"""A review in progress: each row's state, the person's decisions, and bringing the file up to date with them."""

import itertools
import secrets
import threading
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from vqa_tf.cli.hosting import RequestError
from vqa_tf.cli.review.columns import accepted_answer, shown_answer
from vqa_tf.cli.review.journal import Edit, Journal
from vqa_tf.cli.review.rows import Row, State, matching_rows
from vqa_tf.cli.review.table import Table
from vqa_tf.cli.review.table_file import TableFile
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.answer_table import Alternative, parse_alternatives

MAX_ANSWER_CHARACTERS = 1000
_NAMED_IN_A_NOTICE = 3
_OVERRULED = "Another program changed a row that you had decided, and its change was kept"
_GONE = "Not applied, since the row is no longer in the file"


@dataclass(slots=True, eq=False)
class Item:
    """A row under review. Its id stays the same wherever another program moves the row."""

    id: int
    row: Row
    """As the file has it."""
    edit: Edit | None = None
    """A decision that so far is only in the journal."""
    revision: int = 0
    """Counts the changes, so that a page cannot decide on an answer that it has not shown."""
    history: list[State] = field(default_factory=list)
    overruled: State | None = None
    """A decision that another program took back, most likely by saving an older copy."""

    @property
    def state(self) -> State:
        return self.edit.state if self.edit else self.row.state

    @property
    def answer(self) -> str:
        return shown_answer(self.row.answer_lists, self.state)

    @property
    def alternatives(self) -> list[Alternative]:
        answer = self.answer
        return [each for each in parse_alternatives(self.row.alternatives) if each[0] != answer]

    def for_page(self) -> dict[str, Any]:
        """Return what the page shows of the row."""
        state, identity = self.state, self.row.identity
        return {
            "id": self.id,
            "revision": self.revision,
            "number": self.row.number,
            "image": identity.image,
            "question": identity.question,
            "answer": self.answer,
            "score": None if isinstance(state.score, str) else state.score,
            "model": self.row.model,
            "checked": state.checked,
            "alternatives": self.alternatives,
        }


class Review:
    """Takes decisions from any thread. `reload` and `save` are slow, and only one thread at a time may call them."""

    def __init__(self, file: TableFile) -> None:
        self.file, self.journal = file, Journal(file.real_path)
        self.token = secrets.token_urlsafe(16)
        """Tells this run from an earlier one, whose ids meant other rows."""
        self.problem = ""
        """Why the file cannot be brought up to date just now."""
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._version = 0  # rises whenever the page must fetch the rows again
        self._notices: list[str] = []
        self.table = file.read()
        self._items = {item.id: item for item in (Item(next(self._ids), row) for row in self.table.rows)}
        self._unsaved: set[Item] = set()
        self._homeless = self.journal.read()  # edits whose rows are not in the file, but may come back
        self._is_journal_stale = self.journal.path.exists()
        self._place_homeless()
        self._tell(_GONE, self._homeless)

    @property
    def needs_saving(self) -> bool:
        return bool(self._unsaved) or self._is_journal_stale

    def status(self) -> dict[str, Any]:
        """Return what the page asks for every second."""
        return {"token": self.token, "version": self._version, "problem": self.problem, "notices": self._notices.copy()}

    def contents(self) -> dict[str, Any]:
        """Return the status and every row."""
        with self._lock:
            items = self._items.values()
            return self.status() | {
                "file": self.file.path.name,
                "restorable": sum(item.overruled is not None for item in items),
                "rows": [item.for_page() for item in items],
            }

    def progress(self) -> str:
        """Return how many rows are checked, as a phrase."""
        with self._lock:
            return f"{sum(item.state.checked for item in self._items.values()):,} of {len(self._items):,} rows checked"

    def image(self, id: int) -> str:
        """Return a row's photo path as the file spells it."""
        return self._item(id).row.identity.image

    def decide(self, id: int, revision: int, *, pick: int | None = None, typed: str | None = None) -> dict[str, Any]:
        """Accept a row's answer, or replace it with a runner-up or typed text. Returns once the disk has it."""
        with self._lock:
            item = self._item(id, revision)
            before = item.state
            score, cells = before.score, before.cells | {"checked": self.table.checked_cell}
            is_accepted = pick is None and typed is None
            if is_accepted:
                if (answer := accepted_answer(item.row.answer_lists, before)) != before.answer:
                    cells["answer"] = self.table.cell_for(answer)
            else:
                answer, number = _chosen(item, pick, typed)
                score = "" if number is None else round(number, 6)
                cells |= {"answer": self.table.cell_for(answer), "score": number}
            if not (item.answer if is_accepted else answer):
                raise UserError("There is no answer to accept; type one, or skip the row.")
            self._change(item, State(answer, score, True, cells))
            item.history.append(before)
            return item.for_page()

    def undo(self, id: int, revision: int) -> dict[str, Any]:
        """Give a row the cells that it had before its last decision."""
        with self._lock:
            item = self._item(id, revision)
            if not item.history:
                raise RequestError(409, "That row was changed elsewhere since, so there is nothing to undo.")
            self._change(item, item.history[-1])
            item.history.pop()
            return item.for_page()

    def restore(self) -> None:
        """Make again the decisions that another program took back."""
        with self._lock:
            self._version += 1
            for item in self._items.values():
                if item.overruled:
                    before = item.state
                    self._change(item, item.overruled)
                    item.history.append(before)

    def reload(self) -> None:
        """Take in another program's changes. Where it changed a row that was decided here, its change stays."""
        table = self.file.read()
        with self._lock:
            old = list(self._items.values())
            wanted = [(item.row.identity, (item.row.state, item.state)) for item in old]
            kept, overruled, gone = {}, [], []
            for item, (_, known), row in zip(old, wanted, matching_rows(wanted, table.rows), strict=True):
                if row is None:
                    gone += [item.edit] if item.edit else []
                    continue
                if row.state not in known:
                    overruled += [item.row] if item.history or item.edit else []
                    item.overruled = item.state if row.state in item.history and item.state.checked else None
                    item.edit, item.history, item.revision = None, [], item.revision + 1
                elif (row.alternatives, row.answer_lists) != (item.row.alternatives, item.row.answer_lists):
                    item.revision += 1
                item.row, kept[row.number] = row, item
                item.edit = item.edit and Edit(row.identity, item.state, (row.state,))
            items = (kept.get(row.number) or Item(next(self._ids), row) for row in table.rows)
            self.table, self._items = table, {item.id: item for item in items}
            self._unsaved = {item for item in kept.values() if item.edit}
            self._tell(_OVERRULED, overruled)
            self._tell(_GONE, gone)
            self._place_homeless()
            self._homeless += gone
            self._version += 1
            self._rewrite_journal()

    def save(self) -> None:
        """Write the journal's decisions into the file. More may arrive meanwhile."""
        with self._lock:
            written = {item: item.edit for item in self._unsaved if item.edit}
            changes, blocked = {}, []
            for item, edit in written.items():
                cells = edit.state.cells_unlike(item.row.state)
                if cells.keys() & self.table.formula_columns(item.row):
                    blocked.append(edit)
                elif cells:
                    changes[item.row.number] = cells
        table = self.file.replace(self.table, self.table.edited(changes)) if changes else self.table
        with self._lock:
            self._take_saved(table, written)
            if blocked:
                self._tell("Not applied, since the cell now holds a formula or is merged", blocked)
                self._version += 1
            self._rewrite_journal()

    def _rewrite_journal(self) -> None:
        self._is_journal_stale = True  # until it has worked
        self.journal.rewrite([*self._homeless, *(item.edit for item in self._unsaved if item.edit)])
        self._is_journal_stale = False

    def _take_saved(self, table: Table, written: dict[Item, Edit]) -> None:
        self.table = table
        for item, row in zip(self._items.values(), table.rows, strict=True):
            item.row = row
        for item in list(self._unsaved):
            if item.edit is written.get(item):
                item.edit = None
                self._unsaved.remove(item)
            else:
                item.edit = Edit(item.row.identity, item.state, (item.row.state,))

    def _item(self, id: int, revision: int | None = None) -> Item:
        if (item := self._items.get(id)) is None:
            raise RequestError(404, "That row is no longer in the file.")
        if revision not in (None, item.revision):
            raise RequestError(409, "That row was changed elsewhere, so nothing was saved; look at it again.")
        return item

    def _change(self, item: Item, state: State) -> None:
        for name in state.cells_unlike(item.row.state).keys() & self.table.formula_columns(item.row):
            raise UserError(
                f"The {name} in row {item.row.number} is a formula or a merged cell; change it in the workbook."
            )
        edit = Edit(item.row.identity, state, item.edit.known_states if item.edit else (item.state,))
        try:
            self.journal.append(edit)
        except OSError as error:
            raise RequestError(507, f"Not saved: {error.strerror or error}; put that right and try again.") from None
        item.edit, item.revision, item.overruled = edit, item.revision + 1, None
        self._unsaved.add(item)

    def _place_homeless(self) -> None:
        """Give each edit that has no row to the one that it was made for, if the file has that."""
        free = {item.row.number: item for item in self._items.values() if not item.edit and not item.history}
        wanted = [(edit.identity, edit.known_states) for edit in self._homeless]
        rows = matching_rows(wanted, [item.row for item in free.values()])
        edits, self._homeless, overruled = self._homeless, [], []
        for edit, row in zip(edits, rows, strict=True):
            if row is None:
                self._homeless.append(edit)
            elif row.state in edit.known_states:
                item = free[row.number]
                item.edit, item.revision = Edit(row.identity, edit.state, edit.earlier), item.revision + 1
                self._unsaved.add(item)
            else:
                overruled.append(edit)
        self._tell(_OVERRULED, overruled)

    def _tell(self, what: str, rows: Iterable[Row | Edit]) -> None:
        """Say in the page and in the terminal what happened to some rows, if there are any."""
        if names := [f"{row.identity.image}, “{row.identity.question}”" for row in rows]:
            more = f"; and {len(names) - _NAMED_IN_A_NOTICE:,} more" if len(names) > _NAMED_IN_A_NOTICE else ""
            self._notices.append(f"{what}: {'; '.join(names[:_NAMED_IN_A_NOTICE])}{more}.")
            log("".join(filter(str.isprintable, self._notices[-1])))


def _chosen(item: Item, pick: int | None, typed: str | None) -> Alternative:
    if typed is None:
        if pick not in range(len(item.alternatives)):
            raise UserError("That row has no such runner-up.")
        answer, score = item.alternatives[pick or 0]
        return answer.strip(), score
    answer = " ".join(typed.split())
    if len(answer) > MAX_ANSWER_CHARACTERS:
        raise UserError(f"An answer may have {MAX_ANSWER_CHARACTERS:,} characters; write a shorter one.")
    if any(unicodedata.category(letter) in ("Cc", "Cs") or letter in "\ufffe\uffff" for letter in answer):
        raise UserError("The answer has a character that a spreadsheet cannot hold; type it again.")
    return answer, None
