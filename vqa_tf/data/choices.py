"""Reading an answer that is given as a choice's letter or index."""

import re
from collections.abc import Sequence
from pathlib import Path

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.text.answers import answer_key

_LETTER = re.compile(r"\(?([a-z])(?:[.):]+ ?(.*))?")  # b, (b), b. or b) red
_INDEX = re.compile(r"-?[0-9]{1,9}")
_NUMBER = re.compile(r"-?[0-9][0-9.,]*")


class ChoiceIndex(str):
    """An answer from a column of indices. It is never a choice's text, even if the choices are numbers."""


def _key(text: str) -> str:
    return answer_key(text).rstrip(".")


def _index(answer: str) -> int | None:
    return int(key) if _INDEX.fullmatch(key := answer_key(answer)) else None


def names_a_choice(example: Example) -> bool:
    """Return True if one of a row's answers is the text of one of its choices."""
    choices = set(map(_key, filter(None, example.choices)))
    return any(type(answer) is not ChoiceIndex and _key(answer) in choices for answer in example.answers)


def _by_letter(answer: str, choices: Sequence[str]) -> str | None:
    """Return the choice that an answer such as "B" or "B. red" means, or that "red" means if it reads "B. red"."""
    key = _key(answer)
    texts = [
        match[2] if (match := _LETTER.fullmatch(_key(choice))) and match[2] else _key(choice) for choice in choices
    ]
    if key in texts:
        return choices[texts.index(key)]
    if (letter := _LETTER.fullmatch(key)) and (position := ord(letter[1]) - ord("a")) < len(choices):
        return choices[position] if letter[2] in (None, "", texts[position]) else None
    return None


def points_at_a_choice(example: Example) -> bool:
    """Return True if a row's answer could be a choice's letter or index."""
    return any(
        _by_letter(answer, example.choices) or _index(answer) in range(len(example.choices) + 1)
        for answer in example.answers
    )


def resolve_choices(path: Path, examples: Sequence[Example], first_index: int | None) -> list[Example | str]:
    """Return each example with its answers as its choices' texts, or else a clause that says what is wrong with it.

    Every example has answers and choices. An empty choice stands for a blank cell, which still has its letter.
    """
    is_text = list(map(names_a_choice, examples))
    others = [example for example, text in zip(examples, is_text, strict=True) if not text]
    if first_index is None:
        first_index = _first_index(path, others)
    if first_index is not None and any(_index(example.answers[0]) is not None for example in others):
        doubtful = [
            example
            for example, text in zip(examples, is_text, strict=True)
            if text and _index(example.answers[0]) in range(first_index, len(example.choices) + first_index)
        ]
        if doubtful:
            log(
                f"reading an answer as a choice's text where it could also be an index ({len(doubtful):,} in all, from "
                f"{doubtful[0].origin}); if all are indices, name the column answer_index"
            )
    return [
        example if text else _resolved(example, first_index) for example, text in zip(examples, is_text, strict=True)
    ]


def _first_index(path: Path, examples: Sequence[Example]) -> int | None:
    """Return the index of the first choice, or None if no answer is an index. Raise `UserError` if it is unclear."""
    indices = [
        (index, len(example.choices), example.origin)
        for example in examples
        for answer in example.answers
        if (index := _index(answer)) is not None and 0 <= index <= len(example.choices)
        # Among choices that are all numbers, another number is more likely a mistake than an index.
        if type(answer) is ChoiceIndex or not all(map(_NUMBER.fullmatch, filter(None, example.choices)))
    ]
    if not indices:
        return None
    has_zero, has_last = any(index == 0 for index, _, _ in indices), any(index == size for index, size, _ in indices)
    if has_zero == has_last:
        index, _, origin = indices[0]
        raise UserError(
            f"{origin}: its answer {index} is a choice's index, and {path.name} does not show whether the first choice "
            "is 0 or 1; give --first-index 0 or --first-index 1."
        )
    return 0 if has_zero else 1


def _resolved(example: Example, first_index: int | None) -> Example | str:
    answers = []
    for answer in example.answers:
        choice = None if type(answer) is ChoiceIndex else _by_letter(answer, example.choices)
        if not choice and first_index is not None and (index := _index(answer)) is not None:
            choice = dict(enumerate(example.choices, start=first_index)).get(index)
        if not choice:
            return f"its answer {answer[:40]!r} is not among its choices; correct one or the other"
        answers.append(choice)
    return example._replace(answers=tuple(answers))
