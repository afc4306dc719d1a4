"""Reading any file of questions into examples, with a list of its bad rows."""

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

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import file_kind, read_json
from vqa_tf.data import tables
from vqa_tf.data.example import Example
from vqa_tf.data.photo_paths import photo_locator
from vqa_tf.data.tables import Record
from vqa_tf.settings.data import DataSettings
from vqa_tf.text.tokenizer import question_problem

COLUMNS = ("id", "image", "question", "answer", "answers", "choices", "question_type", "answer_type")
NO_ANSWER = "it has no answer; write one or remove the row"
_ALIASES = {"question_id": "id", "multiple_choices": "choices"}
_WRITTEN = frozenset((*COLUMNS, "group")) - {"answer"}  # the keys that `split` writes, whatever the headings were
_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*+{quote}" for quote in "'\"")
_NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED}))++\s*\]")
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})([.,]0)?")
_NUMBERED = re.compile(r"(answer|choice)_?\d+")


@dataclass
class QuestionFile:
    path: Path
    examples: list[Example] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One sentence for each bad row. Bad rows are not among the examples."""


def read_questions(
    path: Path, settings: DataSettings | None = None, *, need_answers: bool = False, group: str | None = None
) -> QuestionFile:
    """`group` names the column that fills `Example.group`."""
    settings = settings or DataSettings()
    rename = heading_renamer(settings.column, COLUMNS)
    group_column = group and rename(group)
    columns = tables.Columns(
        ("image", "question"),
        rename,
        lambda name: name in (*COLUMNS, group_column) or bool(_NUMBERED.fullmatch(name)),
        _WRITTEN if all(rename(name) in (name, f"other_{name}") for name in _WRITTEN) else frozenset(),
    )
    locate = _locator(path, settings.images)
    file = QuestionFile(path)
    places: dict[int | str, str] = {}
    unanswered = []
    name = str(path)
    with _collector_paused():
        for position, record in enumerate(_records(path, settings, columns)):
            origin = f"{name} {record.place}"
            try:
                if record.problem:
                    raise ValueError(record.problem)
                is_ours = group and group_column not in record.values and record.values.keys() <= _WRITTEN
                example = _example(record.values, position, origin, locate, "group" if is_ours else group_column)
                if places.setdefault(example.id, record.place) != record.place:
                    raise ValueError(
                        f"its id {example.id} is also that of {places[example.id]}; change one, "
                        "or rename the column if it does not number the questions"
                    )
            except ValueError as problem:
                file.problems.append(f"{origin}: {problem}.")
                continue
            file.examples.append(example)
            if need_answers and not example.answers:
                unanswered.append(f"{origin}: {NO_ANSWER}.")
    if not file.examples and not file.problems:
        raise UserError(f"{path} holds no questions.")
    if unanswered and len(unanswered) == len(file.examples):
        raise UserError(
            f"{path} has no answers; add an 'answer' column, name yours with --column answer=NAME, "
            "or give --annotations for an official VQA file."
        )
    if group and file.examples and not any(example.group for example in file.examples):
        raise UserError(f"{path} has no column {group!r} with values; correct --group.")
    file.problems += unanswered
    return file


def _locator(path: Path, images: Path | None) -> Callable[[str], Path]:
    """`split` writes paths that climb out of its own folder, and --images may still be set when they are read."""
    beside = photo_locator(path.parent)
    if not images:
        return beside
    given = photo_locator(images)

    @functools.cache
    def locate(written: str) -> Path:
        is_beside = written.startswith("../") and not given(written).exists() and beside(written).exists()
        return beside(written) if is_beside else given(written)

    return locate


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles; collecting meanwhile would double its time."""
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
    def plain(heading: str) -> str:
        return "_".join(re.findall(r"[^\W_]+", heading.casefold()))

    chosen = {}
    for renaming in renamings:
        name, _, heading = renaming.partition("=")
        if plain(name) not in columns or not heading:
            raise UserError(f"--column {renaming} must read NAME=HEADING, NAME being {', '.join(columns)}.")
        chosen[plain(heading)] = plain(name)
    # A column that happens to bear a name given to another one gives way.
    names = _ALIASES | {name: f"other_{name}" for name in chosen.values()} | chosen
    return functools.cache(lambda heading: names.get(plain(heading), plain(heading)))


def _example(
    values: dict[str, Any], position: int, origin: str, locate: Callable[[str], Path], group: str | None
) -> Example:
    """Raises ValueError with what is wrong."""
    image, question = _text(values, "image"), _text(values, "question")
    if not image or "\0" in image:
        raise ValueError("it names no photo; fill in its 'image'")
    if problem := question_problem(question):
        raise ValueError(problem)
    names = tuple(values)
    answers = _several(values, names, "answer") or _texts(values.get("answer"))
    return Example(
        _identifier(values, position),
        locate(image),
        sys.intern(question),  # texts repeat
        answers,
        _several(values, names, "choice"),
        _text(values, "question_type") or None,
        _text(values, "answer_type") or None,
        (_text(values, group) or None) if group else None,
        origin,
    )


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
    """Of a list, or of one value."""
    texts = []
    for item in value if type(value) is list else (value,):
        cell = item["answer"] if type(item) is dict and "answer" in item else item
        if text := cell.strip() if type(cell) is str else _text({"answer": cell}, "answer"):
            texts.append(sys.intern(text))
    return tuple(texts)


@functools.lru_cache(maxsize=64)
def _numbered_columns(names: tuple[str, ...], kind: str) -> list[str]:
    return [name for name in names if name.startswith(kind) and _NUMBERED.fullmatch(name)]


def _several(values: dict[str, Any], names: tuple[str, ...], kind: str) -> tuple[str, ...]:
    """A list, a cell that holds one, or columns such as answer1 to answer10."""
    value = values.get(f"{kind}s")
    if value is None or value == "":
        if not (numbered := _numbered_columns(names, kind)):
            return ()
        others = _texts([values[name] for name in numbered])
        first = _texts(values.get("answer")) if kind == "answer" else ()  # a plain `choice` may name the right one
        # Beside answer1 and the rest, a plain `answer` that repeats one of them is their summary.
        is_summary = set(first) <= set(others) and numbered[0].removeprefix(kind).lstrip("_0") in ("", "1")
        return others if is_summary else first + others
    if isinstance(value, str):
        value = _split_cell(value, kind)
    return _texts(value)


def _split_cell(cell: str, kind: str) -> Any:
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
    questions = content.get("questions") if isinstance(content, dict) else None
    first = questions[0] if isinstance(questions, list) and questions else None
    return isinstance(first, dict) and "image_id" in first and "image" not in first


def official_records(path: Path, content: dict[str, Any], settings: DataSettings) -> Iterator[Record]:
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
