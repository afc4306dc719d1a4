"""The file that says what a stored folder is. It is written last, so a folder that has one is whole."""

import contextlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vqa_tf.errors import UserError
from vqa_tf.files import read_json, write_json

MANIFEST = "manifest.json"
FORMAT_VERSION = 1


def write_manifest(folder: Path, kind: str, content: dict[str, Any]) -> None:
    write_json(folder / MANIFEST, {"kind": kind, "format_version": FORMAT_VERSION, **content})


def read_manifest(folder: Path, *kinds: str) -> dict[str, Any]:
    """The manifest of a folder, which must be of one of `kinds`, if any are given."""
    wanted = " or ".join(kinds) or "vqa-tf"
    if not folder.exists():
        raise UserError(f"{folder} does not exist; give a {wanted} folder.")
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} is not a finished {wanted} folder; if a run was stopped, run it again.")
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


def is_made(folder: Path, content: dict[str, Any]) -> bool:
    """Whether `folder` is finished and its manifest says the same as `content`."""
    return (folder / MANIFEST).is_file() and content.items() <= read_manifest(folder).items()


@contextlib.contextmanager
def damage_named(folder: Path) -> Iterator[None]:
    """Turns the errors that a stored folder's wrong contents cause into one sentence."""
    try:
        yield
    except (LookupError, TypeError, ValueError, EOFError, FileNotFoundError, zipfile.BadZipFile) as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise UserError(f"{folder} is damaged ({cause}); restore it from a copy, or make it again.") from error
