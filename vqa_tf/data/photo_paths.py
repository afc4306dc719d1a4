"""Finding a photo's file from a path that may have been written on another operating system."""

import functools
import os
import unicodedata
from collections.abc import Callable
from pathlib import Path, PureWindowsPath


def fold_name(name: str) -> str:
    """Normalise a file name's letter case and accents, which Windows or macOS ignores when comparing names."""
    return unicodedata.normalize("NFC", name).casefold()


def photo_locator(root: Path) -> Callable[[str], Path]:
    """Return a function that resolves a photo's written path against `root`.

    It tolerates backslashes, Windows drives, and differences in letter case or in how accents are encoded.
    """

    @functools.cache
    def names_in(folder: Path) -> frozenset[str]:
        try:
            return frozenset(os.listdir(folder))  # noqa: PTH208  (names alone are five times as quick)
        except OSError, ValueError:
            return frozenset()

    @functools.cache
    def by_folded_name(folder: Path) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in names_in(folder):
            names[fold_name(name)] = None if fold_name(name) in names else name  # None if it could be either
        return names

    def inside(folder: Path, name: str) -> Path:
        return folder / (name if name in names_in(folder) else by_folded_name(folder).get(fold_name(name)) or name)

    @functools.cache
    def folder_at(written: str) -> Path:
        return functools.reduce(inside, Path(written).parts, root)

    @functools.cache
    def locate(written: str) -> Path:
        written = written.strip('"').replace("\\", "/")  # Explorer's "Copy as path" adds quotes
        may_have_drive = written[1:2] == ":" or written.startswith("//")
        if os.name != "nt" and may_have_drive and (windows := PureWindowsPath(written)).drive:
            # Written on another machine: take the longest end of the path that exists here.
            ends = (functools.reduce(inside, windows.parts[start:], root) for start in range(1, len(windows.parts)))
            return next(filter(os.path.isfile, ends), Path(written))
        folder, slash, name = written.rpartition("/")
        return inside(folder_at(folder + slash), name)

    return locate
