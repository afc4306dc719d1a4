"""Rendering an evaluation as one self-contained HTML page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from vqa_tf.core.manifest import MANIFEST
from vqa_tf.data.example import expected_answer
from vqa_tf.evaluation.curves import training_charts
from vqa_tf.evaluation.gallery import NovelHighlighter, gallery
from vqa_tf.evaluation.scoring import AnswerSource, Evaluated
from vqa_tf.evaluation.summary_text import overall_part, scope_notes, verdict
from vqa_tf.text.english import Mentions

_MAX_CONFUSIONS = 10


def report_page(
    data: Path,
    names: Sequence[str],
    sources: Sequence[AnswerSource],
    evaluated: Sequence[Evaluated],
    summary: dict[str, Any],
    novel_words: Mentions | None,
) -> str:
    """Return the HTML report on one source of answers, or on two, which the page calls A and B."""
    summaries = [summary, summary["against"]] if "against" in summary else [summary]
    sides = [
        {"label": label, "name": name, "summary": side_summary, "confusions": commonest_confusions(result)}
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
    templates.filters |= {"overall_part": overall_part, "verdict": verdict}
    return templates.get_template("report.html").render(
        data=data.name,
        sides=sides,
        summary=summary,
        difference=summary.get("difference"),
        notes=scope_notes(summary),
        charts=training_charts(folders),
        highlighter=highlighter,
        sections=gallery(evaluated, highlighter),
    )


@dataclass(frozen=True)
class Confusion:
    """A wrong prediction, with the answer that was expected and how often the pair occurred."""

    expected: str
    predicted: str
    count: int
    share: float
    """`count` as a percentage of the questions with that expected answer."""


def commonest_confusions(evaluated: Evaluated) -> list[Confusion]:
    """Return the commonest mistakes. Predictions keep their spelling, since "Yes" can be wrong against "yes"."""
    expected = list(map(expected_answer, evaluated.examples))
    asked = Counter(expected)
    pairs = Counter((expected[row], evaluated.answers[row]) for row in np.flatnonzero(~evaluated.right))
    return [
        Confusion(answer, predicted, count, 100 * count / asked[answer])
        for (answer, predicted), count in pairs.most_common(_MAX_CONFUSIONS)
    ]
