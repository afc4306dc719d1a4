"""An evaluation as one HTML page that needs no other file."""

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
from vqa_tf.evaluation.gallery import NovelMarker, gallery
from vqa_tf.evaluation.scoring import Contender, Marked
from vqa_tf.evaluation.summary_text import overall_part, scope_notes, verdict
from vqa_tf.text.english import Mentions


def report_page(
    data: Path,
    names: Sequence[str],
    contenders: Sequence[Contender],
    marked: Sequence[Marked],
    summary: dict[str, Any],
    novel_words: Mentions | None,
) -> str:
    """Of one contender or two, which the page calls A and B."""
    summaries = [summary, summary["against"]] if "against" in summary else [summary]
    sides = [
        {"label": label, "name": name, "summary": own, "confusions": commonest_confusions(answers)}
        for label, name, own, answers in zip("AB", names, summaries, marked, strict=False)
    ]
    folders = {
        label: contender
        for label, contender in zip("AB", contenders, strict=False)
        if isinstance(contender, Path) and (contender / MANIFEST).is_file()
    }
    marker = NovelMarker(novel_words, [each.answerer.unknown_words for each in marked if each.answerer])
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
        marker=marker,
        shelves=gallery(marked, marker),
    )


_MAX_SHOWN = 10


@dataclass(frozen=True)
class Confusion:
    expected: str
    given: str
    count: int
    share: float
    """Of the questions with that expected answer, in percent."""


def commonest_confusions(marked: Marked) -> list[Confusion]:
    """Given answers keep their spelling, since the official rules can mark "Yes" wrong against "yes"."""
    expected = list(map(expected_answer, marked.examples))
    asked = Counter(expected)
    pairs = Counter((expected[row], marked.answers[row]) for row in np.flatnonzero(~marked.right))
    return [
        Confusion(answer, given, count, 100 * count / asked[answer])
        for (answer, given), count in pairs.most_common(_MAX_SHOWN)
    ]
