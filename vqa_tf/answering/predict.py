"""`predict`: an answer to every question of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.choosing import NOT_SURE, Chooser
from vqa_tf.answering.loading import ModelLike, load_model
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import read_questions
from vqa_tf.files import require_writable, write_json
from vqa_tf.progress import progress
from vqa_tf.settings.answering import PredictSettings


def predict(data: str | Path, model: ModelLike = None, **settings: Any) -> list[dict[str, Any]]:
    """The official results format, in the order of the input. `settings` are `PredictSettings`."""
    chosen = PredictSettings.of(settings)
    if chosen.out:
        require_writable(chosen.out)
    file = read_questions(Path(data), chosen)
    answerer = load_model(model, precomputed=chosen.precomputed)
    examples = answerer.checked(file)
    answers = unless_unsure(*best_answers(answerer, examples), chosen.min_score)
    results = [{"question_id": row.id, "answer": answer} for row, answer in zip(examples, answers, strict=True)]
    if chosen.out:
        write_json(chosen.out, results, overwrite=chosen.overwrite)
    return results


def unless_unsure(answers: Sequence[str], confidences: np.ndarray, min_score: float) -> list[str]:
    return [
        answer if score >= min_score else NOT_SURE for answer, score in zip(answers, confidences.tolist(), strict=True)
    ]


def best_answers(answerer: Answerer, examples: Sequence[Example]) -> tuple[list[str], np.ndarray]:
    """Each example's answer and its score. The answer is empty if the model can score none of its choices."""
    answerer = answerer.offering(choice for example in examples for choice in example.choices)
    chooser = Chooser(answerer.knowledge.answers)
    names, has_choices = np.array(answerer.knowledge.answers, object), np.array([bool(row.choices) for row in examples])
    answers, confidences = np.empty(len(examples), object), np.zeros(len(examples))
    with progress("answering", total=len(examples), unit="question") as bar:
        for rows, batch in answerer.score_examples(examples):
            best = batch.argmax(axis=1)
            answers[rows], confidences[rows] = names[best], batch[np.arange(len(rows)), best]
            for row, scores in zip(rows[has_choices[rows]], batch[has_choices[rows]], strict=True):
                (answers[row], confidences[row]), *_ = chooser.ranked(scores, examples[row].choices, 1) or [("", 0.0)]
            bar.update(len(rows))
    chooser.name_unscored()
    return answers.tolist(), confidences
