"""`predict`: an answer to every question of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vqa_tf.answering.answerer import NOT_SURE, Answerer, log_unscored
from vqa_tf.answering.loading import ModelLike, load_model
from vqa_tf.core.console import progress_bar
from vqa_tf.core.outputs import check_writable, write_json
from vqa_tf.data.example import Example
from vqa_tf.data.reading import read_questions
from vqa_tf.settings.answering import PredictSettings
from vqa_tf.settings.options import PredictOptions


def predict(data: str | Path, model: ModelLike = None, **options: Unpack[PredictOptions]) -> list[dict[str, Any]]:
    """The official results format, in the order of the input. The `options` are those of `PredictSettings`."""
    settings = PredictSettings.of(options)
    if settings.out:
        check_writable(settings.out)
    file = read_questions(Path(data), settings)
    answerer = load_model(model, precomputed=settings.precomputed)
    examples = answerer.valid_examples(file)
    answers = unless_unsure(*best_answers(answerer, examples), settings.min_score)
    results = [{"question_id": row.id, "answer": answer} for row, answer in zip(examples, answers, strict=True)]
    if settings.out:
        write_json(settings.out, results, overwrite=settings.overwrite)
    return results


def unless_unsure(answers: Sequence[str], confidences: np.ndarray, min_score: float) -> list[str]:
    return [
        answer if score >= min_score else NOT_SURE for answer, score in zip(answers, confidences.tolist(), strict=True)
    ]


def best_answers(answerer: Answerer, examples: Sequence[Example]) -> tuple[list[str], np.ndarray]:
    """Return each example's answer and its score. The answer is empty if the model can score none of its choices."""
    answers, scores = [""] * len(examples), [0.0] * len(examples)
    unscored: list[str] = []
    with progress_bar("answering", total=len(examples), unit="question") as bar:
        for rows, rankings in answerer.answer_examples(examples, top=1):
            for row, ranking in zip(rows.tolist(), rankings, strict=True):
                unscored += ranking.unscored
                for best in ranking.candidates:
                    answers[row], scores[row] = best.answer, best.score
            bar.update(len(rows))
    log_unscored(unscored)
    return answers, np.array(scores)
