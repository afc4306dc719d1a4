"""Reading a file of questions (a table, JSON or the official VQA format) into examples, and listing its bad rows."""

import ast
import contextlib
import functools
import gc
import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import WORKBOOKS, file_kind, read_json
from vqa_tf.data import tables
from vqa_tf.data.answer_table import is_answer_table, is_checked, unescape_formula
from vqa_tf.data.example import Example
from vqa_tf.data.photo_paths import photo_locator
from vqa_tf.data.tables import Record
from vqa_tf.settings.data import DataSettings
from vqa_tf.text.answers import answer_key, commonest_answer
from vqa_tf.text.tokenizer import question_problem

COLUMNS = ("id", "image", "question", "answer", "answers", "choices", "question_type", "answer_type")
NO_ANSWER = "it has no answer; write one or remove the row"
_ALIASES = {"question_id": "id", "multiple_choices": "choices"}
_STANDARD_KEYS = frozenset((*COLUMNS, "group", "model", "checked")) - {"answer"}  # the keys that `split` writes
_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*+{quote}" for quote in "'\"")
_NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED}))++\s*\]")
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})([.,]0)?")
_NUMBERED = re.compile(r"(answer|choice)_?\d+")


@dataclass
class QuestionFile:
    """The examples read from one file, and the problems found in it."""

    path: Path
    examples: list[Example] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One sentence for each bad row. Bad rows are not among the examples."""
    layout: str | None = None
    """The name of the data set or tool whose layout the file has, such as "vizwiz", or None for a plain table."""


def read_questions(
    path: Path, settings: DataSettings | None = None, *, need_answers: bool = False, group: str | None = None
) -> QuestionFile:
    """Read a file of questions. Bad rows are listed in the result, and an unusable file raises `UserError`.

    With `need_answers`, a row without an answer is a problem. `group` names the column that fills `Example.group`.
    """
    settings = settings or DataSettings()
    rename = heading_renamer(settings.column, COLUMNS)
    group_column = group and rename(group)
    columns = tables.Columns(
        ("image", "question"),
        rename,
        lambda name: name in (*COLUMNS, group_column) or bool(_NUMBERED.fullmatch(name)),
        _STANDARD_KEYS if all(rename(name) in (name, f"other_{name}") for name in _STANDARD_KEYS) else frozenset(),
    )
    locate = table_photo_locator(path, settings.images)
    file = QuestionFile(path)
    location_of_id: dict[int | str, str] = {}
    unanswered, declined = [], 0
    name, is_csv = str(path), file_kind(path) not in (*WORKBOOKS, ".json", ".jsonl", ".ndjson")
    with _gc_paused():
        for position, record in enumerate(_records(path, settings, columns)):
            origin = f"{name} {record.location}"
            try:
                if record.problem:
                    raise ValueError(record.problem)
                if is_csv and is_answer_table(record.values):
                    record.values = {key: unescape_formula(cell) for key, cell in record.values.items()}
                has_standard_keys = (
                    group and group_column not in record.values and record.values.keys() <= _STANDARD_KEYS
                )
                example = _parse_example(
                    record.values, position, origin, locate, "group" if has_standard_keys else group_column
                )
                if location_of_id.setdefault(example.id, record.location) != record.location:
                    raise ValueError(
                        f"its id {example.id} is also that of {location_of_id[example.id]}; change one, "
                        "or rename the column if it does not number the questions"
                    )
            except ValueError as problem:
                file.problems.append(f"{origin}: {problem}.")
                continue
            if need_answers and example.model and not example.answers:
                declined += 1
                continue
            file.examples.append(example)
            if need_answers and not example.answers:
                unanswered.append(f"{origin}: {NO_ANSWER}.")
    if not file.examples and not file.problems:
        raise UserError(f"{path} holds no {'answers; fill some in with `vqa-tf review`' if declined else 'questions'}.")
    if declined:
        log(f"leaving out {declined:,} rows of {path} that the model did not answer")
    if unanswered and len(unanswered) == len(file.examples):
        raise UserError(
            f"{path} has no answers; add an 'answer' column, name yours with --column answer=NAME, "
            "or give --annotations for an official VQA file."
        )
    if group and file.examples and not any(example.group for example in file.examples):
        raise UserError(f"{path} has no column {group!r} with values; correct --group.")
    file.problems += unanswered
    return file


def table_photo_locator(path: Path, images: Path | None) -> Callable[[str], Path]:
    """Return a function that finds photos under `images`, or beside the file if `images` is None.

    vqa-tf writes paths relative to the file, and --images may still be set when they are read. So a path is also tried
    beside the file if it starts with "../" or leads into `images`.
    """
    beside = photo_locator(path.parent)
    if not images:
        return beside
    given, folder = photo_locator(images), images.absolute()

    @functools.cache
    def locate(written: str) -> Path:
        if (photo := given(written)).exists():
            return photo
        other = beside(written)
        may_be_beside = written.startswith("../") or other.absolute().is_relative_to(folder)
        return other if may_be_beside and other.exists() else photo

    return locate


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


def _records(path: Path, settings: DataSettings, columns: tables.Columns) -> Iterator[tables.Record]:
    content = tables.json_content(path) if file_kind(path) == ".json" else None
    if is_official(content):
        return official_records(path, content or {}, settings)
    if settings.annotations:
        raise UserError(f"{path} is not an official VQA questions file, so it takes no --annotations.")
    if content is not None:
        return tables.json_records(tables.json_items(path, content), columns)
    return tables.read_records(path, columns, settings.sheet)


def heading_renamer(renamings: tuple[str, ...], columns: tuple[str, ...]) -> Callable[[str], str]:
    """Return a function that maps a heading to its column name, given the NAME=HEADING values of --column."""

    def normalize(heading: str) -> str:
        return "_".join(re.findall(r"[^\W_]+", heading.casefold()))

    name_of_heading = {}
    for renaming in renamings:
        name, _, heading = renaming.partition("=")
        if normalize(name) not in columns or not heading:
            raise UserError(f"--column {renaming} must read NAME=HEADING, NAME being {', '.join(columns)}.")
        name_of_heading[normalize(heading)] = normalize(name)
    # If --column gives a name to another heading, the column that already has that name becomes other_NAME.
    names = _ALIASES | {name: f"other_{name}" for name in name_of_heading.values()} | name_of_heading
    return functools.cache(lambda heading: names.get(normalize(heading), normalize(heading)))


def _parse_example(
    values: dict[str, Any], position: int, origin: str, locate: Callable[[str], Path], group: str | None
) -> Example:
    """Build an example from a row's values, or raise ValueError with what is wrong."""
    image, question = _text(values, "image"), _text(values, "question")
    if not image or "\0" in image:
        raise ValueError("it names no photo; fill in its 'image'")
    if problem := question_problem(question):
        raise ValueError(problem)
    is_marked, checked = is_answer_table(values), values.get("checked")
    by_person = is_checked(checked) if is_marked else checked is True
    return Example(
        _identifier(values, position),
        locate(image),
        sys.intern(question),  # texts repeat
        row_answers(values, by_person),
        _list_field(values, tuple(values), "choice"),
        _text(values, "question_type") or None,
        _text(values, "answer_type") or None,
        (_text(values, group) or None) if group else None,
        origin,
        (sys.intern(_text(values, "model")) or None) if is_marked and not by_person else None,
    )


def row_answers(values: dict[str, Any], by_person: bool) -> tuple[str, ...]:
    """Return a row's answers. In a checked row, `answer` may be a correction that replaces a list of them."""
    names = tuple(values)
    answers = _list_field(values, names, "answer")
    single = _texts(values.get("answer")) if by_person or not answers else ()
    if not (answers and single):
        return answers or single
    is_apart = _starts_at_one(_numbered_columns(names, "answer"))  # beside answer2 alone, `answer` is the first
    listed = (is_apart and _list_field(values | {"answer": None}, names, "answer")) or answers
    return answers if answer_key(single[0]) == answer_key(commonest_answer(listed)) else single


def _starts_at_one(numbered: list[str]) -> bool:
    return bool(numbered) and re.sub(r"\D", "", numbered[0]).lstrip("0") in ("", "1")


def _identifier(values: dict[str, Any], position: int) -> int | str:
    text = _text(values, "id")
    return int(number[1]) if (number := _WHOLE_NUMBER.fullmatch(text)) else text or position


def _text(values: dict[str, Any], name: str) -> str:
    if (value := values.get(name)) is None:
        return ""
    if type(value) in (str, int):
        return str(value).strip()
    if isinstance(value, (list, dict)):
        raise ValueError(f"its {name!r} must be plain text")
    return tables.cell_text(value)


def _texts(value: Any) -> tuple[str, ...]:
    """Return the non-empty texts in a list or in a single value."""
    texts = []
    for item in value if type(value) is list else (value,):
        cell = item["answer"] if type(item) is dict and "answer" in item else item
        if text := cell.strip() if type(cell) is str else _text({"answer": cell}, "answer"):
            texts.append(sys.intern(text))
    return tuple(texts)


@functools.lru_cache(maxsize=64)
def _numbered_columns(names: tuple[str, ...], kind: str) -> list[str]:
    return [name for name in names if name.startswith(kind) and _NUMBERED.fullmatch(name)]


def _list_field(values: dict[str, Any], names: tuple[str, ...], kind: str) -> tuple[str, ...]:
    """Return a row's answers or choices, from a list, a cell that holds one, or columns such as answer1."""
    value = values.get(f"{kind}s")
    if value is None or value == "":
        if not (numbered := _numbered_columns(names, kind)):
            return ()
        others = _texts([values[name] for name in numbered])
        first = _texts(values.get("answer")) if kind == "answer" else ()  # a plain `choice` may name the right one
        # Beside answer1 and the rest, a plain `answer` that repeats one of them is their summary.
        is_summary = set(first) <= set(others) and _starts_at_one(numbered)
        return others if is_summary else first + others
    if isinstance(value, str):
        value = _split_cell(value, kind)
    return _texts(value)


def _split_cell(cell: str, kind: str) -> Any:
    """Split a cell that holds several values, as a JSON, Python or NumPy list or with separators."""
    if cell.startswith("["):
        if _NUMPY_LIST.fullmatch(cell):  # it has no commas, and Python would join its texts
            cell = f"[{','.join(re.findall(_QUOTED, cell))}]"
        for parse in (json.loads, ast.literal_eval):  # pandas writes Python's spelling
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
        raise ValueError(f"its '{kind}s' start like a list but are not one; write them as a|b|c")
    for separator in "|;\n":
        if separator in cell:
            return cell.split(separator)
    if "," in cell and kind == "answer" and cell.count(",") != 9:
        raise ValueError("its 'answers' may be one or several; separate several with |, or use 'answer'")
    return cell.split(",")


def is_official(content: Any) -> bool:
    """Return True if a JSON value is in the format of the official VQA questions files."""
    questions = content.get("questions") if isinstance(content, dict) else None
    first = questions[0] if isinstance(questions, list) and questions else None
    return isinstance(first, dict) and "image_id" in first and "image" not in first


def official_records(path: Path, content: dict[str, Any], settings: DataSettings) -> Iterator[Record]:
    """Yield the records of an official VQA questions file, joined with its annotations if there are any."""
    annotations_file = settings.annotations or _annotations_beside(path)
    annotations = _annotations_by_id(annotations_file) if annotations_file else {}
    named = re.search(r"(train|val|test|test-dev)\d{4}", f"{content.get('data_subtype')} {path.name}")
    split = named.group().replace("-dev", "") if named else "unknown"  # test-dev uses the test photos
    root = settings.images or path.parent
    folder = f"{split}/" if (root / split).is_dir() or not settings.images else ""

    @functools.cache
    def photo(image_id: int) -> str:
        if content.get("data_type") == "abstract_v002":
            return f"{folder}abstract_v002_{split}_{image_id:012}.png"
        return f"{folder}COCO_{split}_{image_id:012}.jpg"

    for number, question in enumerate(content["questions"], start=1):
        try:
            identifier = question["question_id"]
            values = {"id": identifier, "image": photo(int(float(question["image_id"])))}
            values |= {"question": question["question"], "choices": question.get("multiple_choices")}
            annotation = annotations.get(identifier, {})
        except KeyError, TypeError, ValueError, OverflowError:
            yield Record(f"item {number}", {}, "it needs a question_id, a numeric image_id and a question")
            continue
        problem = f"{annotations_file} has no answers to it" if annotations and not annotation else None
        yield Record(f"question {identifier}", annotation | question | values, problem)


def _annotations_beside(path: Path) -> Path | None:
    name = re.sub("OpenEnded_|MultipleChoice_", "", path.name).replace("questions", "annotations")
    plain = name.removesuffix(".gz")
    candidates = (path.with_name(plain), path.with_name(f"{plain}.gz"))
    return next((file for file in candidates if name != path.name and file.is_file()), None)


def _annotations_by_id(path: Path) -> dict[int, dict[str, Any]]:
    try:
        return {annotation["question_id"]: annotation for annotation in read_json(path)["annotations"]}
    except KeyError, TypeError:
        raise UserError(f"{path} is not an official VQA annotations file; correct --annotations.") from None
