"""Getting each contender's answers to the same rows, and marking them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.answering.loading import load_model
from vqa_tf.answering.predict import best_answers, unless_unsure
from vqa_tf.errors import UserError
from vqa_tf.evaluation.results_file import match_results
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import QuestionFile
from vqa_tf.settings.answering import EvaluateSettings

Contender = Answerer | Path  # an open model, a model's folder or a results file

_RIGHT = 0.5


@dataclass(frozen=True)
class Marked:
    """One contender's answers and the marks, from 0 to 1, that they got."""

    examples: list[Example]
    answers: list[str]
    marks: np.ndarray
    left_out: int
    """Rows that a contender was trained on."""
    coverage: float | None = None
    """The percentage of the questions that a results file answers."""
    knowledge: Knowledge | None = None
    confidences: np.ndarray | None = None
    marks_if_sure: np.ndarray | None = None
    """An answer withheld by `--min-score` earns nothing, but calibration still judges it."""

    @functools.cached_property
    def right(self) -> np.ndarray:
        return self.marks >= _RIGHT


def mark(file: QuestionFile, contenders: Sequence[Contender], settings: EvaluateSettings) -> list[Marked]:
    """Only on rows that no contender was trained on. With `settings.results`, the first is that file."""
    examples, models = file.examples, contenders[1:] if settings.results else contenders
    if settings.open_ended:
        examples = [example._replace(choices=()) for example in examples]
    if settings.results:
        good_examples([file])
        examples, results = match_results(settings.results, examples)
    answerers = [load_model(model, precomputed=settings.precomputed) for model in models]
    trained = np.zeros(len(examples), bool)
    for answerer in answerers:
        trained |= answerer.knowledge.trained_on.has_rows(answerer.checked(replace(file, examples=examples)))
    if trained.all():
        who = "The model was" if len(answerers) == 1 else "One model or the other was"
        raise UserError(f"{who} trained on every row of {file.path}; evaluate on other rows.")

    rows, left_out = np.flatnonzero(~trained).tolist(), int(trained.sum())
    kept = [examples[row] for row in rows]
    marked = [_mark_model(answerer, kept, left_out, settings) for answerer in answerers]
    if settings.results:
        answers, coverage = [results[row] for row in rows], round(100 * len(examples) / len(file.examples), 2)
        marked.insert(0, Marked(kept, answers, score_answers(kept, answers, settings.rule), left_out, coverage))
    return marked


def _mark_model(answerer: Answerer, examples: list[Example], left_out: int, settings: EvaluateSettings) -> Marked:
    answers, confidences = best_answers(answerer, examples)
    marks = score_answers(examples, answers, settings.rule)
    return Marked(
        examples,
        unless_unsure(answers, confidences, settings.min_score),
        marks * (confidences >= settings.min_score),
        left_out,
        knowledge=answerer.knowledge,
        confidences=confidences,
        marks_if_sure=marks,
    )
