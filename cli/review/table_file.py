"""The table's file on disk: who may write it, noticing when another program has, and replacing it safely."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from vqa_tf.cli.review.table import Table
from vqa_tf.cli.review.text_tables import DelimitedTable, JsonLinesTable
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import MAX_TEXT_BYTES, check_size, is_file
from vqa_tf.core.outputs import atomic
from vqa_tf.settings.data import DataSettings

Stamp = tuple[int, ...]  # differs whenever the file may have been written


class ChangedMeanwhile(Exception):
    """Another program wrote the file while it was being read or replaced."""


class TableFile:
    """A table's file, which other programs may also write."""

    def __init__(self, path: Path, settings: DataSettings) -> None:
        if not is_file(path):
            raise UserError(f"{path} is not a file; name a table of answers, such as `ask --out` writes.")
        self.path, self._settings, self._format = path, settings, _format_of(path)
        self.real_path = path.resolve()  # a link must stay a link

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep any other review away from the file for the length of a `with` block."""
        self.check_editable()
        marker = self.real_path.with_name(f".{self.real_path.name}.review-lock")
        lock = FileLock(marker, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise UserError(f"{self.path} is already being reviewed; use that page, or stop its command.") from None
        except OSError as error:
            raise UserError(f"Cannot write beside {self.path} ({error.strerror}); move it to another folder.") from None
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows cannot remove an open file
                marker.unlink()
            lock.release()

    def check_editable(self) -> None:
        """Refuse a file that is read-only, or that a spreadsheet has open and would later save over."""
        name = self.real_path.name
        for owner in map(self.real_path.with_name, (f"~${name}", f".~lock.{name}#")):
            if owner.exists():
                raise UserError(
                    f"{self.path} is open in Excel or LibreOffice; close it there, or delete {owner.name} if it is not."
                )
        try:
            self.real_path.open("r+b").close()
            is_writable = bool(self.real_path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
        except PermissionError:
            is_writable = False
        if not is_writable:
            raise UserError(f"{self.path} is read-only or locked by another program; close it there or allow writing.")

    def stamp(self) -> Stamp:
        """Return a cheap sign of the file's version."""
        status = self.real_path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def read(self) -> Table:
        """Read the file as it is now."""
        check_size(self.path, self.real_path.stat().st_size, MAX_TEXT_BYTES)
        table = self._format(self.path, self.real_path.read_bytes(), self._settings)
        if not self.holds(table):
            raise ChangedMeanwhile
        if table.conflict:
            raise UserError(f"{self.path} cannot be reviewed, since {table.conflict}; rename that column.")
        return table

    def holds(self, table: Table) -> bool:
        """Return True if the file still has the very bytes that `table` was read from."""
        return self.real_path.read_bytes() == table.data

    def replace(self, old: Table, data: bytes) -> Table:
        """Put `data` in the file's place, durably and in one step, unless the file no longer holds `old`."""
        self.check_editable()
        with atomic(self.real_path) as draft:
            write_durably(draft, data)
            status = self.real_path.stat()
            with contextlib.suppress(OSError, AttributeError):  # not everyone may, and Windows has no such call
                os.chown(draft, status.st_uid, status.st_gid)
            with contextlib.suppress(OSError):  # a memory stick has no modes
                shutil.copymode(self.real_path, draft)
            new = self._format(draft, data, self._settings)  # a draft that cannot be read replaces nothing
            if [row.identity[:2] for row in new.rows] != [row.identity[:2] for row in old.rows]:
                raise UserError(f"{self.path} cannot be edited without harm; save it again from a spreadsheet.")
            if not self.holds(old):
                raise ChangedMeanwhile
        sync_folder(self.real_path.parent)
        return new


def _format_of(path: Path) -> type[Table]:
    match path.suffix.lower():
        case ".csv" | ".tsv":
            return DelimitedTable
        case ".jsonl" | ".ndjson":
            return JsonLinesTable
        case ".xlsx":
            from vqa_tf.cli.review.workbook import Workbook  # openpyxl is slow to import

            return Workbook
    cure = "unpack it" if path.suffix.lower() == ".gz" else "save it as one of those"
    raise UserError(f"{path} cannot be edited, since it is not a .csv, .xlsx or .jsonl file; {cure}.")


def write_durably(path: Path, data: bytes) -> None:
    """Write a file, and wait until the disk has it."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Wait until the disk has the folder's list of names, on systems that allow it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
