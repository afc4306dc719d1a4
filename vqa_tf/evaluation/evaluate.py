"""`evaluate`: how good a model or a results file is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.loading import ModelLike
from vqa_tf.errors import UserError
from vqa_tf.evaluation.comparison import compare
from vqa_tf.evaluation.groups import Groups
from vqa_tf.evaluation.marking import Contender, mark
from vqa_tf.evaluation.report_file import ReportFile
from vqa_tf.evaluation.summary import summarize
from vqa_tf.examples.reading import read_questions
from vqa_tf.model_names import model_folder
from vqa_tf.settings.answering import EvaluateSettings
from vqa_tf.text.english import English, nltk_english
from vqa_tf.text.nouns import Mentions, only_novel_nouns
from vqa_tf.text.word_lists import read_phrases


def evaluate(
    data: str | Path, model: ModelLike = None, *, english: English | None = None, **settings: Any
) -> dict[str, Any]:
    """Scores in percent, as `evaluate --json` prints them. `settings` are `EvaluateSettings`."""
    chosen = EvaluateSettings.of(settings)
    novel = (read_phrases(chosen.novel_words), english or nltk_english()) if chosen.novel_words else None
    contenders = _contenders(model, chosen)
    file = read_questions(Path(data), chosen, need_answers=True)
    report = ReportFile.claim(chosen.report, file, contenders, chosen) if chosen.report else None

    marked = mark(file, contenders, chosen)
    examples, names = marked[0].examples, _names(contenders)
    groups = Groups.of(examples, only_novel_nouns([row.question for row in examples], *novel) if novel else None)
    summary = summarize(marked[0], groups, chosen.rule)
    if chosen.against:
        summary["model"] = names[0]
        summary["against"] = {"model": names[1]} | summarize(marked[1], groups, chosen.rule)
        summary["difference"] = compare(marked[0].marks, marked[1].marks, groups)
    if report:
        from vqa_tf.evaluation.report import report_page  # other runs need not wait for Jinja's import

        mentions = Mentions(*novel) if novel else None
        report.write(report_page(file.path, names, contenders, marked, summary, mentions))
    return summary


def _contenders(model: ModelLike, settings: EvaluateSettings) -> list[Contender]:
    if settings.results and model is not None:
        raise UserError("Give --model or --results, not both.")
    first = settings.results or (model if isinstance(model, Answerer) else model_folder(model))
    return [first, model_folder(settings.against)] if settings.against else [first]


def _names(contenders: Sequence[Contender]) -> list[str]:
    """Reports get passed on, so they show the folders above a model only if two names would be the same."""
    names = [each.absolute().name if isinstance(each, Path) else "the loaded model" for each in contenders]
    return names if len(set(names)) == len(names) else list(map(str, contenders))
