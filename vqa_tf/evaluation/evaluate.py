"""The `evaluate` command, which measures the accuracy of a model or a results file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.loading import ModelLike, is_large_model, model_folder
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import bytes_digest, digest, file_digest
from vqa_tf.core.manifest import MANIFEST, folder_digest
from vqa_tf.core.outputs import check_writable, write_text
from vqa_tf.data.checking import distinct_images
from vqa_tf.data.photo_search import is_url
from vqa_tf.data.reading import QuestionFile, read_questions
from vqa_tf.evaluation.scoring import AnswerSource, score_sources
from vqa_tf.evaluation.summary import Groups, compare, summarize
from vqa_tf.settings.answering import EvaluateSettings
from vqa_tf.settings.options import EvaluateOptions
from vqa_tf.text.english import English, Mentions, nltk_english, only_novel_nouns
from vqa_tf.text.word_lists import read_phrases

_CHECKSUM_PREFIX = "<!-- vqa-tf report "


def evaluate(
    data: str | Path, model: ModelLike = None, *, english: English | None = None, **options: Unpack[EvaluateOptions]
) -> dict[str, Any]:
    """Measure the accuracy of a model or a results file. Rows that a model was trained on are left out.

    Args:
        data: A file of questions with their answers.
        model: What `load_model` takes or returns. By default, the newest run or else the ready model.
        english: The tagger that finds nouns for `novel_words`. By default, NLTK's.
        **options: The command's options, such as `results`, `against` and `report`.

    Returns:
        The summary that `evaluate --json` prints, with scores in percent.

    Example:
        >>> summary = vqa_tf.evaluate("test.csv", "runs/shop")
        >>> accuracy, (low, high) = summary["overall"], summary["interval"]
    """
    settings = EvaluateSettings.of(options)
    novel = (read_phrases(settings.novel_words), english or nltk_english()) if settings.novel_words else None
    if novel:  # unknown words are the point of that protocol
        settings = settings.model_copy(update={"as_written": True})
    sources = _answer_sources(model, settings)
    file = read_questions(Path(data), settings, need_answers=True)
    report = ReportFile.claim(settings.report, file, sources, settings) if settings.report else None

    evaluated = score_sources(file, sources, settings)
    examples, names = evaluated[0].examples, _names(sources, settings.remote_model)
    groups = Groups.of(examples, only_novel_nouns([row.question for row in examples], *novel) if novel else None)
    summary = summarize(evaluated[0], groups, settings.rule)
    if settings.against:
        summary["model"] = names[0]
        summary["against"] = {"model": names[1]} | summarize(evaluated[1], groups, settings.rule)
        summary["difference"] = compare(evaluated[0].accuracies, evaluated[1].accuracies, groups)
    if report:
        from vqa_tf.evaluation.report import report_page  # other runs need not wait for Jinja's import

        mentions = Mentions(*novel) if novel else None
        report.write(report_page(file.path, names, sources, evaluated, summary, groups, mentions))
    return summary


def _answer_sources(model: ModelLike, settings: EvaluateSettings) -> list[AnswerSource]:
    if settings.results and model is not None:
        raise UserError("Give --model or --results, not both.")
    first = settings.results or _answer_source(model)
    return [first, _answer_source(settings.against)] if settings.against else [first]


def _answer_source(model: ModelLike) -> AnswerSource:
    if isinstance(model, Answerer):
        return model
    return str(model) if is_large_model(model) else model_folder(model)


def _names(sources: Sequence[AnswerSource], remote_model: str | None) -> list[str]:
    """Return a name for each source. Reports get shared, so paths appear only if two names would be the same."""

    def name(source: AnswerSource) -> str:
        if isinstance(source, str):
            return str(remote_model) if is_url(source) else source
        return source.absolute().name if isinstance(source, Path) else "the loaded model"

    names = list(map(name, sources))
    return names if len(set(names)) == len(names) else list(map(str, sources))


@dataclass(frozen=True)
class ReportFile:
    """The destination of an HTML report. The file ends with a checksum, by which a repeated run recognises it."""

    path: Path
    inputs: str
    """A digest of what the report is made from."""
    overwrite: bool

    @classmethod
    def claim(
        cls, path: Path, file: QuestionFile, sources: Sequence[AnswerSource], settings: EvaluateSettings
    ) -> ReportFile:
        """Check the path before slow work. Without `overwrite`, it may hold only a report of the same inputs."""
        if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"--report {path} is not an HTML file; name one, such as report.html.")
        report = cls(path, _inputs_digest(file, sources, settings), settings.overwrite)
        if path.exists() and not settings.overwrite:
            text = path.read_bytes().decode(errors="replace")
            if text != report._with_checksum(text.rpartition(_CHECKSUM_PREFIX)[0]):
                raise UserError(f"{path} already exists with other contents; choose another name, or give --overwrite.")
        else:
            check_writable(path)
        return report

    def write(self, page: str) -> None:
        write_text(self.path, self._with_checksum(page), overwrite=self.overwrite)
        log(f"the report is in {self.path}")

    def _with_checksum(self, page: str) -> str:
        return f"{page}{_CHECKSUM_PREFIX}{bytes_digest((self.inputs + page).encode(errors='replace')).hex()} -->\n"


def _inputs_digest(file: QuestionFile, sources: Sequence[AnswerSource], settings: EvaluateSettings) -> str:
    rows = [
        (row.id, row.image.name, row.question, row.answers, row.choices, row.question_type, row.answer_type, row.model)
        for row in file.examples
    ]
    # Reading every photo would be slow work itself. A change that keeps the size is refused on writing instead.
    large_files = [*distinct_images(file.examples), settings.precomputed]
    sizes = [path.stat().st_size if path and path.is_file() else None for path in large_files]
    contents = [
        (path.name, _content_digest(path)) for path in (*sources, settings.novel_words) if isinstance(path, Path)
    ]
    large_models = [source for source in sources if isinstance(source, str)]
    return digest(
        [
            file.path.name,
            large_models,
            rows,
            sizes,
            contents,
            settings.model_copy(update={"overwrite": False}).without_paths(),
        ]
    )


def _content_digest(path: Path) -> str | None:
    """Return the digest of a file or a finished folder. Anything else gives None, and fails when it is read."""
    if path.is_file():
        return file_digest(path).hex()
    return folder_digest(path) if (path / MANIFEST).is_file() else None
