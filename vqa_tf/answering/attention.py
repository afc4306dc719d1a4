"""Where a model looked, and which words it weighed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.images.preparation import Preparation
from vqa_tf.text.tokenizer import tokenize


@dataclass(frozen=True)
class Attention:
    regions: np.ndarray  # (rows, columns), summing to 1
    words: list[tuple[str, float]]
    """The words that the model read, with weights that sum to 1."""
    preparation: Preparation
    """Says what part of the photo the regions cover."""


def attention_of(
    outputs: Mapping[str, np.ndarray], questions: Sequence[str], photo_inputs: PhotoInputs
) -> list[Attention]:
    """From a network's `regions` and `words`."""
    pairs = zip(photo_inputs.sources, photo_inputs.parts, strict=True)
    preparation = next(source.preparation for source, parts in pairs if "grid" in parts)
    assert preparation
    side = math.isqrt(outputs["regions"].shape[1])
    return [
        Attention(
            regions.reshape(side, side), list(zip(tokenize(question), weights.tolist(), strict=False)), preparation
        )
        for question, regions, weights in zip(questions, outputs["regions"], outputs["words"], strict=True)
    ]
