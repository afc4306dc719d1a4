"""The file that says what a stored folder is. It is written last, so a folder that has one is whole."""

import contextlib
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vqa_tf.errors import UserError
from vqa_tf.files import exists, is_file, read_json, write_json

MANIFEST, HISTORY = "manifest.json", "history.csv"
FORMAT_VERSION = 1
MAX_JSON_BYTES = 50 * 10**6  # a list of three million words
_READ_WHOLE = (MANIFEST, "vocabulary.json", "answers.json")
_FOLDERS_READ = re.compile(r"member_\d+|attributes-.*|\d+|variables|test_cases", re.IGNORECASE)
_SIGNS_OF_DAMAGE = (
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
    *(EOFError, FileNotFoundError, MemoryError, zipfile.BadZipFile, zlib.error),
)


def write_manifest(folder: Path, kind: str, content: dict[str, Any]) -> None:
    write_json(folder / MANIFEST, {"kind": kind, "format_version": FORMAT_VERSION, **content})


def read_manifest(folder: Path, *kinds: str) -> dict[str, Any]:
    """The manifest of a folder, which must be of one of `kinds`, if any are given."""
    wanted = " or ".join(kinds) or "vqa-tf"
    if not exists(folder):
        raise UserError(f"{folder} does not exist; give a {wanted} folder.")
    if not is_file(folder / MANIFEST):
        raise UserError(f"{folder} is not a finished {wanted} folder; if a run was stopped, run it again.")
    if not folder.is_relative_to(Path(__file__).parent):  # installers may link the package's own files
        _require_plain_files(folder)
    manifest = read_json(folder / MANIFEST)
    with damage_named(folder):
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{folder} has format version {manifest['format_version']}, and this vqa-tf reads up to "
                f"{FORMAT_VERSION}; upgrade vqa-tf."
            )
        if manifest["kind"] not in (kinds or [manifest["kind"]]):
            raise UserError(f"{folder} is a folder of kind {manifest['kind']!r}; give a {wanted} folder.")
    return manifest


def _require_plain_files(folder: Path) -> None:
    """A link or a device in a stranger's folder would have us read what lies outside it."""
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            if _FOLDERS_READ.fullmatch(entry.name):
                _require_plain_files(Path(entry))
        elif not entry.is_file(follow_symlinks=False):
            raise UserError(f"{entry.path} is a link or a device, which a model may not hold; put a real file there.")
        elif entry.name in _READ_WHOLE and entry.stat().st_size > MAX_JSON_BYTES:
            raise UserError(f"{entry.path} has over {MAX_JSON_BYTES:,} bytes; restore it from a sound copy.")


def is_made(folder: Path, content: dict[str, Any]) -> bool:
    """Whether `folder` is finished and its manifest says the same as `content`."""
    return (folder / MANIFEST).is_file() and content.items() <= read_manifest(folder).items()


@contextlib.contextmanager
def damage_named(folder: Path) -> Iterator[None]:
    """Turns the errors that a stored folder's wrong contents cause into one sentence."""
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise UserError(f"{folder} is damaged ({cause}); restore it from a copy, or make it again.") from error
