"""What a model folder and both exports have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from vqa_tf.answering.attention import Attention
from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.errors import UserError
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import QuestionFile
from vqa_tf.images.photos import Photo
from vqa_tf.numbering import number_distinct
from vqa_tf.parts import in_parts

Scored = Iterator[tuple[np.ndarray, np.ndarray]]  # positions among the examples, and their scores


class Answerer(ABC):
    """One thread at a time may use an answerer."""

    knowledge: Knowledge

    @abstractmethod
    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        """Probabilities of shape (questions, answers). There is a photo for each question; repeats are free."""

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        """One photo's inputs to `score_features`, by name. Empty if it takes none."""
        return {}

    def score_features(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> np.ndarray:
        """The same as `score`, from float32 features with a row for each question."""
        raise UserError("This export takes photos, not their features.")

    @property
    def has_attention(self) -> bool:
        return False

    def explain(self, photo: Photo, questions: Sequence[str]) -> tuple[np.ndarray, list[Attention]]:
        """The scores and each question's attention, if it `has_attention`."""
        raise NotImplementedError

    def offering(self, choices: Iterable[str]) -> Answerer:
        """An answerer that can also score `choices`, if this one is able to learn them on the spot."""
        return self

    def checked(self, file: QuestionFile) -> list[Example]:
        """The file's examples, or one error that names every row that could not be answered."""
        return good_examples([file], decode_all=True)[0]

    def score_examples(self, examples: Sequence[Example]) -> Scored:
        """The same as `score` for a whole file, some rows at a time and in any order."""
        order = np.argsort(number_distinct(example.image for example in examples)[1], kind="stable")
        for rows in in_parts(order, 48):
            batch = [examples[row] for row in rows]
            yield rows, self.score([row.image for row in batch], [row.question for row in batch])
