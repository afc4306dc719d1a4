"""Reading a file or folder of questions into examples, and listing its bad rows."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import WORKBOOKS, file_kind
from vqa_tf.data.answer_table import is_answer_table, unescape_formula
from vqa_tf.data.choices import resolve_choices
from vqa_tf.data.columns import STANDARD_KEYS, QuestionColumns
from vqa_tf.data.example import Example
from vqa_tf.data.guessed_choices import are_choices
from vqa_tf.data.parquet import extracted_photos_folder
from vqa_tf.data.photo_paths import AmbiguousPhotoError, photo_locator
from vqa_tf.data.problems import Problem, messages
from vqa_tf.data.rows import is_confirmed, parse_example, row_choices
from vqa_tf.data.sources import Source, open_source
from vqa_tf.data.tables import JSON_KINDS
from vqa_tf.settings.data import DataSettings

NO_ANSWER = "it has no answer; write one or remove the row"


@dataclass
class QuestionFile:
    """The examples read from one file, and the problems found in it."""

    path: Path
    examples: list[Example] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One sentence for each bad row, or for each cause of very many. Bad rows are not among the examples."""
    layout: str | None = None
    """The name of the data set or tool whose layout the file has, such as "vizwiz", or None for a plain table."""
    guessed_id: str | None = None
    """The column, such as `qid`, that was taken for the ids because the file has no standard one."""
    is_renumbered: bool = False
    """True if the file's ids repeat, so that its questions were numbered from 0 instead."""


def read_questions(
    path: Path,
    settings: DataSettings | None = None,
    *,
    need_answers: bool = False,
    ignore_answers: bool = False,
    group: str | None = None,
) -> QuestionFile:
    """Read a file or folder of questions. Bad rows are listed in the result, and an unusable file raises `UserError`.

    With `need_answers`, a row without an answer is a problem. With `ignore_answers`, the answers need not fit the
    choices. `group` names the column that fills `Example.group`.
    """
    settings = settings or DataSettings()
    columns = QuestionColumns.of(settings, group)
    with _gc_paused():
        source = open_source(path, settings, columns)
        if source.doubt and need_answers:
            raise UserError(source.doubt)
        if source.doubt and not ignore_answers:
            log(source.doubt)
        elif "answer" in source.stand_ins and not ignore_answers:
            log(f"reading the column {source.stand_ins['answer'][0]!r} of {source.path} as the answers")
        locate = photo_locator(source.path, settings.images, source.layout.photo_folders)
        rows = _Rows(source)
        rows.read(locate, group and columns.rename(group))
        first_index = settings.first_index if source.layout.first_index is None else source.layout.first_index
        examples = rows.with_choices_resolved(first_index, ignore_answers)
    count, problems = len(examples) + len(rows.problems), rows.problems
    if need_answers:
        examples = _without_declined(path, examples, bool(problems))
        problems += (unanswered := unanswered_rows(examples))
        if unanswered and len(unanswered) == len(examples):
            raise UserError(_no_answers(path, source))
    if not count:
        raise UserError(f"{path} holds no questions.")
    if group and examples and not any(example.group for example in examples):
        raise UserError(f"{path} has no column {group!r} with values; correct --group.")
    if examples and examples[0].image.is_relative_to(photos := extracted_photos_folder()):
        log(
            f"the photos of {path} are in the cache, {photos}; files that `split` or `predict` make of it point there, "
            "and do not work without that folder or on another machine"
        )
    guessed_id = next(iter(source.stand_ins.get("id", ())), None)
    layout = source.layout.name or None
    return QuestionFile(path, examples, messages(problems, count), layout, guessed_id, rows.is_renumbered)


def unanswered_rows(examples: list[Example]) -> list[Problem]:
    """Return a problem for each example that has no answer, unless a model declined to give one."""
    return [Problem(example.origin, f"{NO_ANSWER}.") for example in examples if not (example.answers or example.model)]


def _without_declined(path: Path, examples: list[Example], has_problems: bool) -> list[Example]:
    kept = [example for example in examples if example.answers or not example.model]
    if examples and not kept and not has_problems:
        raise UserError(f"{path} holds no answers; fill some in with `vqa-tf review`.")
    if len(kept) < len(examples):
        log(f"leaving out {len(examples) - len(kept):,} rows of {path} that the model did not answer")
    return kept


def _no_answers(path: Path, source: Source) -> str:
    if source.layout.name == "folder":
        return f"{path} has no answers; move its photos into a subfolder for each answer."
    return (
        f"{path} has no answers; add an 'answer' column, name yours with --column answer=NAME, "
        "or give --annotations for an official VQA file."
    )


class _Rows:
    """The good and the bad rows of a source."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.examples: list[Example] = []
        self.problems: list[Problem] = []
        self._free_answers: set[int] = set()  # the examples whose answers need not be among their choices
        self._unparsed: dict[int, str] = {}  # what is wrong with an example's cell, if its column does hold choices
        self.is_renumbered = False

    def read(self, locate: Callable[[str], Path], group: str | None) -> None:
        """Parse every record."""
        source, examples = self.source, self.examples
        name, is_csv = str(source.path), file_kind(source.path) not in (*WORKBOOKS, *JSON_KINDS, ".parquet")
        may_repeat_ids = "id" in source.stand_ins or not source.layout.has_unique_ids
        index_of_id: dict[int | str, int] = {}
        for position, record in enumerate(source.records):
            origin, values = f"{name} {record.location}", record.values
            try:
                if record.problem:
                    raise ValueError(record.problem)
                if is_csv and is_answer_table(values):
                    values = {key: unescape_formula(v) if type(v) is str else v for key, v in values.items()}
                unparsed = _choices_problem(values) if "choices" in source.stand_ins else None
                if unparsed:
                    values = values | {"choices": None}
                has_standard_keys = group and group not in values and values.keys() <= STANDARD_KEYS
                example = parse_example(values, position, origin, locate, "group" if has_standard_keys else group)
                index = index_of_id.setdefault(example.id, len(examples))
                if index < len(examples) and not may_repeat_ids:
                    examples[index] = self._merged(examples[index], example)
                    continue
            except (ValueError, AmbiguousPhotoError) as problem:
                self.problems.append(Problem(origin, f"{problem}."))
                continue
            if example.choices and (source.is_official or example.model or is_confirmed(values)):
                self._free_answers.add(len(examples))
            if unparsed:
                self._unparsed[len(examples)] = unparsed
            examples.append(example)
        if len(index_of_id) < len(examples):  # the column turned out not to number the questions
            log(f"the ids in {source.path} repeat, so its questions are numbered from 0 instead")
            self.is_renumbered = True
            self.examples = [example._replace(id=index) for index, example in enumerate(examples)]

    def _merged(self, first: Example, second: Example) -> Example:
        """Join two annotators' rows for one question. Raise ValueError if the two share an id by mistake."""
        if self.source.layout.has_row_per_annotator and (first.image, first.question) == (
            second.image,
            second.question,
        ):
            return first._replace(answers=first.answers + second.answers)
        raise ValueError(
            f"its id {second.id} is also that of {first.origin.removeprefix(f'{self.source.path} ')}; change one, "
            "or rename the column if it does not number the questions"
        )

    def with_choices_resolved(self, first_index: int | None, ignore_answers: bool) -> list[Example]:
        """Return the examples with choices' texts for letters and indices. Other answers make their rows bad."""
        examples: list[Example | str] = [*self.examples]
        with_choices = {index: example for index, example in enumerate(self.examples) if example.choices}
        bound = {i: example for i, example in with_choices.items() if example.answers and i not in self._free_answers}
        if columns := self.source.stand_ins.get("choices"):
            filled = [*(bound or with_choices).values(), *(self.examples[index] for index in self._unparsed)]
            is_declared = self.source.has_choice_lists or first_index is not None
            if not are_choices(self.source.path, columns, filled, is_declared):
                return [example._replace(choices=()) for example in self.examples]
            log(
                f"reading {', '.join(columns)} of {self.source.path} as the choices; --column choices=none ignores them"
            )
            for index, problem in self._unparsed.items():
                examples[index], with_choices[index] = problem, self.examples[index]
        if not ignore_answers:
            outcomes = resolve_choices(self.source.path, list(bound.values()), first_index)
            for index, outcome in zip(bound, outcomes, strict=True):
                examples[index] = outcome
        for index, example in with_choices.items():
            if isinstance(outcome := examples[index], str):
                self.problems.append(Problem(example.origin, f"{outcome}."))
            elif "" in example.choices:
                examples[index] = outcome._replace(choices=tuple(filter(None, example.choices)))
        return [example for example in examples if not isinstance(example, str)]


def _choices_problem(values: dict[str, Any]) -> str | None:
    """Return a clause that says why a row's choices cannot be parsed, or None if they can."""
    try:
        row_choices(values)
    except ValueError as problem:
        return str(problem)
    return None


@contextlib.contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause garbage collection, which would double the time to read millions of objects that have no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
