"""Where a report goes. Its last line tells, before any slow work, whether a repeat would write the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vqa_tf.errors import UserError
from vqa_tf.evaluation.marking import Contender
from vqa_tf.examples.checking import distinct_images
from vqa_tf.examples.reading import QuestionFile
from vqa_tf.files import require_writable, write_text
from vqa_tf.hashing import bytes_digest, digest, file_digest, folder_digest
from vqa_tf.manifest import MANIFEST
from vqa_tf.progress import say
from vqa_tf.settings.answering import EvaluateSettings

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
            require_writable(path)
        return report

    def write(self, page: str) -> None:
        write_text(self.path, self._sealed(page), overwrite=self.overwrite)
        say(f"the report is in {self.path}")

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
    return digest([file.path.name, rows, sizes, sources, replace(settings, overwrite=False).without_paths()])


def _content(path: Path) -> str | None:
    """None for what is neither a file nor a finished folder, which its reader will explain."""
    if path.is_file():
        return file_digest(path).hex()
    return folder_digest(path) if (path / MANIFEST).is_file() else None
