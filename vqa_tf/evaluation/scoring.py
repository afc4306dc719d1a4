"""Getting each contender's answers to the same rows, and marking them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.loading import load_model
from vqa_tf.answering.predict import best_answers, unless_unsure
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.example import Example
from vqa_tf.data.reading import QuestionFile
from vqa_tf.data.tables import cell_text, json_content, json_items
from vqa_tf.evaluation.rules import score_answers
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
    answerer: Answerer | None = None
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
        valid_examples([file])
        examples, results = match_results(settings.results, examples)
    answerers = [load_model(model, precomputed=settings.precomputed) for model in models]
    trained = np.zeros(len(examples), bool)
    for answerer in answerers:
        answerer.valid_examples(replace(file, examples=examples))
        if answerer.trained_on:
            trained |= answerer.trained_on.has_rows(examples)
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
        answerer=answerer,
        confidences=confidences,
        marks_if_sure=marks,
    )


def match_results(path: Path, examples: Sequence[Example]) -> tuple[list[Example], list[str]]:
    """The examples that the file answers, and its answers to them."""
    answers: dict[str, str] = {}
    for place, item in json_items(path, json_content(path)):
        if not isinstance(item, dict) or "question_id" not in item or "answer" not in item:
            raise UserError(f"{path} {place} needs a question_id and an answer.")
        identifier, answer = cell_text(item["question_id"]), item["answer"]
        if identifier in answers:
            raise UserError(f"{path} {place} answers question {identifier} a second time; keep one.")
        answers[identifier] = answer if isinstance(answer, str) else cell_text(answer)
    covered = [example for example in examples if str(example.id) in answers]
    if not covered:
        raise UserError(f"{path} answers none of these questions; its question_ids must be theirs.")
    if strangers := len(answers) - len(covered):
        log(f"ignoring {strangers:,} results in {path} whose question_id is not among the questions")
    return covered, [answers[str(example.id)] for example in covered]
