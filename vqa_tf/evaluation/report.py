"""Rendering an evaluation as one self-contained HTML page."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from vqa_tf.core.manifest import MANIFEST
from vqa_tf.data.example import expected_answer
from vqa_tf.evaluation.curves import training_charts
from vqa_tf.evaluation.gallery import Card, NovelHighlighter, gallery, sample_cards
from vqa_tf.evaluation.scoring import AnswerSource, Evaluated
from vqa_tf.evaluation.summary import Groups
from vqa_tf.evaluation.summary_text import LABELS, distinct_coverages, overall_part, scope_notes, verdict
from vqa_tf.text.english import Mentions

_MAX_CONFUSIONS = 10
_MAX_WEAK_SPOTS = 8
_CARDS_PER_WEAK_SPOT = 4
_CONFUSIONS_PER_WEAK_SPOT = 3

_RULE_MEANINGS = {
    "normalized": "An answer is right if it is one of the true answers, however it is spelt: “Two.” counts as “2”.",
    "exact": "An answer is right if it is one of the true answers, apart from case and spacing.",
    "current": "An answer earns 0.3 for each of ten people who gave it, up to 1, as in the official VQA metric.",
    "legacy": "An answer earns 0.3 for each of ten people who gave it, up to 1, as in the VQA metric before 2021.",
    "three-of-ten": "An answer is right if at least three people gave it.",
    "current and normalized": "Rows with ten answers get the official VQA metric. On others, any true answer is right.",
}


def report_page(
    data: Path,
    names: Sequence[str],
    sources: Sequence[AnswerSource],
    evaluated: Sequence[Evaluated],
    summary: dict[str, Any],
    groups: Groups,
    novel_words: Mentions | None,
) -> str:
    """Return the HTML report on one source of answers, or on two, which the page calls A and B."""
    summaries = [summary, summary["against"]] if "against" in summary else [summary]
    all_rows = np.arange(len(evaluated[0].examples))
    sides = [
        {"label": label, "name": name, "summary": side_summary, "confusions": commonest_confusions(result, all_rows)}
        for label, name, side_summary, result in zip("AB", names, summaries, evaluated, strict=False)
    ]
    folders = {
        label: source
        for label, source in zip("AB", sources, strict=False)
        if isinstance(source, Path) and (source / MANIFEST).is_file()
    }
    highlighter = NovelHighlighter(
        novel_words, [result.answerer.unknown_words for result in evaluated if result.answerer]
    )
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"overall_part": overall_part, "verdict": verdict, "distinct_coverages": distinct_coverages}
    templates.globals["labels"] = LABELS
    types = sorted(
        groups.question_types, key=lambda name: -(1 - evaluated[0].accuracies[groups.question_types[name]]).sum()
    )
    return templates.get_template("report.html").render(
        data=data.name,
        sides=sides,
        summary=summary,
        difference=summary.get("difference"),
        measure=_measure(summary),
        rule_meaning=_RULE_MEANINGS[summary["rule"]],
        question_types=types,
        weak_spots=_weak_spots({name: groups.question_types[name] for name in types}, evaluated, highlighter),
        notes=scope_notes(summary),
        charts=training_charts(folders),
        highlighter=highlighter,
        sections=gallery(evaluated, highlighter),
    )


def _measure(summary: dict[str, Any]) -> str:
    """Return the name of what the headline's figure measures."""
    measure = "VQA accuracy" if summary["rule"] in ("current", "legacy") else "accuracy"
    if not (by_model := summary.get("model_labelled")):
        return measure
    models = " and ".join(by_model)
    return f"agreement with {models}" + ("" if sum(by_model.values()) == summary["questions"] else " and with people")


@dataclass(frozen=True)
class WeakSpot:
    """A question type on which the first model loses points, with its mistakes."""

    name: str
    wrong: int
    confusions: list[Confusion]
    cards: list[Card]


def _weak_spots(
    types: Mapping[str, np.ndarray], evaluated: Sequence[Evaluated], highlighter: NovelHighlighter
) -> list[WeakSpot]:
    """Return the first few of the question types that have a wrong answer."""
    wrong = {name: rows[~evaluated[0].right[rows]] for name, rows in types.items()}
    return [
        WeakSpot(
            name,
            len(wrong[name]),
            commonest_confusions(evaluated[0], types[name])[:_CONFUSIONS_PER_WEAK_SPOT],
            sample_cards(wrong[name], evaluated, highlighter, _CARDS_PER_WEAK_SPOT),
        )
        for name in [name for name in types if len(wrong[name])][:_MAX_WEAK_SPOTS]
    ]


@dataclass(frozen=True)
class Confusion:
    """A wrong prediction, with the answer that was expected and how often the pair occurred."""

    expected: str
    predicted: str
    count: int
    share: float
    """`count` as a percentage of the questions with that expected answer."""


def commonest_confusions(evaluated: Evaluated, rows: np.ndarray) -> list[Confusion]:
    """Return the commonest mistakes in the rows. Predictions keep their spelling, which a rule may count as wrong."""
    expected = {row: expected_answer(evaluated.examples[row]) for row in rows.tolist()}
    asked = Counter(expected.values())
    pairs = Counter((expected[row], evaluated.answers[row]) for row in rows[~evaluated.right[rows]].tolist())
    return [
        Confusion(answer, predicted, count, 100 * count / asked[answer])
        for (answer, predicted), count in pairs.most_common(_MAX_CONFUSIONS)
    ]
