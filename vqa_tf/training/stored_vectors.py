"""The word vectors that a model reads questions with, and keeps among its weights."""

from collections.abc import Sequence

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.models.weights import WORD_VECTORS
from vqa_tf.progress import say
from vqa_tf.settings.training import TrainSettings
from vqa_tf.text.vocabulary import SPECIAL_WORDS, Vocabulary
from vqa_tf.text.word_lists import general_list
from vqa_tf.text.word_vectors import read_vectors
from vqa_tf.training.starting_point import StartingPoint


def needs_vectors(settings: TrainSettings) -> bool:
    if settings.encoder != "bow" and not (settings.vectors or settings.init):
        raise UserError(f"--encoder {settings.encoder} needs --vectors; `vqa-tf download glove` fetches some.")
    return settings.encoder != "bow"


def stored_vectors(
    settings: TrainSettings, asked: Sequence[str], listed: Sequence[str], start: StartingPoint | None
) -> tuple[Vocabulary, np.ndarray]:
    """Those of the questions', the listed and the general words that have a vector, and their table."""
    old = dict(zip(start.knowledge.vocabulary.words, start.weights()[WORD_VECTORS], strict=True)) if start else {}
    wanted = [*old, *asked, *listed, *general_list("words"), *general_list("things")]
    read = read_vectors(settings.vectors, set(wanted) - set(SPECIAL_WORDS)) if settings.vectors else {}
    # Files differ tenfold in scale, and a frozen table cannot make up for that.
    read = {word: row * (len(row) / row.dot(row)) ** 0.5 for word, row in read.items() if row.any()}
    for word in old.keys() & read.keys():
        if old[word].shape != read[word].shape or not np.allclose(old[word], read[word], atol=0.01):
            raise UserError(f"{settings.vectors} is not what {settings.init} was trained with; give that file.")
    vectors = read | old
    if lacking := [word for word in asked if word not in vectors]:
        if len(lacking) == len(asked):
            raise UserError(f"No word of the questions has a vector in {settings.vectors or settings.init}.")
        say(f"{len(lacking):,} of the questions' {len(asked):,} words have no vector, and count as unknown")
    vocabulary = Vocabulary([*(word for word in wanted if word in vectors), *ARCHITECTURES[settings.arch].own_words])
    nothing = np.zeros_like(next(iter(vectors.values())))
    return vocabulary, np.stack([vectors.get(word, nothing) for word in vocabulary.words])
