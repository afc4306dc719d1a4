"""The rules that score a prediction against people's answers from 0 to 1, and the official answer normalisation."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.evaluation.normal_form import normal_form
from vqa_tf.text.answers import answer_key

_ANNOTATORS = 10  # of each question in VQA, VizWiz and TextVQA
_MIN_AGREEING = 3  # people who must give an answer for full accuracy

_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
_ANY_PUNCTUATION = re.compile(f"[{re.escape(_PUNCTUATION)}]")
_GROUPED_DIGITS = re.compile(r"\d,\d")
_PERIOD = re.compile(r"\.(?!\d)")
_MAX_PERIODS = 32

_NUMBERS = "zero one two three four five six seven eight nine ten"
_ARTICLES = ("a", "an", "the")
_CONTRACTIONS = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "n't've": "could had might should would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who y'all you",
    "'ll": "how it somebody someone something they what who why y'all you",
    "'re": "there they what why you",
    "'s": "he how somebody someone that there what when where who why",
    "": "'ow's'at 'twas ma'am o'clock y'all",
}


@functools.cache
def _leave_one_out(matches: int, answers: int) -> float:
    """Return the mean, over each person left out in turn, of min(1, matches among the others / 3)."""
    match_left_out, other_left_out = min(1, (matches - 1) / _MIN_AGREEING), min(1, matches / _MIN_AGREEING)
    return (matches * match_left_out + (answers - matches) * other_left_out) / answers


def current(prediction: str, answers: tuple[str, ...]) -> float:
    """Score by the official rule since March 2021. If everyone agrees, the prediction must match their spelling."""
    if answers.count(answers[0]) == len(answers):
        return float(trimmed(prediction) == trimmed(answers[0]))
    return _leave_one_out(list(map(official_form, answers)).count(official_form(prediction)), len(answers))


def legacy(prediction: str, answers: tuple[str, ...]) -> float:
    """Score by the official rule before March 2021, which the thesis used."""
    if answers.count(answers[0]) != len(answers):
        answers = tuple(map(without_punctuation, answers))
    return _leave_one_out(answers.count(official_form(prediction, legacy=True)), len(answers))


def three_of_ten(prediction: str, answers: tuple[str, ...]) -> float:
    """Score by the rule of Sharma et al.: 1 if at least three people gave the answer, else 0."""
    return float(list(map(answer_key, answers)).count(answer_key(prediction)) >= _MIN_AGREEING)


def exact(prediction: str, answers: tuple[str, ...]) -> float:
    """Score 1 if anyone gave the answer, else 0."""
    return float(answer_key(prediction) in map(answer_key, answers))


def normalized(prediction: str, answers: tuple[str, ...]) -> float:
    """Score 1 if anyone gave the answer in any spelling that has the same `normal_form`, else 0."""
    return float(prediction in answers or normal_form(prediction) in map(normal_form, answers))


RULES: dict[str, Callable[[str, tuple[str, ...]], float]] = {
    "normalized": normalized,
    "current": current,
    "legacy": legacy,
    "three-of-ten": three_of_ten,
    "exact": exact,
}


def default_rules(examples: Sequence[Example]) -> list[str]:
    """Return each example's default rule: the official one for ten people's answers, and otherwise `normalized`."""
    # People repeat each other. If no row has a repeat, ten answers are a list of accepted spellings.
    are_votes = any(_ANNOTATORS == len(row.answers) > len(set(row.answers)) for row in examples)
    return ["current" if are_votes and len(row.answers) == _ANNOTATORS else "normalized" for row in examples]


def can_vote(example: Example) -> bool:
    """Return True if the example has enough answers for the official rules to give full accuracy."""
    return len(example.answers) > _MIN_AGREEING


def score_answers(examples: Sequence[Example], predictions: Sequence[str], rule: str | None = None) -> np.ndarray:
    """Return each prediction's accuracy from 0 to 1, by `rule` or else by each example's default rule."""
    if rule not in (None, "exact", "normalized"):
        for example in itertools.filterfalse(can_vote, examples):
            raise UserError(f"{example.origin} has too few answers for the {rule} rule; use --rule normalized.")
    names = [rule] * len(examples) if rule else default_rules(examples)
    scores = []
    for example, prediction, name in zip(examples, predictions, names, strict=True):
        is_exact = name == "normalized" and example.choices and _are_choices(prediction, example)
        scores.append(RULES["exact" if is_exact else name](prediction, example.answers))
    return np.array(scores)


def _are_choices(prediction: str, example: Example) -> bool:
    """Return True if the prediction and an answer are both spelt as choices. Two choices are never one answer."""
    choices = set(map(answer_key, example.choices))
    return answer_key(prediction) in choices and not choices.isdisjoint(map(answer_key, example.answers))


def _replacements() -> dict[str, str]:
    """Return the official script's word replacements, which restore apostrophes and write numbers as digits."""
    words = [stem + ending for ending, stems in _CONTRACTIONS.items() for stem in stems.split()]
    repairs = {
        word[:index] + word[index + 1 :]: word
        for word in words
        for index, character in enumerate(word)
        if character == "'"
    }
    digits = {name: str(value) for value, name in enumerate(_NUMBERS.split())}
    return repairs | digits | {"none": "0", "somebody'd": "somebodyd"}


_REPLACEMENTS = _replacements()
# The legacy table was typed with curly apostrophes but for these, so its other repairs match no answer.
_STRAIGHT = ("aint", "arent", "cant", "couldve", "couldnt", "weve", "wheres", "whove")
_LEGACY_REPLACEMENTS = {
    word: repaired if word in _STRAIGHT else repaired.replace("'", "\N{RIGHT SINGLE QUOTATION MARK}")
    for word, repaired in _REPLACEMENTS.items()
    if "'" not in word
}


def trimmed(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


@functools.lru_cache(maxsize=1 << 18)
def without_punctuation(answer: str) -> str:
    """Remove punctuation exactly as the official script does."""
    text = answer
    for character in set(_ANY_PUNCTUATION.findall(answer)):
        deleted = f"{character} " in answer or f" {character}" in answer or _GROUPED_DIGITS.search(answer)
        text = text.replace(character, "" if deleted else " ")
    return _PERIOD.sub("", text, count=_MAX_PERIODS)


@functools.lru_cache(maxsize=1 << 18)
def official_form(answer: str, legacy: bool = False) -> str:
    """Normalise an answer's case, punctuation, articles, numbers and contractions as the official script does."""
    replacements = _LEGACY_REPLACEMENTS if legacy else _REPLACEMENTS
    is_plain = answer.replace(" ", "").isalnum()  # as most are, and this test is far quicker than the rewriting
    words = (answer if is_plain else without_punctuation(trimmed(answer))).lower().split()
    return " ".join([replacements.get(word, word) for word in words if word not in _ARTICLES])
