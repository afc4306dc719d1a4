"""Finding a photo's file from a name that may lack its ending, or a path from another machine."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.photo_search import PHOTO_SUFFIXES

_NUMBER = re.compile(r"(?:coco_[a-z]+[0-9]*_)?([0-9]{1,18})")
_WRITTEN_NUMBER = re.compile(r"([0-9]{1,18})(?:[.,]0)?|coco_[a-z]+[0-9]*_([0-9]{12})\.jpg")
_URL = re.compile(r"[a-z][a-z0-9+]+://|/data/(local-files|upload)/")  # the last two are Label Studio's
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-")  # Label Studio puts it before the name of an uploaded file


class AmbiguousPhotoError(UserError):
    """A name could mean either of two photos. The message is a clause, to follow the row's location."""


def fold_name(name: str) -> str:
    """Normalise a file name's letter case and accents, which Windows or macOS ignores when comparing names."""
    return unicodedata.normalize("NFC", name).casefold()


class _Folder:
    """A folder's listing, which is read once, so that no photo costs a system call."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._children: dict[str, _Folder] = {}

    @functools.cached_property
    def names(self) -> frozenset[str]:
        try:
            return frozenset(os.listdir(self.path))  # noqa: PTH208  (names alone are five times as quick)
        except OSError, ValueError:
            return frozenset()

    @functools.cached_property
    def _by_folded_name(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in self.names:
            names[fold_name(name)] = None if fold_name(name) in names else name  # None if it could be either
        return names

    @functools.cached_property
    def _by_stem(self) -> dict[str | int, list[str]]:
        """The photos' names, by their stems and by the numbers that those stand for."""
        photos: dict[str | int, list[str]] = defaultdict(list)
        for name in sorted(self.names):
            stem, dot, ending = fold_name(name).rpartition(".")
            if dot + ending in PHOTO_SUFFIXES:
                photos[stem].append(name)
                if number := _NUMBER.fullmatch(stem):
                    photos[int(number[1])].append(name)
        return photos

    def spelling(self, name: str) -> str | None:
        """Return the entry that differs from `name` at most in letter case and in how accents are encoded."""
        return name if name in self.names else self._by_folded_name.get(fold_name(name)) if self.names else None

    def at(self, written: str) -> _Folder:
        """Return the folder at a path from this one. It need not exist."""
        if written not in self._children:
            parts = Path(written).parts
            if len(parts) == 1:
                self._children[written] = _Folder(self.path / (self.spelling(parts[0]) or parts[0]))
            else:
                self._children[written] = functools.reduce(_Folder.at, parts, self)
        return self._children[written]

    def photo(self, name: str) -> Path | None:
        """Return the photo that has this name, this name and an ending, or this COCO id."""
        if not self.names:
            return None
        entry = self.spelling(name)
        if entry and ("." in name or not (self.path / entry).is_dir()):
            return self.path / entry
        fitting = self._by_stem.get(folded := fold_name(name), [])
        if not fitting and (number := _WRITTEN_NUMBER.fullmatch(folded)):
            # A COCO photo keeps its twelve digits in every release, but 9.jpg is another photo.
            fitting = [other for other in self._by_stem.get(int(number[1] or number[2]), []) if number[1] or other[15:]]
        if len(fitting) > 1:
            raise AmbiguousPhotoError(
                f"its photo {name!r} may be {fitting[0]!r} or {fitting[1]!r}; write its whole name"
            )
        return self.path / fitting[0] if fitting else None


def photo_locator(path: Path, images: Path | None, folders: Sequence[str] = ()) -> Callable[[str], Path]:
    """Return a function that finds the photos that the file at `path` names, under `images` or else beside the file.

    It tolerates backslashes, differences in letter case or in how accents are encoded, and a missing ending. If a
    photo's folder is not on this machine, it takes the longest end of the path that is. `folders` are a data set's own
    folders of photos, which may also lie beside the file's folder. A photo that is not found keeps its path.
    """
    beside = _Folder(path.parent)
    root = _Folder(images) if images else beside
    bases = [root] if images else [root, root.at("..")]
    official = [folder for base in bases for name in folders if (folder := base.at(name)).names]
    source_of: dict[Path, tuple[str, str]] = {}

    @functools.cache
    def other_places(written: str) -> list[tuple[_Folder, str]]:
        """Return the folders that a written folder may stand for, each with the last name that it drops."""
        parts = [part for part in written.split("/") if part]
        ends = [(root.at("/".join(parts[start:])), parts[start - 1]) for start in range(1, len(parts) + 1)]
        # A folder that is here and lacks the photo is no other machine's, and a namesake elsewhere is another photo.
        is_here = root.at(written).names or beside.at(written).names
        return [(folder, "") for folder in official] + [end for end in ends if end[0].names and not is_here]

    def moved(written: str, folder: str, name: str) -> Iterator[Path]:
        """Yield the photos that a path from elsewhere may mean, best first."""
        prefix = _UPLOAD_PREFIX.match(name) if "/upload/" in folder else None
        for spelling, dropped_prefix in [(name, ""), *([(name[prefix.end() :], prefix[0])] if prefix else [])]:
            for place, dropped in other_places(folder):
                if not (photo := place.photo(spelling)):
                    continue
                if dropped:
                    if not source_of:
                        log(f"{written} is not on this machine, so reading {photo}, and likewise for other photos")
                    source = fold_name(dropped) + dropped_prefix
                    first_source, first = source_of.setdefault(photo, (source, written))
                    if first_source != source:  # train/1.jpg and test/1.jpg are different photos
                        raise AmbiguousPhotoError(
                            f"both {first!r} and {written!r} would be {str(photo)!r}; "
                            "give --images a folder in which their folders tell them apart"
                        )
                yield photo

    @functools.cache
    def locate(written: str) -> Path:
        written = written.strip('"').replace("\\", "/")  # Explorer's "Copy as path" adds quotes
        head, slash, name = written.rpartition("/")
        folder = root.at(head + slash)
        if photo := folder.photo(name):
            return photo
        # vqa-tf writes paths relative to the file, and --images may still be set when they are read.
        other = images and beside.at(head + slash).photo(name)
        if other and (written.startswith("../") or other.absolute().is_relative_to(root.path.absolute())):
            return other
        if _URL.match(written):
            head, slash, name = unquote(written.replace("?d=", "", 1).partition("?")[0]).rpartition("/")
        if other_places(head + slash) and (photo := next(moved(written, head + slash, name), None)):
            return photo
        return Path(written) if written[1:3] == ":/" else folder.path / written.rpartition("/")[2]

    return locate
