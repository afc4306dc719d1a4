"""Reading an answer that is given as a choice's letter or index."""

import itertools
import re
import string
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.text.answers import answer_key

_LETTER = re.compile(r"\(?([a-z])(?:[.):]+ ?(.*))?")  # b, (b), b. or b) red
_INDEX = re.compile(r"-?[0-9]{1,9}")
_NUMBER = re.compile(r"-?[0-9][0-9.,]*")
# Beside a choice such as "two", "2 dogs" or "yes", a number may be the answer itself.
_COUNT = re.compile(
    r"\d|\b(yes|no|true|false|none|nothing|nobody|zero|one|two|three|four|five|six|seven|eight|nine|ten|once|twice)\b"
)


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
    labels = [_LETTER.fullmatch(_key(choice)) for choice in choices]
    texts = [label[2] if label and label[2] else _key(choice) for label, choice in zip(labels, choices, strict=True)]
    letters = [label[1] if label and label[2] else "" for label in labels]
    if key in letters and sorted(letters) == list(string.ascii_lowercase[: len(choices)]):
        return choices[letters.index(key)]  # the choices carry their own letters
    if key in texts:
        return choices[texts.index(key)]
    if (letter := _LETTER.fullmatch(key)) and (position := ord(letter[1]) - ord("a")) < len(choices):
        return choices[position] if letter[2] in (None, "", texts[position]) else None
    return None


def gives_a_letter(example: Example) -> bool:
    """Return True if one of a row's answers is a choice's letter, or a lettered choice's text."""
    return any(_by_letter(answer, example.choices) for answer in example.answers)


def _indices(example: Example) -> list[int]:
    """Return those of a row's answers that could be indices, counted from 0 or from 1."""
    numbers = map(_index, example.answers)
    return [number for number in numbers if number is not None and 0 <= number <= len(example.choices)]


def points_at_a_choice(example: Example) -> bool:
    """Return True if a row's answer could be a choice's letter or index."""
    return gives_a_letter(example) or bool(_indices(example))


def resolve_choices(path: Path, examples: Sequence[Example], first_index: int | None) -> list[Example | str]:
    """Return each example with its answers as its choices' texts, or else a clause that says what is wrong with it.

    Every example has answers and choices. An empty choice stands for a blank cell, which still has its letter.
    Raise `UserError` if the answers have two readings.
    """
    is_text = list(map(names_a_choice, examples))
    numbered = [example for example, text in zip(examples, is_text, strict=True) if not text and _indices(example)]
    are_all_numbers = all(_index(example.answers[0]) is not None for example in examples)
    if first_index is None:
        first_index = _first_index(path, numbered, are_all_numbers)
    if first_index is not None and are_all_numbers:
        _check_texts(itertools.compress(examples, is_text), first_index)
    if first_index is not None and numbered:
        log(f"reading {len(numbered):,} answers of {path} as indices of their choices, counted from {first_index}")
    return [
        example if text else _resolved(example, first_index) for example, text in zip(examples, is_text, strict=True)
    ]


def _check_texts(examples: Iterable[Example], first_index: int) -> None:
    """In a file of indices, refuse an answer that is the text of one choice and the index of another."""
    for example in examples:
        answer = example.answers[0]
        choice = dict(enumerate(example.choices, start=first_index)).get(int(answer_key(answer)))
        if choice and _key(choice) != _key(answer):
            raise UserError(
                f"{example.origin}: its answer {answer} may be a choice's text or the index of {choice[:40]!r}; "
                "if every answer is an index, give --column answer_index=answer, and otherwise write all as text."
            )


def _has_choices_like(example: Example, test: Callable[[list[str]], bool]) -> bool:
    return type(example.answers[0]) is not ChoiceIndex and test([_key(choice) for choice in example.choices if choice])


def _first_index(path: Path, numbered: Sequence[Example], are_all_numbers: bool) -> int | None:
    """Return the index of the first choice, or None if no answer is an index. Raise `UserError` if it is unclear.

    `numbered` are the rows whose answers could be indices, and are no choice's text.
    """
    # Among choices that are all numbers, another number is more likely a mistake than an index.
    telling = [row for row in numbered if not _has_choices_like(row, lambda keys: all(map(_NUMBER.fullmatch, keys)))]
    if not telling:
        return None
    counts = [row for row in numbered if _has_choices_like(row, lambda keys: any(map(_COUNT.search, keys)))]
    # Such a number is surely an index only if all the answers are numbers, and some can be nothing but indices.
    if counts and (len(counts) == len(numbered) or not are_all_numbers):
        raise UserError(
            f"{counts[0].origin}: its answer {_indices(counts[0])[0]} may be the answer itself or a choice's index; "
            "write the choice's text, or give --first-index 0 or --first-index 1 if it is an index."
        )
    has_zero = any(0 in _indices(row) for row in telling)
    if has_zero == any(len(row.choices) in _indices(row) for row in telling):
        raise UserError(
            f"{telling[0].origin}: its answer {_indices(telling[0])[0]} is a choice's index, and {path.name} does not "
            "show whether the first choice is 0 or 1; give --first-index 0 or --first-index 1."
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
