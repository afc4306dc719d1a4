"""`evaluate`: how good a model or a results file is."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.answerer import number_photos
from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.answering.loading import ModelLike, load_model
from vqa_tf.answering.predict import best_answers
from vqa_tf.errors import UserError
from vqa_tf.evaluation.results_file import match_results
from vqa_tf.evaluation.rules import default_rule, score_answers
from vqa_tf.evaluation.statistics import accuracy_by_coverage, calibration_error, interval, percent
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import read_questions
from vqa_tf.examples.types import ANSWER_TYPES, answer_type, question_type
from vqa_tf.settings.answering import EvaluateSettings
from vqa_tf.text.answers import commonest_answer
from vqa_tf.text.english import English, nltk_english
from vqa_tf.text.nouns import only_novel_nouns
from vqa_tf.text.word_lists import read_phrases


@dataclass(frozen=True)
class Marked:
    """Predictions and the marks, from 0 to 1, that they got."""

    examples: list[Example]
    answers: list[str]
    marks: np.ndarray
    offered: int
    """How many questions the file holds."""
    confidences: np.ndarray | None = None
    knowledge: Knowledge | None = None

    @property
    def photos(self) -> np.ndarray:
        return number_photos([example.image for example in self.examples])[1]


def evaluate(
    data: str | Path, model: ModelLike = None, *, english: English | None = None, **settings: Any
) -> dict[str, Any]:
    """Scores in percent, as `evaluate --json` prints them. `settings` are `EvaluateSettings`."""
    chosen = EvaluateSettings.of(settings)
    novel = None
    if chosen.novel_words:
        novel = functools.partial(
            only_novel_nouns, novel_words=read_phrases(chosen.novel_words), english=english or nltk_english()
        )
    return summarize(mark(Path(data), model, chosen), chosen, novel)


def mark(data: Path, model: ModelLike, settings: EvaluateSettings) -> Marked:
    if settings.results and model is not None:
        raise UserError("Give --model or --results, not both.")
    file = read_questions(data, settings, need_answers=True)
    if settings.open_ended:
        file.examples = [replace(example, choices=()) for example in file.examples]
    if settings.results:
        examples, answers = match_results(settings.results, good_examples([file])[0])
        return Marked(examples, answers, score_answers(examples, answers, settings.rule), len(file.examples))

    answerer = load_model(model, precomputed=settings.precomputed)
    trained = answerer.knowledge.trained_on.has_rows(answerer.checked(file))
    examples = [example for example, is_trained in zip(file.examples, trained, strict=True) if not is_trained]
    if not examples:
        raise UserError(f"The model was trained on every row of {data}; evaluate it on other rows.")
    answers, confidences = best_answers(answerer, examples)
    marks = score_answers(examples, answers, settings.rule)
    return Marked(examples, answers, marks, len(file.examples), confidences, answerer.knowledge)


def summarize(
    marked: Marked, settings: EvaluateSettings, novel: Callable[[list[str]], list[bool]] | None
) -> dict[str, Any]:
    """`novel` tells which questions belong in the Novel column."""
    examples, marks, photos = marked.examples, marked.marks, marked.photos
    if marked.confidences is not None:  # "not sure" earns nothing; calibration still judges the answer withheld
        marks = marks * (marked.confidences >= settings.min_score)

    def part(rows: Any) -> dict[str, Any]:
        chosen = marks[rows]
        bounds = interval(chosen, photos[rows]) if len(chosen) else None
        return {"score": percent(chosen), "interval": bounds, "questions": len(chosen)}

    by_answer_type = _rows_by([answer_type(example) for example in examples])
    parts = {name: by_answer_type.pop(name, []) for name in ANSWER_TYPES} | by_answer_type
    if novel:
        parts["novel"] = np.flatnonzero(novel([example.question for example in examples]))
    columns = {name: rows for name, rows in parts.items() if name in (*ANSWER_TYPES, "novel")}
    summary_parts = {name: part(rows) for name, rows in parts.items()}
    summary: dict[str, Any] = {
        "overall": percent(marks),
        **{name: percent(marks[rows]) for name, rows in columns.items()},
        "questions": len(examples),
        "interval": interval(marks, photos),
        "rule": settings.rule or " and ".join(sorted(set(map(default_rule, examples)))),
        "task": " and ".join(sorted({"multiple choice" if row.choices else "open-ended" for row in examples})),
    }
    if marked.knowledge is None or marked.confidences is None:
        summary["coverage"] = round(100 * len(examples) / marked.offered, 2)
    else:
        summary["left_out"] = marked.offered - len(examples)
        summary["calibration_error"] = calibration_error(marked.confidences, marked.marks)
        summary["by_coverage"] = accuracy_by_coverage(marked.confidences, marked.marks)
        trained_on = marked.knowledge.trained_on
        had_answer = trained_on.has_answers(commonest_answer(example.answers) for example in examples)
        summary_parts["answers not in training"] = part(~had_answer)
        seen = trained_on.has_photos(examples)
        if seen.any() or novel:
            for name, among in (("photos seen in training", seen), ("other photos", ~seen)):
                by_column = {column: percent(marks[rows][among[rows]]) for column, rows in columns.items()}
                summary_parts[name] = part(among) | by_column
    summary["parts"] = summary_parts
    by_question_type = _rows_by([question_type(example) for example in examples])
    summary["question_types"] = {name: part(rows) for name, rows in by_question_type.items()}
    return summary


def _rows_by(labels: Sequence[str]) -> dict[str, Any]:
    """The rows that bear each label, commonest first."""
    rows = defaultdict(list)
    for row, label in enumerate(labels):
        rows[label].append(row)
    return dict(sorted(rows.items(), key=lambda item: -len(item[1])))
