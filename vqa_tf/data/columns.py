"""Finding the photo, the question, the answer and the id among a file's columns."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data import tables
from vqa_tf.data.layouts import LAYOUTS
from vqa_tf.settings.data import DataSettings

COLUMNS = ("id", "image", "question", "answer", "answers", "choices", "question_type", "answer_type")
# The keys that `split` writes.
STANDARD_KEYS = frozenset((*COLUMNS, "group", "model", "checked", "score", "alternatives")) - {"answer"}
NUMBERED = re.compile(r"(answer|choice)_?\d+")
LETTERED = re.compile(r"(?:(?:option|choice)_?)?[a-j]|option_?\d+")  # a column for each choice

_SYNONYMS = {"question_id": "id", "multiple_choices": "choices"}

# What stands in for a column that a file lacks. An earlier pattern wins, and two matches of one are ambiguous.
_USUAL_NAMES = {
    "image": (
        "((image|img|photo|picture)_?)?(file_?name|file_?path|file|path)|(image|img|photo|picture)_?(name)?|images",
        "(image|img|photo|picture)_?(id|url)",
    ),
    "question": ("question_?text|questions|ques", "query|prompt"),
    "answer": ("(correct|gt|gold|true|multiple_choice)_?answer|answer_?text|ground_?truth|ans", "label|gt"),
    "answer_index": ("(answer|correct|correct_answer|correct_choice|correct_option)_?(index|idx)",),
    "id": ("qid|q_id|questionid|ques_id",),
    "choices": ("options|answer_choices|candidates",),
}
_ANSWER_COLUMNS = re.compile(r"answers?|answer_?\d+|answer_index")


def heading_renamer(renamings: tuple[str, ...], columns: tuple[str, ...]) -> Callable[[str], str]:
    """Return a function that maps a heading to its column name, given the NAME=HEADING values of --column."""
    name_of_heading = {}
    for renaming in renamings:
        name, _, heading = renaming.partition("=")
        if _normalize(name) not in columns or not heading:
            raise UserError(f"--column {renaming} must read NAME=HEADING, NAME being {', '.join(columns)}.")
        name_of_heading[_normalize(heading)] = _normalize(name)
    # If --column gives a name to another heading, the column that already has that name becomes other_NAME.
    displaced = {name: f"other_{name}" for name in name_of_heading.values()}
    synonyms = {heading: displaced.get(name, name) for heading, name in _SYNONYMS.items()}
    names = synonyms | displaced | name_of_heading
    return functools.cache(lambda heading: names.get(_normalize(heading), _normalize(heading)))


def _normalize(heading: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", heading.casefold()))


def usual_columns(name: str, names: Collection[str]) -> list[str]:
    """Return the columns that could stand in for the column `name`. More than one means that the file is ambiguous."""
    matches = ([other for other in names if re.fullmatch(pattern, other)] for pattern in _USUAL_NAMES.get(name, ()))
    return next(filter(None, matches), [])


def ambiguity(path: Path, name: str, candidates: Sequence[str]) -> str:
    """Return the sentence that asks which of several columns to read."""
    options = " or ".join(map(repr, candidates))
    return f"The {name} in {path} may be {options}; choose with --column {name}={candidates[0]}, for example."


@dataclass(frozen=True)
class QuestionColumns(tables.Columns):
    """The columns of a file of questions, which may go by their usual names or by those of a layout."""

    given: frozenset[str] = frozenset()
    """The names that --column assigns, for which nothing else stands in."""

    @classmethod
    def of(cls, settings: DataSettings, group: str | None = None) -> Self:
        """Return the columns that these settings ask for. `group` is the heading of a further column to read."""
        rename = heading_renamer(settings.column, (*COLUMNS, "answer_index"))
        read = {*COLUMNS, group and rename(group)}
        return cls(
            ("image",) if settings.question else ("image", "question"),
            rename,
            lambda name: name in read or bool(NUMBERED.fullmatch(name)),
            STANDARD_KEYS if all(rename(name) in (name, f"other_{name}") for name in STANDARD_KEYS) else frozenset(),
            frozenset(_normalize(renaming.partition("=")[0]) for renaming in settings.column),
        )

    def missing(self, names: Collection[str]) -> list[str]:
        supplied = {
            name
            for layout in LAYOUTS
            if layout.has_keys(names)
            for name in (*layout.columns, *["question"] * bool(layout.convert))
        }
        return [name for name in self.lacking(names) if name not in supplied]

    def lacking(self, names: Collection[str]) -> list[str]:
        """Return the required columns that are not among `names`, and for which nothing stands in."""
        return [name for name in self.required if name not in names and not self._candidates(name, names)]

    def check_header(self, path: Path, headings: Sequence[str], *, is_json: bool = False) -> None:
        names = self.names(headings)
        stand_ins = {other for name in ("image", "question", "answer") for other in self._candidates(name, names)}
        same: dict[str, list[str]] = defaultdict(list)
        for heading, name in zip(headings, names, strict=True):
            if self.is_read(name) or name in stand_ins:
                same[name].append(heading)
        for name, rivals in same.items():
            if len(rivals) == 1:
                continue
            if len(set(map(_normalize, rivals))) == 1:
                raise UserError(f"{path} has more than one {name!r} column; rename or remove one.")
            if not (is_json and name == "id"):  # many data sets have both, and a wrong id changes no answer
                raise UserError(ambiguity(path, name, rivals))
            log(f"reading {rivals[-1]!r} as the id in {path}; for {rivals[0]!r}, give --column id={rivals[0]}")

    def stand_ins(self, names: Collection[str], preset: Mapping[str, str]) -> dict[str, list[str]]:
        """Return the columns that could stand in for each standard one that a file lacks. `preset` is its layout's."""
        found: dict[str, list[str]] = {}
        for name in _USUAL_NAMES:
            present = [*names, *found]
            if preset.get(name) in names and self._is_absent(name, present):
                found[name] = [preset[name]]
            elif candidates := self._candidates(name, present):
                found[name] = candidates
        has_choices = "choices" in found or choice_columns(names) or any(name.startswith("choice") for name in names)
        is_vague = "answer" in found and {"label", "gt"}.issuperset(found["answer"])
        if has_choices and is_vague and (indices := usual_columns("answer_index", names)):
            del found["answer"]  # beside a column of indices, `label` may be about anything
            found["answer_index"] = indices
        return found

    def roles(self, names: Sequence[str]) -> list[str]:
        role_of = {other: name for name in ("id", "image") for other in self._candidates(name, names)}
        return [role_of.get(name, name) for name in names]

    def _candidates(self, name: str, names: Collection[str]) -> list[str]:
        return usual_columns(name, names) if self._is_absent(name, names) else []

    def _is_absent(self, name: str, names: Collection[str]) -> bool:
        present = {*names, *self.given}
        if name in ("answer", "answer_index"):
            return not any(map(_ANSWER_COLUMNS.fullmatch, present))
        return name not in present and not (name == "choices" and any(re.match(r"choice_?\d", key) for key in present))


def choice_columns(names: Collection[str]) -> list[str]:
    """Return the columns that each hold a choice, such as A, B and C, or option1 and option2."""
    found = sorted((name for name in names if LETTERED.fullmatch(name)), key=lambda name: (len(name), name))
    stems = {re.sub(r"\d+$|[a-j]$", "", name) for name in found}
    ends = "".join(name[-1] for name in found)
    is_series = any(series.startswith(ends) for series in ("abcdefghij", "0123456789", "1234567890"))
    return found if len(found) > 1 and len(stems) == 1 and is_series else []
