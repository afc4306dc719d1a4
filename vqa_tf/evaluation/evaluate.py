"""`evaluate`: how good a model or a results file is."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.loading import ModelLike, is_named, model_folder
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import bytes_digest, digest, file_digest
from vqa_tf.core.manifest import MANIFEST, folder_digest
from vqa_tf.core.outputs import check_writable, write_text
from vqa_tf.data.checking import distinct_images
from vqa_tf.data.reading import QuestionFile, read_questions
from vqa_tf.evaluation.scoring import Contender, mark
from vqa_tf.evaluation.summary import Groups, compare, summarize
from vqa_tf.settings.answering import EvaluateSettings
from vqa_tf.settings.options import EvaluateOptions
from vqa_tf.text.english import English, Mentions, nltk_english, only_novel_nouns
from vqa_tf.text.word_lists import read_phrases


def evaluate(
    data: str | Path, model: ModelLike = None, *, english: English | None = None, **options: Unpack[EvaluateOptions]
) -> dict[str, Any]:
    """Scores in percent, as `evaluate --json` prints them. The `options` are those of `EvaluateSettings`."""
    settings = EvaluateSettings.of(options)
    novel = (read_phrases(settings.novel_words), english or nltk_english()) if settings.novel_words else None
    contenders = _contenders(model, settings)
    file = read_questions(Path(data), settings, need_answers=True)
    report = ReportFile.claim(settings.report, file, contenders, settings) if settings.report else None

    marked = mark(file, contenders, settings)
    examples, names = marked[0].examples, _names(contenders)
    groups = Groups.of(examples, only_novel_nouns([row.question for row in examples], *novel) if novel else None)
    summary = summarize(marked[0], groups, settings.rule)
    if settings.against:
        summary["model"] = names[0]
        summary["against"] = {"model": names[1]} | summarize(marked[1], groups, settings.rule)
        summary["difference"] = compare(marked[0].marks, marked[1].marks, groups)
    if report:
        from vqa_tf.evaluation.report import report_page  # other runs need not wait for Jinja's import

        mentions = Mentions(*novel) if novel else None
        report.write(report_page(file.path, names, contenders, marked, summary, mentions))
    return summary


def _contenders(model: ModelLike, settings: EvaluateSettings) -> list[Contender]:
    if settings.results and model is not None:
        raise UserError("Give --model or --results, not both.")
    first = settings.results or _contender(model)
    return [first, _contender(settings.against)] if settings.against else [first]


def _contender(model: ModelLike) -> Contender:
    if isinstance(model, Answerer):
        return model
    return Path("blip") if is_named(model, "blip") else model_folder(model)


def _names(contenders: Sequence[Contender]) -> list[str]:
    """Reports get passed on, so they show the folders above a model only if two names would be the same."""
    names = [each.absolute().name if isinstance(each, Path) else "the loaded model" for each in contenders]
    return names if len(set(names)) == len(names) else list(map(str, contenders))


_SEAL = "<!-- vqa-tf report "


@dataclass(frozen=True)
class ReportFile:
    path: Path
    inputs: str
    """A digest of what the report is made from."""
    overwrite: bool

    @classmethod
    def claim(
        cls, path: Path, file: QuestionFile, contenders: Sequence[Contender], settings: EvaluateSettings
    ) -> ReportFile:
        """Refuses a path that holds anything but this very report, unless the settings say to overwrite."""
        if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"--report {path} is not an HTML file; name one, such as report.html.")
        report = cls(path, _inputs_digest(file, contenders, settings), settings.overwrite)
        if path.exists() and not settings.overwrite:
            text = path.read_bytes().decode(errors="replace")
            if text != report._sealed(text.rpartition(_SEAL)[0]):
                raise UserError(f"{path} already exists with other contents; choose another name, or give --overwrite.")
        else:
            check_writable(path)
        return report

    def write(self, page: str) -> None:
        write_text(self.path, self._sealed(page), overwrite=self.overwrite)
        log(f"the report is in {self.path}")

    def _sealed(self, page: str) -> str:
        return f"{page}{_SEAL}{bytes_digest((self.inputs + page).encode(errors='replace')).hex()} -->\n"


def _inputs_digest(file: QuestionFile, contenders: Sequence[Contender], settings: EvaluateSettings) -> str:
    rows = [
        (row.id, row.image.name, row.question, row.answers, row.choices, row.question_type, row.answer_type)
        for row in file.examples
    ]
    # Reading every photo would be slow work itself. A change that keeps the size is refused on writing instead.
    large_files = [*distinct_images(file.examples), settings.precomputed]
    sizes = [path.stat().st_size if path and path.is_file() else None for path in large_files]
    sources = [(path.name, _content(path)) for path in (*contenders, settings.novel_words) if isinstance(path, Path)]
    return digest(
        [file.path.name, rows, sizes, sources, settings.model_copy(update={"overwrite": False}).without_paths()]
    )


def _content(path: Path) -> str | None:
    """None for what is neither a file nor a finished folder, which its reader will explain."""
    if path.is_file():
        return file_digest(path).hex()
    return folder_digest(path) if (path / MANIFEST).is_file() else None
