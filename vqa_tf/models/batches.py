"""Questions as arrays, and the batches that a network takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vqa_tf.examples.example import Example
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.features.shelf import Rows
from vqa_tf.numbering import number_distinct
from vqa_tf.parts import in_parts
from vqa_tf.text.vocabulary import Vocabulary

_MOST_QUESTIONS = 3500
_MOST_FEATURE_VALUES = 1 << 22

Batch = dict[str, np.ndarray]


@dataclass(frozen=True)
class Encoded:
    tokens: np.ndarray  # (questions, max_words)
    photo: np.ndarray  # (questions,), positions in each of `features`
    features: dict[str, Rows]

    @classmethod
    def of(cls, examples: Sequence[Example], vocabulary: Vocabulary, max_words: int, inputs: PhotoInputs) -> Encoded:
        images, photo = number_distinct(example.image for example in examples)
        tokens = vocabulary.encode([example.question for example in examples], max_words)
        return cls(tokens, photo, inputs.stored(images))

    def __len__(self) -> int:
        return len(self.tokens)

    def batch(self, rows: np.ndarray) -> Batch:
        batch = {"tokens": self.tokens[rows]}
        if self.features:
            photos, index = np.unique(self.photo[rows], return_inverse=True)
            batch["photo_index"] = index.astype(np.int32)
            batch |= self.of_photos(photos)
        return batch

    def of_photos(self, photos: np.ndarray) -> Batch:
        return {name: stored[photos] for name, stored in self.features.items()}

    def in_photo_order(self) -> Iterator[np.ndarray]:
        return self.in_batches(np.argsort(self.photo, kind="stable"))

    def in_question_order(self) -> Iterator[np.ndarray]:
        return self.in_batches(np.lexsort(self.tokens.T[::-1]))

    def in_batches(self, order: np.ndarray) -> Iterator[np.ndarray]:
        """Questions or photos for prediction, in batches as large as memory comfortably allows."""
        values = sum(stored.data[0].size for stored in self.features.values())
        return in_parts(order, min(_MOST_QUESTIONS, max(16, _MOST_FEATURE_VALUES // max(values, 1))))
