"""Getting answers to the same rows from each model or results file, and scoring them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.loading import load_model
from vqa_tf.answering.predict import rank_examples
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import file_kind
from vqa_tf.data.answer_table import FORMATS, unescape_formula
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.example import Example
from vqa_tf.data.reading import QuestionFile
from vqa_tf.data.splitting import overruled_labels
from vqa_tf.data.tables import Columns, MissingColumnError, cell_text, json_content, json_items, read_records
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.settings.answering import EvaluateSettings

AnswerSource = Answerer | Path | str  # an open model, a model's folder, a results file, or a large model's name

_MIN_RIGHT_ACCURACY = 0.5


@dataclass(frozen=True)
class Evaluated:
    """The answers of one model or results file, with the accuracy of each from 0 to 1."""

    examples: list[Example]
    answers: list[str]
    accuracies: np.ndarray
    left_out: int
    """The number of rows left out because one of the models was trained on them."""
    coverage: float | None = None
    """The percentage of the questions that a results file answers."""
    answerer: Answerer | None = None
    confidences: np.ndarray | None = None
    unthresholded_accuracies: np.ndarray | None = None
    """The accuracies before `--min-score` sets those of withheld answers to 0. Calibration uses these."""

    @functools.cached_property
    def right(self) -> np.ndarray:
        """For each row, True if its accuracy is at least one half."""
        return self.accuracies >= _MIN_RIGHT_ACCURACY


def score_sources(file: QuestionFile, sources: Sequence[AnswerSource], settings: EvaluateSettings) -> list[Evaluated]:
    """Score each source on the rows that none was trained on. With `settings.results`, the first is that file."""
    examples, models = file.examples, sources[1:] if settings.results else sources
    if settings.open_ended:
        examples = [example._replace(choices=()) for example in examples]
    if settings.results:
        valid_examples([file])
        examples, results = match_results(settings.results, examples)
    answerers = [
        load_model(model, precomputed=settings.precomputed, remote_model=settings.remote_model) for model in models
    ]
    was_trained_on = np.zeros(len(examples), bool)
    for answerer in answerers:
        answerer.valid_examples(replace(file, examples=examples))
        if answerer.trained_on:
            was_trained_on |= answerer.trained_on.has_rows(examples)
    if was_trained_on.all():
        who = "The model was" if len(answerers) == 1 else "One model or the other was"
        raise UserError(f"{who} trained on every row of {file.path}; evaluate on other rows.")

    rows, left_out = np.flatnonzero(~was_trained_on & ~overruled_labels(examples)).tolist(), int(was_trained_on.sum())
    kept = [examples[row] for row in rows]
    evaluated = [_score_model(answerer, kept, left_out, settings) for answerer in answerers]
    if settings.results:
        answers, coverage = [results[row] for row in rows], round(100 * len(examples) / len(file.examples), 2)
        evaluated.insert(0, Evaluated(kept, answers, score_answers(kept, answers, settings.rule), left_out, coverage))
    return evaluated


def _score_model(answerer: Answerer, examples: list[Example], left_out: int, settings: EvaluateSettings) -> Evaluated:
    rankings = rank_examples(answerer, examples)
    accuracies = score_answers(examples, [ranking.best_answer() for ranking in rankings], settings.rule)
    scores = [ranking.candidates[0].score if ranking.candidates else 0 for ranking in rankings]
    return Evaluated(
        examples,
        [ranking.best_answer(settings.min_score) for ranking in rankings],
        accuracies * [ranking.is_sure(settings.min_score) for ranking in rankings],
        left_out,
        answerer=answerer,
        confidences=None if None in scores else np.array(scores, float),
        unthresholded_accuracies=accuracies,
    )


def match_results(path: Path, examples: Sequence[Example]) -> tuple[list[Example], list[str]]:
    """Return the examples that a results file answers, and its answers to them."""
    answers: dict[str, str] = {}
    for place, item in _result_items(path):
        if not isinstance(item, dict) or "question_id" not in item or "answer" not in item:
            raise UserError(f"{path} {place} needs a question_id and an answer.")
        identifier, answer = cell_text(item["question_id"]), item["answer"]
        if identifier in answers:
            raise UserError(f"{path} {place} answers question {identifier} a second time; keep one.")
        answers[identifier] = answer if isinstance(answer, str) else cell_text(answer)
    covered = [example for example in examples if str(example.id) in answers]
    if not covered:
        raise UserError(f"{path} answers none of these questions; its question_ids must be theirs.")
    if unmatched := len(answers) - len(covered):
        log(f"ignoring {unmatched:,} results in {path} whose question_id is not among the questions")
    return covered, [answers[str(example.id)] for example in covered]


def _result_items(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the entries of an official results file, or the rows of a table from `predict` in that form."""
    if file_kind(path) not in FORMATS:
        yield from json_items(path, json_content(path))
        return
    columns = Columns(("question_id", "answer"), lambda name: "question_id" if name.lower() == "id" else name.lower())
    try:
        for record in read_records(path, columns):
            is_csv = file_kind(path) == ".csv"
            yield (
                record.location,
                {key: unescape_formula(cell) if is_csv else cell for key, cell in record.values.items()},
            )
    except MissingColumnError:
        raise UserError(f"{path} needs an id and an answer column; `predict --out` writes such a table.") from None
