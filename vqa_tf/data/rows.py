"""Turning the values of one row into an `Example`."""

import ast
import contextlib
import functools
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vqa_tf.data import tables
from vqa_tf.data.answer_table import is_answer_table, is_checked, parse_alternatives, parse_score
from vqa_tf.data.choices import ChoiceIndex
from vqa_tf.data.columns import NUMBERED
from vqa_tf.data.example import Example
from vqa_tf.data.parquet import extracted_photo
from vqa_tf.text.answers import answer_key, commonest_answer
from vqa_tf.text.tokenizer import question_problem

_PLAIN_KEYS = frozenset(("image", "question", "answer"))
_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*+{quote}" for quote in "'\"")
_NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED}))++\s*\]")
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})([.,]0)?")


def parse_example(
    values: dict[str, Any], position: int, origin: str, locate: Callable[[str], Path], group: str | None
) -> Example:
    """Build an example from a row's values, or raise ValueError with what is wrong.

    A blank choice before the last one is kept as "", so that the later ones keep their letters.
    """
    cell, question = values.get("image"), _text(values, "question")
    image = cell.strip() if type(cell) is str else photo_of(cell)
    if not image or (isinstance(image, str) and "\0" in image):
        raise ValueError("it names no photo; fill in its 'image'")
    if problem := question_problem(question):
        raise ValueError(problem)
    photo, question = locate(image) if isinstance(image, str) else image, sys.intern(question)  # texts repeat
    if values.keys() <= _PLAIN_KEYS and not group:  # the commonest kind of file has no other column to look up
        return Example(position, photo, question, _texts(values.get("answer")), origin=origin)
    by_person = is_confirmed(values)
    answers, choices = row_answers(values, by_person), row_choices(values)
    if choices and not answers and (index := _text(values, "answer_index")):
        answers = (ChoiceIndex(index),)
    has_model = not by_person and is_answer_table(values)
    return Example(
        _identifier(values, position),
        photo,
        question,
        answers,
        choices,
        _text(values, "question_type") or None,
        _text(values, "answer_type") or None,
        (_text(values, group) or None) if group else None,
        origin,
        (sys.intern(_text(values, "model")) or None) if has_model else None,
        _scores(values, answers) if has_model and values["model"] and not choices else (),
    )


def _scores(values: dict[str, Any], answers: tuple[str, ...]) -> tuple[tuple[str, float], ...]:
    """Return a model's answer and runners-up with their scores, or nothing if the row does not give them."""
    runners_up = [(text, score) for text, score in parse_alternatives(values.get("alternatives")) if score]
    best = parse_score(values.get("score"))
    # An answer that is also a runner-up was typed over the model's own.
    if not (best and runners_up and len(answers) == 1) or answer_key(answers[0]) in map(answer_key, dict(runners_up)):
        return ()
    return ((answers[0], best), *runners_up)


def photo_of(cell: Any) -> str | Path:
    """Return the name that a cell gives its photo, or the photo's file if the cell holds that or its bytes."""
    match cell:
        case Path():
            return cell
        case bytes():
            return extracted_photo(cell) if cell else ""
        case {"bytes": bytes(data)} if data:  # Hugging Face's form
            return extracted_photo(data, tables.cell_text(cell.get("path")))
        case {"path": str() | None as name}:
            return tables.cell_text(name)
        case [] | [str() | bytes() | dict()]:
            return photo_of(cell[0]) if cell else ""
        case list():
            raise ValueError("its 'image' is a list, and a question is about one photo; keep one")
    return _text({"image": cell}, "image")


def is_confirmed(values: dict[str, Any]) -> bool:
    """Return True if a row's `checked` says that a person confirmed it."""
    if (checked := values.get("checked")) is None:
        return False
    return is_checked(checked) if is_answer_table(values) else checked is True


def row_choices(values: dict[str, Any]) -> tuple[str, ...]:
    """Return a row's choices, with "" for a blank one that others follow."""
    value = values.get("choices")
    if value is None or value == "":
        if not (numbered := _numbered_columns(tuple(values), "choice")):
            return ()
        value = [values[name] for name in numbered]
    elif isinstance(value, str):
        value = _split_cell(value, "choice")
    if isinstance(value, dict) and all(len(key) == 1 for key in value):  # {"A": "cat", "B": "dog"}
        value = [value[key] for key in sorted(value)]
    choices = _texts(value)
    if type(value) is not list or len(choices) == len(value):
        return choices
    cells = ["".join(_texts([item])) for item in value]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def row_answers(values: dict[str, Any], by_person: bool) -> tuple[str, ...]:
    """Return a row's answers. In a checked row, `answer` may be a correction that replaces a list of them."""
    names = tuple(values)
    answers = _listed_answers(values, names)
    single = _texts(values.get("answer")) if by_person or not answers else ()
    if not (answers and single):
        return answers or single
    is_apart = _starts_at_one(_numbered_columns(names, "answer"))  # beside answer2 alone, `answer` is the first
    listed = (is_apart and _listed_answers(values | {"answer": None}, names)) or answers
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
    if isinstance(value, (list, dict, bytes)):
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
    return [name for name in names if name.startswith(kind) and NUMBERED.fullmatch(name)]


def _listed_answers(values: dict[str, Any], names: tuple[str, ...]) -> tuple[str, ...]:
    """Return a row's answers, from a list, a cell that holds one, or columns such as answer1."""
    value = values.get("answers")
    if value is None or value == "":
        if not (numbered := _numbered_columns(names, "answer")):
            return ()
        others = _texts([values[name] for name in numbered])
        first = _texts(values.get("answer"))
        # Beside answer1 and the rest, a plain `answer` that repeats one of them is their summary.
        is_summary = set(first) <= set(others) and _starts_at_one(numbered)
        return others if is_summary else first + others
    if isinstance(value, str):
        value = _split_cell(value, "answer")
    return _texts(value)


def _split_cell(cell: str, kind: str) -> Any:
    """Split a cell that holds several values, as a JSON, Python or NumPy list or with separators."""
    if kind == "choice" and cell.startswith("{"):
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := parse(cell), dict):
                    return {str(key): item for key, item in value.items()}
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
