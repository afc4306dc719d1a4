"""Rules that score one prediction against people's answers, from 0 to 1."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.evaluation.normalization import normalized, trimmed, without_punctuation
from vqa_tf.examples.example import Example
from vqa_tf.text.answers import answer_key

_AGREEING = 3  # people who must give an answer for full marks


@functools.cache
def _leave_one_out(matches: int, answers: int) -> float:
    """The mean, over each person left out in turn, of min(1, matches among the others / 3)."""
    match_left_out, other_left_out = min(1, (matches - 1) / _AGREEING), min(1, matches / _AGREEING)
    return (matches * match_left_out + (answers - matches) * other_left_out) / answers


def current(prediction: str, answers: tuple[str, ...]) -> float:
    """The official rule since March 2021. Where everyone agrees, the spelling must be theirs."""
    if answers.count(answers[0]) == len(answers):
        return float(trimmed(prediction) == trimmed(answers[0]))
    return _leave_one_out(list(map(normalized, answers)).count(normalized(prediction)), len(answers))


def legacy(prediction: str, answers: tuple[str, ...]) -> float:
    """The official rule before March 2021, which the thesis used."""
    if answers.count(answers[0]) != len(answers):
        answers = tuple(map(without_punctuation, answers))
    return _leave_one_out(answers.count(normalized(prediction, legacy=True)), len(answers))


def three_of_ten(prediction: str, answers: tuple[str, ...]) -> float:
    """The report's rule: all or nothing."""
    return float(list(map(answer_key, answers)).count(answer_key(prediction)) >= _AGREEING)


def exact(prediction: str, answers: tuple[str, ...]) -> float:
    return float(answer_key(prediction) in map(answer_key, answers))


RULES: dict[str, Callable[[str, tuple[str, ...]], float]] = {
    "current": current,
    "legacy": legacy,
    "three-of-ten": three_of_ten,
    "exact": exact,
}


def default_rule(example: Example) -> str:
    """With three answers or fewer, the official rule could never give full marks."""
    return "current" if len(example.answers) > _AGREEING else "exact"


def score_answers(examples: Sequence[Example], predictions: Sequence[str], rule: str | None = None) -> np.ndarray:
    if rule not in (None, "exact"):
        for example in examples:
            if len(example.answers) <= _AGREEING:
                raise UserError(f"{example.origin} has too few answers for the {rule} rule; use --rule exact.")
    pairs = zip(examples, predictions, strict=True)
    return np.array([RULES[rule or default_rule(example)](answer, example.answers) for example, answer in pairs])
