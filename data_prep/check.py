"""The `check` command, which names every bad row and photo of a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from vqa_tf.core.console import log
from vqa_tf.data.checking import distinct_images, photo_problems, problems_by_row
from vqa_tf.data.reading import NO_ANSWER, read_questions
from vqa_tf.features.inputs import PhotoInputs, feature_sources
from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.options import DataOptions
from vqa_tf.text.answers import count_answers
from vqa_tf.text.tokenizer import tokenize


@dataclass(frozen=True)
class CheckReport:
    """What `check` returns: a line for each problem, and counts over the good rows."""

    problems: list[str]
    questions: int
    photos: int
    words: int
    answers: int
    commonest_answers: list[tuple[str, int]]

    def __str__(self) -> str:
        commonest = ", ".join(f"{answer} ({count:,})" for answer, count in self.commonest_answers)
        summary = (
            f"{_counted(self.questions, 'good question')} about {_counted(self.photos, 'photo')}, "
            f"with {_counted(self.words, 'different word')} and {_counted(self.answers, 'different answer')}."
        )
        return "\n".join([*self.problems, summary, *([f"Commonest answers: {commonest}"] if commonest else [])])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check(data: str | Path, *, features: str | None = None, **options: Unpack[DataOptions]) -> CheckReport:
    """Find every bad row and photo of a file, and summarise the rest.

    Args:
        data: A file of photos and questions.
        features: A file of precomputed vectors to check in place of the photos.
        **options: How to read the file, such as `images` and `column`.

    Returns:
        The problems and the counts. Bad rows do not raise an error.

    Example:
        >>> vqa_tf.check("train.csv").problems
        []
    """
    file = read_questions(Path(data), DataSettings.of(options))
    images = distinct_images(file.examples)
    vector_files = [source for source in feature_sources(features or "none") if not source.preprocessing]
    bad_photos = PhotoInputs.of(vector_files).bad_photos(images) if vector_files else photo_problems(images)
    problems = file.problems + problems_by_row(file.examples, bad_photos)
    good = [example for example in file.examples if example.image not in bad_photos]
    if any(example.answers for example in file.examples):
        problems += [
            f"{example.origin}: {NO_ANSWER}." for example in file.examples if not (example.answers or example.model)
        ]
        if declined := sum(bool(example.model and not example.answers) for example in good):
            log(f"not counting {_counted(declined, 'row')} that the model did not answer")
        good = [example for example in good if example.answers]
    answers = count_answers(answer for example in good for answer in example.answers)
    words = {word for example in good for word in tokenize(example.question)}
    return CheckReport(
        problems, len(good), len(distinct_images(good)), len(words), len(answers), answers.most_common(10)
    )
