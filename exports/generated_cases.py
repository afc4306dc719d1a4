"""Test cases made from a seed, so that no photo or question of the user's leaves with an export."""

import io
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqa_tf.images.generated import generated_picture
from vqa_tf.text.vocabulary import SPECIAL_WORDS, Vocabulary

_OPENINGS = ("What is the", "What color is the", "How many", "Is there a", "Where is the", "")


@dataclass(frozen=True)
class Case:
    jpeg: bytes
    question: str
    vectors: dict[str, np.ndarray]
    """Stand-ins for precomputed vectors, if the model takes any."""


def generated_cases(count: int, vocabulary: Vocabulary, vectors: Mapping[str, Any]) -> list[Case]:
    """`vectors` is that entry of an export's manifest. Questions are random words of the vocabulary."""
    words = vocabulary.words[len(SPECIAL_WORDS) :]
    cases = []
    for seed in range(count):
        chance, stream = random.Random(seed), io.BytesIO()
        generated_picture(1000 + seed, 256).crop((0, 0, 256, 192)).save(stream, "JPEG", quality=85)
        question = f"{_OPENINGS[seed % len(_OPENINGS)]} {' '.join(chance.choices(words, k=chance.randint(1, 4)))}?"
        made_up = {
            name: np.random.default_rng(seed).random(entry["size"], np.float32).round(3)
            for name, entry in vectors.items()
        }
        cases.append(Case(stream.getvalue(), question.strip(), made_up))
    return cases
