"""Writing examples as JSON Lines, which `read_questions` reads back."""

import functools
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from vqa_tf.data.choices import names_a_choice
from vqa_tf.data.example import Example


def relative_path(path: Path, folder: Path) -> str:
    """Return the way from `folder` to `path`, with forward slashes."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # no relative path leads to another Windows drive
        return path.resolve().as_posix()


def relative_to(folder: Path) -> Callable[[Path], str]:
    """Return a function that makes a photo's path relative to `folder`, so that the two can move together."""
    base = folder.resolve()

    @functools.cache
    def parent(photos: Path) -> str:
        written = relative_path(photos, base).removesuffix("/")
        return f"./{written}" if written[0].isspace() else written  # readers strip a cell

    return functools.cache(lambda image: f"{parent(image.parent)}/{image.name}")


def json_lines(records: Iterable[dict[str, Any]]) -> str:
    """Return the records as JSON Lines text."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    return "".join(encode(record) + "\n" for record in records)


def examples_as_json_lines(examples: Iterable[Example], folder: Path) -> str:
    """Return the examples as JSON Lines text, with photo paths relative to `folder`."""
    relative = relative_to(folder)
    optional = ("answers", "choices", "question_type", "answer_type", "group")
    return json_lines(
        {"id": example.id, "image": relative(example.image), "question": example.question}
        | {name: value for name in optional if (value := getattr(example, name))}
        | ({"model": example.model, "checked": False} if example.model else {})
        | (_scores(example) if example.scores else {})
        for example in map(_readable, examples)
    )


def _scores(example: Example) -> dict[str, Any]:
    best, *runners_up = example.scores
    return {"score": best[1], "alternatives": [{"answer": answer, "score": score} for answer, score in runners_up]}


def _readable(example: Example) -> Example:
    """Drop the choices if a person's correction is not among them, since the readers would refuse such a row."""
    is_outside = example.choices and example.answers and not example.model and not names_a_choice(example)
    return example._replace(choices=()) if is_outside else example
