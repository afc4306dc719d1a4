"""The one interface through which every command gets answers, whatever `--model` names."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vqa_tf.core.arrays import chunked, factorize
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.data.checking import photo_problems, valid_examples
from vqa_tf.data.example import Example
from vqa_tf.data.images import Photo
from vqa_tf.data.reading import QuestionFile
from vqa_tf.data.splitting import TrainingHashes

if TYPE_CHECKING:
    from vqa_tf.answering.attention import Attention

NOT_SURE = "not sure"
_MAX_BATCH_ROWS = 256
_MAX_NAMED_CHOICES = 10


@dataclass(frozen=True, eq=False)
class Query:
    """A question about a photo.

    Attributes:
        photo: A file's path or its bytes.
        question: The question's text.
        choices: The answers to choose among. With none, the question is open-ended.
        features: The photo's features by input name, in place of `photo`. See `Answerer.feature_shapes`.
    """

    photo: Photo
    question: str
    choices: tuple[str, ...] = ()
    features: Mapping[str, np.ndarray] | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    """A possible answer, with the model's estimate from 0 to 1 of the probability that it is right.

    The score is None only for a remote model whose server gives no log-probabilities.
    """

    answer: str
    score: float | None


@dataclass(slots=True)
class Ranking:
    """A model's answers to one query.

    Attributes:
        candidates: The best answers, best first. It is empty if none of the query's choices could be scored.
        unscored: The query's choices that the model cannot score.
        all_scores: A classifier's score for each of its `answers`. `answer_examples` leaves it out.
        attention: Where the model looked, if that was asked for.
        note: What was changed in reading the question, or why it was declined.
        is_declined: True if the model could not read the question. It then has no candidates.
    """

    candidates: list[Candidate]
    unscored: Sequence[str] = ()
    all_scores: np.ndarray | None = None
    attention: Attention | None = None
    note: str | None = None
    is_declined: bool = False

    def is_sure(self, min_score: float) -> bool:
        """Return False if the question was declined, or if the best answer or its lack scores below `min_score`."""
        if self.is_declined:
            return False
        score = self.candidates[0].score if self.candidates else 0
        if score is None and min_score:
            raise UserError("This model's server gives no scores; leave --min-score out.")
        return score is None or score >= min_score

    def best_answer(self, min_score: float = 0) -> str:
        """Return the best answer, "not sure" if it is not `is_sure`, or an empty text if there is none."""
        if not self.is_sure(min_score):
            return NOT_SURE
        return self.candidates[0].answer if self.candidates else ""


class Answerer(ABC):
    """Anything that answers questions about photos. One thread at a time may use it.

    A subclass needs only `answer`. A model that scores a fixed list of answers derives from `Classifier`.

    Attributes:
        name: What the `model` column of a table calls it.
        photos_per_batch: The number of photos that a long job asks about between two saves of its progress.
    """

    name = "model"
    photos_per_batch = 16

    @abstractmethod
    def answer(self, queries: Sequence[Query], top: int, *, explain: bool = False) -> list[Ranking]:
        """Return up to `top` answers to each query. No query's answers depend on the other queries.

        Args:
            queries: Questions and their photos. A photo that several of them share is encoded once.
            top: The largest number of candidates in a ranking.
            explain: Also return each query's attention. It needs `has_attention`.

        Raises:
            UserError: A photo cannot be read.
        """

    def answer_examples(self, examples: Sequence[Example], top: int) -> Iterator[tuple[np.ndarray, list[Ranking]]]:
        """Answer a whole file. Yields positions in `examples` with their rankings, in batches and in any order."""
        for rows in batches_by_photo(examples, self.photos_per_batch):
            batch = (examples[row] for row in rows)
            yield rows, self.answer([Query(row.image, row.question, row.choices) for row in batch], top)

    def bad_photos(self, images: Sequence[Path]) -> dict[Path, str]:
        """Return the problem with each photo that the model cannot use."""
        return photo_problems(images)

    def valid_examples(self, file: QuestionFile) -> list[Example]:
        """Return the file's examples, or raise one error that names every row that could not be answered."""
        return valid_examples([file], self.bad_photos)[0]

    def as_written(self) -> Answerer:
        """Return this model without its shortening, mending and declining of questions."""
        return self

    def unknown_words(self, question: str) -> list[str]:
        """Return the words of `question` that the model does not know."""
        return []

    @property
    def fingerprint(self) -> str:
        """Text that differs whenever the answers would, so that a job never resumes with another model's."""
        return self.name

    @property
    def answers(self) -> Sequence[str]:
        """The fixed list that `Ranking.all_scores` refers to. It is empty for a model that writes its answers."""
        return ()

    @property
    def trained_on(self) -> TrainingHashes | None:
        """Hashes of the training rows, if they are known."""
        return None

    @property
    def has_attention(self) -> bool:
        """True if `answer` can explain itself."""
        return False

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shapes of `Query.features` by input name. It is empty if the model takes only photos."""
        return {}


def batches_by_photo(examples: Sequence[Example], photos: int) -> Iterator[np.ndarray]:
    """Yield positions in `examples`, in batches that each hold the questions about up to `photos` photos."""
    images, photo = factorize(example.image for example in examples)
    order = np.argsort(photo, kind="stable")
    for rows in np.split(order, np.searchsorted(photo[order], range(photos, len(images), photos))):
        yield from chunked(rows, _MAX_BATCH_ROWS)


def log_unscored(choices: Sequence[str]) -> None:
    """Tell the user which choices were left out, if any were."""
    if distinct := list(dict.fromkeys(choices)):
        shown, hidden = distinct[:_MAX_NAMED_CHOICES], len(distinct) - _MAX_NAMED_CHOICES
        more = f" and {hidden:,} more" if hidden > 0 else ""
        log(f"the model cannot score these choices: {', '.join(map(repr, shown))}{more}")


def note_line(question: str, ranking: Ranking) -> str:
    """Return a line that says how a question was read, or why it was declined."""
    shown = repr(textwrap.shorten(question, 60, placeholder="..."))
    return f"{shown}{f' gets {NOT_SURE!r}' if ranking.is_declined else ''}: {ranking.note}"
