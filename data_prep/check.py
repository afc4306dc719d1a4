"""The `check` command, which names every bad row and photo of a file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import numpy as np

from vqa_tf.core.console import log
from vqa_tf.core.hashing import photo_hash
from vqa_tf.data.checking import distinct_images, problems_by_row
from vqa_tf.data.near_copies import find_originals
from vqa_tf.data.problems import messages
from vqa_tf.data.reading import read_questions, unanswered_rows
from vqa_tf.data.signatures import photo_signatures
from vqa_tf.features.inputs import PhotoInputs, feature_sources
from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.options import DataOptions
from vqa_tf.text.answers import count_answers
from vqa_tf.text.tokenizer import tokenize

_MAX_SHOWN = 5  # of the groups of copies, and of the photos in each


@dataclass(frozen=True)
class CheckReport:
    """What `check` returns: a line for each problem, and counts over the good rows."""

    problems: list[str]
    questions: int
    photos: int
    words: int
    answers: int
    commonest_answers: list[tuple[str, int]]
    copies: list[list[Path]] = field(default_factory=list)
    """The groups of files that hold the same photo, perhaps resized or saved again. They are not problems."""

    def __str__(self) -> str:
        commonest = ", ".join(f"{answer} ({count:,})" for answer, count in self.commonest_answers)
        summary = (
            f"{_counted(self.questions, 'good question')} about {_counted(self.photos, 'photo')}, "
            f"with {_counted(self.words, 'different word')} and {_counted(self.answers, 'different answer')}."
        )
        lines = [*self.problems, summary, *([f"Commonest answers: {commonest}"] if commonest else [])]
        if self.copies:
            lines.append(
                f"{sum(map(len, self.copies)):,} files are copies of {_counted(len(self.copies), 'photo')}, "
                "and `split` and `train` keep each photo's copies together:"
            )
            groups = [", ".join(_first_few(list(map(str, group)))) for group in self.copies]
            lines += [f"  {line}" for line in _first_few(groups)]
        return "\n".join(lines)


def _first_few(texts: list[str]) -> list[str]:
    return texts if len(texts) <= _MAX_SHOWN else [*texts[:_MAX_SHOWN], f"and {len(texts) - _MAX_SHOWN:,} more"]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check(data: str | Path, *, features: str | None = None, **options: Unpack[DataOptions]) -> CheckReport:
    """Find every bad row and photo of a file, and summarise the rest.

    Args:
        data: A file of photos and questions, or a folder with a subfolder for each answer.
        features: A file of precomputed vectors to check in place of the photos.
        **options: How to read the file, such as `images` and `column`.

    Returns:
        The problems, the counts and the photos that are copies of each other. Bad rows do not raise an error.

    Example:
        >>> vqa_tf.check("train.csv").problems
        []
    """
    file = read_questions(Path(data), DataSettings.of(options))
    images = distinct_images(file.examples)
    vector_files = [source for source in feature_sources(features or "none") if not source.preprocessing]
    if vector_files:
        bad_photos, copies = PhotoInputs.of(vector_files).bad_photos(images), []
    else:
        signatures, bad_photos = photo_signatures(images)
        copies = _groups_of_copies([image for image in images if image not in bad_photos], signatures)
    problems = file.problems + problems_by_row(file.examples, bad_photos)
    good = [example for example in file.examples if example.image not in bad_photos]
    if any(example.answers for example in file.examples):
        problems += messages(unanswered_rows(file.examples), len(file.examples))
        if declined := sum(bool(example.model and not example.answers) for example in good):
            log(f"not counting {_counted(declined, 'row')} that the model did not answer")
        good = [example for example in good if example.answers]
    answers = count_answers(answer for example in good for answer in example.answers)
    words = {word for example in good for word in tokenize(example.question)}
    return CheckReport(
        problems, len(good), len(distinct_images(good)), len(words), len(answers), answers.most_common(10), copies
    )


def _groups_of_copies(images: list[Path], signatures: np.ndarray) -> list[list[Path]]:
    """Return the groups of two or more files that hold one photo, in the order of `images`."""
    hashes = np.frombuffer(b"".join(map(photo_hash, images)), "<u8")
    originals = find_originals(signatures, images)[np.searchsorted(signatures["photo"], hashes)]
    groups: dict[int, list[Path]] = {}
    for image, original in zip(images, originals.tolist(), strict=True):
        groups.setdefault(original, []).append(image)
    return [group for group in groups.values() if len(group) > 1]
