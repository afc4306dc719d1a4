"""Filling a grounded model's table of words and answers."""

from typing import Any

import numpy as np

from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.features.text_vectors import text_backbone, text_vectors
from vqa_tf.models.lexicon import lexicon_texts
from vqa_tf.models.weights import Arrays
from vqa_tf.text.vocabulary import SPECIAL_WORDS

TAUGHT_BONUS = 2.25  # the most that costs under a point on validation questions about known objects
BY_TEXT = ("lexicon/vectors", "lexicon/presence_factor", "grounded_answers/bonus")
"""Weights with an entry for each word or answer, which `ground` sets."""


def ground(network: Any, knowledge: Knowledge, photo_inputs: PhotoInputs, old: tuple[Knowledge, Arrays] | None) -> None:
    """Only texts that the `old` model lacks need the text tower."""
    lexicon, head = network.get_layer("lexicon"), network.get_layer("grounded_answers")
    rows: dict[str, np.ndarray] = {}
    if old:
        known, arrays = old
        rows = dict(zip(lexicon_texts(known.vocabulary, known.answers), arrays["lexicon/vectors"], strict=True))

    texts = lexicon_texts(knowledge.vocabulary, knowledge.answers)[len(SPECIAL_WORDS) :]
    if new := [text for text in texts if text not in rows]:
        vectors = text_vectors(text_backbone(photo_inputs), new)
        if not old:
            lexicon.adapt_to_texts(vectors)
        rows.update(zip(new, lexicon.quantized(vectors), strict=True))
    lexicon.fill(np.stack([rows[text] for text in texts]))
    sizes = [len(group) for group in knowledge.groups.split(knowledge.answers)]
    head.bonus.assign(np.repeat([0, TAUGHT_BONUS, 0], sizes))
