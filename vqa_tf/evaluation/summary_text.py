"""An evaluation as text for a terminal."""

from typing import Any


def summary_text(summary: dict[str, Any], question_types: int = 10) -> str:
    """Shows only the commonest `question_types`; the summary itself holds them all."""
    overall = {"score": summary["overall"], "interval": summary["interval"], "questions": summary["questions"]}
    commonest = list(summary["question_types"].items())[:question_types]
    lines = [f"{summary['task']}, {summary['rule']} rule", f"{'':26}{'score':>7}{'95% interval':>16}{'questions':>11}"]
    for name, part in [("overall", overall), *summary["parts"].items(), *((f"  {n}...", p) for n, p in commonest)]:
        if part["questions"]:
            bounds = "{:.1f} to {:.1f}".format(*part["interval"])
            lines.append(f"{name:26}{part['score']:7.2f}{bounds:>16}{part['questions']:11,}")
    if summary.get("coverage", 100) < 100:
        lines.append(f"The results cover {summary['coverage']:.2f}% of the questions; only those are scored.")
    if summary.get("left_out"):
        lines.append(f"Left out: {summary['left_out']:,} rows that the model was trained on.")
    if "calibration_error" in summary:
        lines.append(f"Calibration error: {summary['calibration_error']:.2f} points.")
        lines += [
            f"Answering the surest {row['coverage']}% (--min-score {row['min_score']}) scores {row['accuracy']:.2f}."
            for row in summary["by_coverage"][:-1]
        ]
    return "\n".join(lines)
