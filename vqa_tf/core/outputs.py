"""Writing files and folders atomically, so that a crash never leaves a partial one."""

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import exists

_PREFIX = ".vqa-tf-partial-"
_LOCK, _WORK = "lock", "work"


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder under `parent` or the system's temporary folder, and delete it afterwards."""
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with wrap_disk_errors(folder), _lock(folder):
            (folder / _WORK).mkdir()  # only under the lock, or it would look abandoned
            yield folder / _WORK
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def wrap_disk_errors(path: Path) -> Iterator[None]:
    """Make an `OSError` name `path` if it names no file (as on a full disk) or only a scratch file."""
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
    """Delete the scratch folders of dead processes, which are recognised by their lock being free."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # it is in use, or someone else's
            if not folder.is_symlink() and (folder / _WORK).exists():
                with _lock(folder).acquire(blocking=False):
                    shutil.rmtree(folder / _WORK)
                shutil.rmtree(folder)  # only now, since Windows cannot remove the lock while it is open


def _lock(folder: Path) -> Any:
    from filelock import FileLock  # slow to import, and `--help` imports this module

    return FileLock(folder / _LOCK)


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wrap_disk_errors(path), scratch_folder(path.parent) as scratch:
        yield scratch / path.name


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, and rename it to `path` only if the block succeeds."""
    with _draft(path) as draft:
        yield draft
        if draft.is_dir():
            with contextlib.suppress(OSError):  # Windows cannot rename onto a folder, even an empty one
                path.rmdir()
        try:
            draft.replace(path)
        except OSError:
            if draft.is_dir():
                check_empty(path)  # another run may have finished first
            raise


def check_writable(path: Path) -> None:
    """Raise the error that writing `path` would raise, so that it comes before any slow work."""
    with wrap_disk_errors(path), scratch_folder(next(folder for folder in path.resolve().parents if exists(folder))):
        pass


def check_empty(path: Path, allowed: Collection[str] = ()) -> None:
    """Raise `UserError` unless `path` is absent or is a folder with only the files named in `allowed`."""
    remove_abandoned(path)
    if path.is_file() or (path.is_dir() and any(file.name not in allowed for file in path.iterdir())):
        raise UserError(f"{path} already holds other work; remove it or choose another --out.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` as in `atomic`. `path` must be absent or empty."""
    check_empty(path)
    if path.resolve() == Path.cwd():
        raise UserError("--out cannot be the current folder; name a new one.")
    with atomic(path) as scratch:
        scratch.mkdir()
        yield scratch


def write_files(texts: Mapping[Path, str | bytes], *, overwrite: bool | None = None) -> None:
    """Write several files, none of which appears until all have been written.

    If one exists with other contents and `overwrite` is not True, nothing is written and `UserError` is raised. Pass
    None for a command that has no --overwrite, so that the message does not suggest it.
    """
    contents = {path: text.encode(errors="replace") if isinstance(text, str) else text for path, text in texts.items()}
    changed = [path for path, data in contents.items() if _needs_writing(path, data, overwrite)]
    with ExitStack() as stack:
        drafts = {}
        for path in changed:
            drafts[path] = stack.enter_context(_draft(path))
            drafts[path].write_bytes(contents[path])
        for path, draft in drafts.items():
            try:
                os.link(draft, path)  # unlike a rename, it fails if another run got there first
            except OSError:  # or if the disk has no hard links
                if _needs_writing(path, contents[path], overwrite):
                    draft.replace(path)


def _needs_writing(path: Path, data: bytes, overwrite: bool | None) -> bool:
    if not path.exists():
        return True
    if not path.is_file():
        raise UserError(f"{path} is a folder or a device; name a file to write.")
    if path.stat().st_size == len(data) and path.read_bytes() == data:
        return False
    if not overwrite:
        remedy = "move it away" if overwrite is None else "give --overwrite"
        raise UserError(f"{path} already exists with other contents; {remedy}, or write elsewhere.")
    return True


def write_text(path: Path, text: str, *, overwrite: bool | None = None) -> None:
    write_files({path: text}, overwrite=overwrite)


def write_json(path: Path, value: Any, *, overwrite: bool | None = None) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n", overwrite=overwrite)
