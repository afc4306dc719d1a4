"""Vocabulary expansion (the thesis's Eq. 3.2 and 3.3): new words' vectors from word2vec's."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vqa_tf.errors import UserError


def expand(
    table: np.ndarray,
    words: Sequence[str],
    trained: Collection[str],
    new: Collection[str],
    vectors: Mapping[str, np.ndarray],
) -> np.ndarray:
    """`table`, with a row for each of `words`, after its `new` rows are predicted from their `vectors`.

    The map from vectors to rows is the least-squares fit over the `trained` words.
    """
    anchors, targets = (
        [row for row, word in enumerate(words) if word in group and word in vectors] for group in (trained, new)
    )
    if not anchors:
        raise UserError("The word vectors hold none of the autoencoder's words; give other --vectors.")
    table = table.copy()
    if targets:
        alignment, *_ = np.linalg.lstsq(np.stack([vectors[words[row]] for row in anchors]), table[anchors], rcond=None)
        table[targets] = np.stack([vectors[words[row]] for row in targets]) @ alignment
    return table
