"""Folders for unfinished work. What a killed run leaves, the next one that works in the same place removes."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PREFIX = ".vqa-tf-partial-"
_LOCK, _WORK = "lock", "work"


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder below `parent`, or below the system's temporary folder, that lasts as long as the block."""
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with faults_named(folder), _lock(folder):
            (folder / _WORK).mkdir()  # only under the lock, or it would look abandoned
            yield folder / _WORK
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def faults_named(path: Path) -> Iterator[None]:
    """A full disk's error names no file, and a scratch file's name means nothing to the user."""
    try:
        yield
    except shutil.Error as error:  # copying a folder lists every file that failed
        cause = re.search(r"\[Errno (\d+)\] ([^:']+)", str(error))
        raise (OSError(int(cause[1]), cause[2], str(path)) if cause else error) from None
    except OSError as error:
        if error.errno and (error.filename is None or _PREFIX in f"{error.filename} {error.filename2}"):
            error.filename, error.filename2 = str(path), None
        raise


def remove_abandoned(parent: Path) -> None:
    """The system frees a dead process's locks, so a free lock marks a folder that nobody will finish."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # it is in use, or someone else's
            if not folder.is_symlink() and (folder / _WORK).exists():
                with _lock(folder).acquire(blocking=False):
                    shutil.rmtree(folder)


def _lock(folder: Path) -> Any:
    from filelock import FileLock  # slow to import, and `--help` comes this way

    return FileLock(folder / _LOCK)
