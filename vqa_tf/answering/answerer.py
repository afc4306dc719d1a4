"""The one interface through which every command gets answers, whatever `--model` names."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vqa_tf.core.arrays import chunked, factorize
from vqa_tf.core.console import log
from vqa_tf.data.checking import photo_problems, valid_examples
from vqa_tf.data.example import Example
from vqa_tf.data.images import Photo
from vqa_tf.data.reading import QuestionFile
from vqa_tf.data.splitting import TrainingHashes

if TYPE_CHECKING:
    from vqa_tf.answering.attention import Attention

NOT_SURE = "not sure"
_BATCH_ROWS = 48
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
    """A possible answer, with the model's estimate from 0 to 1 of the probability that it is right."""

    answer: str
    score: float


@dataclass(slots=True)
class Ranking:
    """A model's answers to one query.

    Attributes:
        candidates: The best answers, best first. It is empty if none of the query's choices could be scored.
        unscored: The query's choices that the model cannot score.
        all_scores: A classifier's score for each of its `answers`. `answer_examples` leaves it out.
        attention: Where the model looked, if that was asked for.
    """

    candidates: list[Candidate]
    unscored: Sequence[str] = ()
    all_scores: np.ndarray | None = None
    attention: Attention | None = None


class Answerer(ABC):
    """Anything that answers questions about photos. One thread at a time may use it.

    A subclass needs only `answer`. A model that scores a fixed list of answers derives from `Classifier`.
    """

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
        for rows in batches_by_photo(examples):
            batch = (examples[row] for row in rows)
            yield rows, self.answer([Query(row.image, row.question, row.choices) for row in batch], top)

    def valid_examples(self, file: QuestionFile) -> list[Example]:
        """Return the file's examples, or raise one error that names every row that could not be answered."""
        return valid_examples([file], photo_problems)[0]

    def unknown_words(self, question: str) -> list[str]:
        """Return the words of `question` that the model does not know."""
        return []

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


def batches_by_photo(examples: Sequence[Example]) -> Iterator[np.ndarray]:
    """Yield positions in `examples`, in batches that keep each photo's questions next to each other."""
    return chunked(np.argsort(factorize(example.image for example in examples)[1], kind="stable"), _BATCH_ROWS)


def log_unscored(choices: Sequence[str]) -> None:
    """Tell the user which choices were left out, if any were."""
    if distinct := list(dict.fromkeys(choices)):
        shown, hidden = distinct[:_MAX_NAMED_CHOICES], len(distinct) - _MAX_NAMED_CHOICES
        more = f" and {hidden:,} more" if hidden > 0 else ""
        log(f"the model cannot score these choices: {', '.join(map(repr, shown))}{more}")
