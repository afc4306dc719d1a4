"""From marks to the scores that `evaluate --json` prints."""

from typing import Any

import numpy as np

from vqa_tf.evaluation.groups import Groups
from vqa_tf.evaluation.marking import Marked
from vqa_tf.evaluation.rules import default_rule
from vqa_tf.evaluation.statistics import accuracy_by_coverage, calibration_error, interval, percent
from vqa_tf.examples.types import ANSWER_TYPES, expected_answer


def summarize(marked: Marked, groups: Groups, rule: str | None) -> dict[str, Any]:
    examples, marks, photos = marked.examples, marked.marks, groups.photos

    def part(rows: np.ndarray) -> dict[str, Any]:
        chosen = marks[rows]
        bounds = interval(chosen, photos[rows]) if len(chosen) else None
        return {"score": percent(chosen), "interval": bounds, "questions": len(chosen)}

    columns = {name: rows for name, rows in groups.parts.items() if name in (*ANSWER_TYPES, "novel")}
    parts = {name: part(rows) for name, rows in groups.parts.items()}
    summary: dict[str, Any] = {
        "overall": percent(marks),
        **{name: percent(marks[rows]) for name, rows in columns.items()},
        "questions": len(examples),
        "interval": interval(marks, photos),
        "rule": rule or " and ".join(sorted(set(map(default_rule, examples)))),
        "task": " and ".join(sorted({"multiple choice" if row.choices else "open-ended" for row in examples})),
    }
    if marked.coverage is not None:
        summary["coverage"] = marked.coverage
    if marked.knowledge or marked.left_out:
        summary["left_out"] = marked.left_out
    if marked.confidences is not None and marked.marks_if_sure is not None:
        summary["calibration_error"] = calibration_error(marked.confidences, marked.marks_if_sure)
        summary["by_coverage"] = accuracy_by_coverage(marked.confidences, marked.marks_if_sure)
    if marked.knowledge:
        trained_on = marked.knowledge.trained_on
        parts["answers not in training"] = part(~trained_on.has_answers(map(expected_answer, examples)))
        seen = trained_on.has_photos(examples)
        if seen.any() or "novel" in columns:
            for name, among in (("photos seen in training", seen), ("other photos", ~seen)):
                by_column = {column: percent(marks[rows][among[rows]]) for column, rows in columns.items()}
                parts[name] = part(among) | by_column
    summary["parts"] = parts
    summary["question_types"] = {name: part(rows) for name, rows in groups.question_types.items()}
    return summary
