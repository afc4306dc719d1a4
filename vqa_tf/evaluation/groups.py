"""The groups of rows that get a score of their own, whoever answers them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vqa_tf.examples.example import Example
from vqa_tf.examples.types import ANSWER_TYPES, answer_type, question_type
from vqa_tf.numbering import number_distinct

Rows = dict[str, np.ndarray]

_NO_ROWS = np.zeros(0, int)


@dataclass(frozen=True)
class Groups:
    photos: np.ndarray
    """The number of each row's photo."""
    parts: Rows
    """By answer type, and the Novel column."""
    question_types: Rows

    @classmethod
    def of(cls, examples: Sequence[Example], is_novel: Sequence[bool] | None) -> Groups:
        parts = dict.fromkeys(ANSWER_TYPES, _NO_ROWS) | _rows_by(map(answer_type, examples))
        if is_novel is not None:
            parts["novel"] = np.flatnonzero(is_novel)
        photos = number_distinct(example.image for example in examples)[1]
        return cls(photos, parts, _rows_by(map(question_type, examples)))


def _rows_by(labels: Iterable[str]) -> Rows:
    """The rows that bear each label, commonest first."""
    rows = defaultdict(list)
    for row, label in enumerate(labels):
        rows[label].append(row)
    return {label: np.array(rows[label]) for label in sorted(rows, key=lambda label: -len(rows[label]))}
