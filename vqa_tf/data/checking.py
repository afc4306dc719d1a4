"""Finding every bad row and photo at once, before any slow work."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vqa_tf.core.console import progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.data.example import Example
from vqa_tf.data.images import photo_problem
from vqa_tf.data.problems import Problem, messages
from vqa_tf.data.reading import QuestionFile

_MAX_SHOWN = 200

PhotoCheck = Callable[[Sequence[Path]], dict[Path, str]]  # returns the problem with each bad photo


def valid_examples(files: Sequence[QuestionFile], find_bad_photos: PhotoCheck | None = None) -> list[list[Example]]:
    """Return each file's examples, or raise one error that lists all their problems.

    Photos are checked only if `find_bad_photos` is given, such as `photo_problems`.
    """
    problems = []
    for file in files:
        bad_photos = find_bad_photos(distinct_images(file.examples)) if find_bad_photos else {}
        problems += file.problems + problems_by_row(file.examples, bad_photos)
    if len(problems) > _MAX_SHOWN:
        problems[_MAX_SHOWN:] = [f"{len(problems) - _MAX_SHOWN:,} more; `vqa-tf check` lists them all."]
    if problems:
        raise UserError("\n".join(problems))
    return [file.examples for file in files]


def distinct_images(examples: Iterable[Example]) -> list[Path]:
    return list(dict.fromkeys(example.image for example in examples))


def photo_problems(images: Sequence[Path]) -> dict[Path, str]:
    """Decode the photos in parallel, and return the problem with each one that cannot be used."""
    problems: dict[Path, str] = {}
    with ThreadPoolExecutor() as pool, progress_bar("checking photos", total=len(images), unit="photo") as bar:
        # Only some are queued, so that Ctrl-C does not wait for the rest.
        for image, problem in zip(images, pool.map(photo_problem, images, buffersize=256), strict=True):
            if problem:
                problems[image] = problem
            bar.update()
    return problems


def problems_by_row(examples: Sequence[Example], bad_photos: dict[Path, str]) -> list[str]:
    """Return a message for each example whose photo is in `bad_photos`, or one for each cause of very many."""
    bad = (example for example in examples if example.image in bad_photos) if bad_photos else ()
    return messages([Problem(row.origin, bad_photos[row.image], str(row.image)) for row in bad], len(examples))
