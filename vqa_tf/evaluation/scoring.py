"""Getting answers to the same rows from each model or results file, and scoring them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vqa_tf.answering.answerer import NOT_SURE, Answerer
from vqa_tf.answering.loading import load_for
from vqa_tf.answering.predict import rank_examples
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.example import Example
from vqa_tf.data.reading import QuestionFile
from vqa_tf.data.splitting import overruled_labels
from vqa_tf.evaluation.results import match_results
from vqa_tf.evaluation.rules import normalized, score_answers
from vqa_tf.settings.answering import EvaluateSettings

AnswerSource = Answerer | Path | str  # an open model, a model's folder, a results file, or a large model's name

_MIN_RIGHT_ACCURACY = 0.5


@dataclass(frozen=True)
class Evaluated:
    """The answers of one model or results file, with the accuracy of each from 0 to 1."""

    examples: list[Example]
    answers: list[str]
    accuracies: np.ndarray
    withheld: np.ndarray
    """For each row, True if `--min-score` held its answer back, or a results file gives none."""
    left_out: int
    """The number of rows left out because one of the models was trained on them."""
    coverage: float | None = None
    """The percentage of the questions that a results file answers."""
    answerer: Answerer | None = None
    confidences: np.ndarray | None = None
    unthresholded_accuracies: np.ndarray | None = None
    """The accuracies before `--min-score` sets those of withheld answers to 0. Calibration uses these."""
    min_score: float = 0

    @functools.cached_property
    def right(self) -> np.ndarray:
        """For each row, True if its accuracy is at least one half."""
        return self.accuracies >= _MIN_RIGHT_ACCURACY


def score_sources(file: QuestionFile, sources: Sequence[AnswerSource], settings: EvaluateSettings) -> list[Evaluated]:
    """Score each source on the rows that none was trained on. With `settings.results`, the first is that file."""
    examples, models = file.examples, sources[1:] if settings.results else sources
    if settings.results:
        valid_examples([file])
        matched = match_results(settings.results, file)
        examples, results = [examples[row] for row in matched], list(matched.values())
        if not settings.open_ended:
            _log_other_than_choices(settings.results, examples, results)
        if settings.min_score:
            log(f"--min-score does not apply to {settings.results}; give it to `predict` instead")
    if settings.open_ended:
        examples = [example._replace(choices=()) for example in examples]
    answerers = [load_for(model, settings) for model in models]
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
        accuracies = score_answers(kept, answers, settings.rule)
        withheld = np.array([answer in ("", NOT_SURE) for answer in answers]) & (accuracies == 0)
        evaluated.insert(0, Evaluated(kept, answers, accuracies, withheld, left_out, coverage))
    return evaluated


def _log_other_than_choices(path: Path, examples: Sequence[Example], answers: Sequence[str]) -> None:
    """Warn of answers that are none of their row's choices, as when a tool gives letters."""
    others = [
        answer
        for example, answer in zip(examples, answers, strict=True)
        if example.choices and answer and not normalized(answer, example.choices)
    ]
    if others:
        log(f"{len(others):,} of the answers in {path}, such as {others[0][:40]!r}, are not the text of a choice")


def _score_model(answerer: Answerer, examples: list[Example], left_out: int, settings: EvaluateSettings) -> Evaluated:
    rankings = rank_examples(answerer, examples)
    accuracies = score_answers(examples, [ranking.best_answer() for ranking in rankings], settings.rule)
    scores = [ranking.candidates[0].score if ranking.candidates else 0 for ranking in rankings]
    is_sure = np.array([ranking.is_sure(settings.min_score) for ranking in rankings])
    return Evaluated(
        examples,
        [ranking.best_answer(settings.min_score) for ranking in rankings],
        accuracies * is_sure,
        ~is_sure,
        left_out,
        answerer=answerer,
        confidences=None if None in scores else np.array(scores, float),
        unthresholded_accuracies=accuracies,
        min_score=settings.min_score,
    )
