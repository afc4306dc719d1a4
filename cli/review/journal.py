"""The decisions that the table does not have yet, kept in a small file beside it."""

import dataclasses
import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from vqa_tf.cli.review.rows import Identity, State
from vqa_tf.cli.review.table_file import sync_folder, write_durably
from vqa_tf.core.outputs import atomic


@dataclass(frozen=True)
class Edit:
    """The state that a row should come to be in."""

    identity: Identity
    state: State
    earlier: tuple[State, ...]
    """The states that the file may have it in. Any other is the work of another program."""

    @property
    def known_states(self) -> tuple[State, ...]:
        return (*self.earlier, self.state)


class Journal:
    """A file with one edit on each line. It exists only while it has some."""

    def __init__(self, table: Path) -> None:
        self.path = table.with_name(f"{table.name}.review-journal")

    def read(self) -> list[Edit]:
        """Return the last edit of each row, the newest first."""
        edits: dict[Identity, Edit] = {}
        for line in reversed(self.path.read_bytes().splitlines()) if self.path.exists() else ():
            try:
                identity, state, earlier = json.loads(line)
                edit = Edit(Identity(*identity), State(*state), tuple(State(*each) for each in earlier))
            except ValueError, TypeError:  # cut off by a crash, and so never acknowledged
                continue
            edits.setdefault(edit.identity, edit)
        return list(edits.values())

    def append(self, edit: Edit) -> None:
        """Add an edit, and wait until the disk has it. If that fails, the journal is as it was."""
        with self.path.open("ab", buffering=0) as file:
            size, rest = file.tell(), _line(edit)
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        if not size:
            sync_folder(self.path.parent)

    def rewrite(self, edits: Collection[Edit]) -> None:
        """Keep only these edits."""
        if edits:
            with atomic(self.path) as draft:
                write_durably(draft, b"".join(map(_line, edits)))
        else:
            self.path.unlink(missing_ok=True)
        sync_folder(self.path.parent)


def _line(edit: Edit) -> bytes:
    # The break comes first, so that a line that a crash cut off cannot spoil the next.
    return b"\n" + json.dumps(dataclasses.astuple(edit)).encode()
