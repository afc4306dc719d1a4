"""Formatting an evaluation's summary as text for a terminal."""

from typing import Any

from vqa_tf.data.example import OTHER_QUESTIONS

# The labels of the rows whose keys in the JSON would mislead a reader.
LABELS = {"photos seen in training": "training photo, or a copy", OTHER_QUESTIONS: "(other questions)"}


def summary_text(summary: dict[str, Any], question_types: int = 10) -> str:
    """Format a summary as a table. Only the commonest `question_types` question types are shown."""
    commonest = list(summary["question_types"].items())[:question_types]
    rows = [("overall", overall_part(summary))]
    rows += [(LABELS.get(name, name), part) for name, part in summary["parts"].items()]
    rows += [(f"  {LABELS.get(name, f'{name[:50]}...')}", part) for name, part in commonest]
    width = max(30, *(len(name) for name, _ in rows))
    lines = [f"{summary['task']}, {summary['rule']} rule"]
    lines.append(f"{'':{width}}{'score':>7}{'95% interval':>16}{'questions':>11}")
    for name, part in rows:
        if part["questions"]:
            bounds = "{:.1f} to {:.1f}".format(*part["interval"])
            lines.append(f"{name:{width}}{part['score']:7.2f}{bounds:>16}{part['questions']:11,}")
    lines += scope_notes(summary)
    if "calibration_error" in summary:
        lines.append(f"Calibration error: {summary['calibration_error']:.2f} points.")
        lines += [
            f"Answering the surest {row['coverage']:g}% (--min-score {row['min_score']}) scores {row['accuracy']:.2f}."
            for row in distinct_coverages(summary)
            if row["coverage"] < 100
        ]
    if "against" in summary:
        lines += ["", *_comparison_lines(summary)]
    return "\n".join(lines)


def overall_part(summary: dict[str, Any]) -> dict[str, Any]:
    """Return the overall score in the form of the summary's `parts`."""
    return {"score": summary["overall"], "interval": summary["interval"], "questions": summary["questions"]}


def distinct_coverages(summary: dict[str, Any]) -> list[dict[str, float]]:
    """Return the rows of `by_coverage`, without the repeats that equal scores cause."""
    return list({row["coverage"]: row for row in summary["by_coverage"]}.values())


def scope_notes(summary: dict[str, Any]) -> list[str]:
    """Return a sentence for each reason that rows were not scored, or that the score is not an accuracy."""
    notes = []
    if by_model := summary.get("model_labelled"):
        count, models = sum(by_model.values()), " and ".join(by_model)
        rows = "these rows" if count == summary["questions"] else f"{count:,} of these rows"
        notes.append(f"No person has checked {rows}, so on them this measures agreement with {models}, not accuracy.")
    if summary.get("coverage", 100) < 100:
        notes.append(f"The results cover {summary['coverage']:.2f}% of the questions; only those are scored.")
    if summary.get("left_out"):
        who = "A or B" if "against" in summary else "the model"
        notes.append(f"Left out: {summary['left_out']:,} rows that {who} was trained on, with that photo or a copy.")
    sides = [("A", summary), ("B", summary["against"])] if "against" in summary else [("", summary)]
    return notes + [_withheld_note(side, label) for label, side in sides if "withheld" in side]


def _withheld_note(summary: dict[str, Any], label: str) -> str:
    count = f"{summary['withheld']:,} of {f"{label}'s" if label else 'the'} {summary['questions']:,} answers"
    if "min_score" in summary:
        note = f'With --min-score {summary["min_score"]}, {count} are "not sure" and count as wrong'
    else:
        note = f'{count} are empty or "not sure", and count as wrong'
    has_both = 0 < summary["withheld"] < summary["questions"]
    return f"{note}; the others score {summary['when_answered']:.2f}." if has_both else f"{note}."


def verdict(difference: dict[str, Any]) -> str:
    """Say which of two models is ahead, and whether the difference could be noise."""
    points, (low, high) = difference["points"], difference["interval"]
    if not difference["better"] and not difference["worse"]:
        return "A and B have the same accuracy on every question."
    if points < 0:
        low, high = -high, -low
    lead = f"{'A' if points > 0 else 'B'} is ahead by {abs(points):.2f} points" if points else "A and B are level"
    judgement = "That is more than noise." if difference["more_than_noise"] else "That could be noise."
    return f"{lead} (95% interval {low:z.2f} to {high:z.2f}). {judgement}"


def _comparison_lines(summary: dict[str, Any]) -> list[str]:
    other, difference = summary["against"], summary["difference"]
    rows = [("overall", summary["overall"], other["overall"], difference)]
    rows += [
        (name, summary["parts"][name]["score"], other["parts"][name]["score"], part)
        for name, part in difference["parts"].items()
    ]
    lines = [
        f"A is {summary['model']}; B is {other['model']}",
        f"{'':30}{'A':>7}{'B':>8}{'A - B':>9}{'95% interval':>18}",
    ]
    for name, first, second, part in rows:
        bounds = "{:+z.1f} to {:+z.1f}".format(*part["interval"])
        lines.append(f"{name:30}{first:7.2f}{second:8.2f}{part['points']:+z9.2f}{bounds:>18}")
    return [*lines, verdict(difference)]
