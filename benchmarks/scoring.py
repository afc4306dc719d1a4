"""Scoring ten-answer questions: our rule against the official one applied answer by answer."""

import re
from pathlib import Path

import numpy as np

from benchmarks.inputs import QUESTIONS, Inputs, zipf
from benchmarks.race import race
from vqa_tf.data.example import Example
from vqa_tf.evaluation import rules

# The peer shares our tables of marks and words, and none of our code.
_MARKS, _REPLACEMENTS, _ARTICLES = rules._PUNCTUATION, rules._REPLACEMENTS, rules._ARTICLES
_GROUPED_DIGITS, _PERIOD = re.compile(r"\d,\d"), re.compile(r"\.(?!\d)")

_PEOPLE, _PHRASES = 10, 120_000
_SPELLINGS = ("{}.", "{}!", "the {}", "{}, two", "{}-ish", "isnt {}", "{} (1,000)", "A {}")


def _official_form(answer: str) -> str:
    text = answer
    for mark in _MARKS:
        if mark + " " in answer or " " + mark in answer or _GROUPED_DIGITS.search(answer):
            text = text.replace(mark, "")
        else:
            text = text.replace(mark, " ")
    words = _PERIOD.sub("", text, count=32).lower().split()
    return " ".join([_REPLACEMENTS.get(word, word) for word in words if word not in _ARTICLES])


def official_score(prediction: str, answers: tuple[str, ...]) -> float:
    """The current rule, step for step. Like the official evaluator, it normalises nothing where all ten agree."""
    given, *people = (text.replace("\n", " ").replace("\t", " ").strip() for text in (prediction, *answers))
    if len(set(people)) > 1:
        given, people = _official_form(given), [_official_form(answer) for answer in people]
    marks = [min(1, (people[:out] + people[out + 1 :]).count(given) / 3) for out in range(len(people))]
    return sum(marks) / len(marks)


def generated_answers() -> tuple[list[Example], list[str]]:
    """Shaped like VQA v2: a third unanimous, 30,000 different answers, 2% with punctuation. And a prediction each."""
    random = np.random.default_rng(0)
    words = zipf(random, 8000, 3 * _PHRASES).reshape(-1, 3)
    phrases = ["yes", "no", *map(str, range(10))]
    phrases += [" ".join(f"w{word}" for word in row[: random.integers(1, 4)]) for row in words]
    agreed = np.where(random.random(QUESTIONS) < 0.5, zipf(random, 12, QUESTIONS), zipf(random, 3000, QUESTIONS))
    dissent = np.where(random.random(QUESTIONS) < 0.25, 0, random.beta(1, 2.2, QUESTIONS))
    chances = np.column_stack([np.full(QUESTIONS, 0.4), *[dissent] * _PEOPLE])  # the prediction, then the people
    strays = random.random(chances.shape) < chances
    chosen = np.where(strays, zipf(random, _PHRASES, chances.size).reshape(chances.shape), agreed[:, None])
    rows = [[phrases[index] for index in row] for row in chosen.tolist()]
    for row, column in np.argwhere(strays & (random.random(chances.shape) < 0.14)):
        rows[row][column] = _SPELLINGS[random.integers(len(_SPELLINGS))].format(rows[row][column])
    # Split afresh, so that equal answers are separate strings, as they are when read from a file.
    rows = ["|".join(row).split("|") for row in rows]
    examples = [Example(index, Path("photo.jpg"), "what?", tuple(row[1:])) for index, row in enumerate(rows)]
    return examples, [row[0] for row in rows]


def our_scores(examples: list[Example], predictions: list[str]) -> np.ndarray:
    """From cold caches, as a command starts."""
    for function in vars(rules).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()
    return rules.score_answers(examples, predictions, "current")


def official_scores(examples: list[Example], predictions: list[str]) -> list[float]:
    return [official_score(given, example.answers) for example, given in zip(examples, predictions, strict=True)]


def scoring(inputs: Inputs) -> float:
    """Always on generated answers: `inputs` has no predictions, and often one answer to a question."""
    data = generated_answers()
    np.testing.assert_allclose(our_scores(*data), official_scores(*data), rtol=0, atol=1e-12)
    contestants = {
        "vqa-tf": lambda: len(our_scores(*data)),
        "the official rule, answer by answer": lambda: len(official_scores(*data)),
    }
    return race("questions", contestants, seconds=1)
