"""Finding every bad row and photo at once, before any slow work."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vqa_tf.errors import UserError
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import NO_ANSWER, QuestionFile, read_questions
from vqa_tf.features.catalogue import feature_sources
from vqa_tf.features.source import FeatureSource
from vqa_tf.images.photos import photo_problem
from vqa_tf.progress import progress
from vqa_tf.settings.data import DataSettings
from vqa_tf.text.answers import count_answers
from vqa_tf.text.tokenizer import tokenize

_MOST_SHOWN = 200


@dataclass(frozen=True)
class CheckReport:
    problems: list[str]
    questions: int
    photos: int
    words: int
    answers: int
    commonest_answers: list[tuple[str, int]]

    def __str__(self) -> str:
        commonest = ", ".join(f"{answer} ({count:,})" for answer, count in self.commonest_answers)
        summary = (
            f"{self.questions:,} good questions about {self.photos:,} photos, "
            f"with {self.words:,} different words and {self.answers:,} different answers."
        )
        return "\n".join([*self.problems, summary, *([f"Commonest answers: {commonest}"] if commonest else [])])


def check(data: str | Path, *, features: str | None = None, **settings: Any) -> CheckReport:
    """Every bad row and photo of a file, and a summary of the rest. `settings` are `DataSettings`."""
    file = read_questions(Path(data), DataSettings.of(settings))
    images = distinct_images(file.examples)
    vector_files = [source for source in feature_sources(features or "none") if not source.preparation]
    bad_photos = _feature_problems(images, vector_files) if vector_files else photo_problems(images)
    problems = file.problems + _by_row(file.examples, bad_photos)
    good = [example for example in file.examples if example.image not in bad_photos]
    if any(example.answers for example in file.examples):
        problems += [f"{example.origin}: {NO_ANSWER}." for example in file.examples if not example.answers]
        good = [example for example in good if example.answers]
    answers = count_answers(answer for example in good for answer in example.answers)
    words = {word for example in good for word in tokenize(example.question)}
    return CheckReport(
        problems, len(good), len(distinct_images(good)), len(words), len(answers), answers.most_common(10)
    )


def good_examples(
    files: Sequence[QuestionFile], sources: Sequence[FeatureSource] = (), *, decode_all: bool = False
) -> list[list[Example]]:
    """The files' examples, or one error that lists all their problems.

    Only photos that `sources` have yet to store are checked, or all of them with `decode_all`.
    """
    problems = []
    for file in files:
        images = distinct_images(file.examples)
        bad_photos = _feature_problems(images, sources) | photo_problems(images if decode_all else [])
        problems += file.problems + _by_row(file.examples, bad_photos)
    if len(problems) > _MOST_SHOWN:
        problems[_MOST_SHOWN:] = [f"{len(problems) - _MOST_SHOWN:,} more; `vqa-tf check` lists them all."]
    if problems:
        raise UserError("\n".join(problems))
    return [file.examples for file in files]


def distinct_images(examples: Iterable[Example]) -> list[Path]:
    return list(dict.fromkeys(example.image for example in examples))


def photo_problems(images: Sequence[Path]) -> dict[Path, str]:
    problems: dict[Path, str] = {}
    with ThreadPoolExecutor() as pool, progress("checking photos", total=len(images), unit="photo") as bar:
        # Only some are queued, so that Ctrl-C does not wait for the rest.
        for image, problem in zip(images, pool.map(photo_problem, images, buffersize=256), strict=True):
            if problem:
                problems[image] = problem
            bar.update()
    return problems


def _feature_problems(images: Sequence[Path], sources: Sequence[FeatureSource]) -> dict[Path, str]:
    problems: dict[Path, str] = {}
    to_decode: dict[Path, None] = {}
    for source in sources:
        problems |= source.problems(images)
        if source.preparation:
            to_decode |= dict.fromkeys(source.unstored(images, ["vector"]))
    return problems | photo_problems(list(to_decode))


def _by_row(examples: Iterable[Example], bad_photos: dict[Path, str]) -> list[str]:
    bad = (example for example in examples if example.image in bad_photos) if bad_photos else ()
    return [f"{example.origin}: {bad_photos[example.image]}" for example in bad]
