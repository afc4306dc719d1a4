"""An evaluation as one HTML page that needs no other file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from vqa_tf.evaluation.confusions import commonest_confusions
from vqa_tf.evaluation.curves import training_charts
from vqa_tf.evaluation.gallery import gallery
from vqa_tf.evaluation.marking import Contender, Marked
from vqa_tf.evaluation.novel_marks import NovelMarker
from vqa_tf.evaluation.summary_text import overall_part, scope_notes, verdict
from vqa_tf.text.nouns import Mentions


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
        if isinstance(contender, Path) and contender.is_dir()
    }
    marker = NovelMarker(novel_words, [each.knowledge.vocabulary for each in marked if each.knowledge])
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
