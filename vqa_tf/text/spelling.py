"""Mending evident typos in English words, with pyspellchecker."""

import functools
from collections.abc import Container
from typing import Any

from vqa_tf.text.word_lists import general_list

_MIN_LETTERS, _MAX_LETTERS = 3, 24
_MIN_SHARE = 0.6
_LIKELY = 30  # times more probable than the word's frequency alone would make it


@functools.cache
def _checker() -> Any:
    from spellchecker import SpellChecker  # its dictionary takes a quarter of a second to load

    checker = SpellChecker(distance=1)
    checker.word_frequency.load_words([*general_list("words"), *general_list("things")])
    return checker


def mended(word: str, likely: Container[str] = ()) -> str | None:
    """Return the real word that `word` is one slip away from, or None if there is none or it is real itself.

    `likely` holds the words that fit its place in the sentence.
    """
    if not (word.isascii() and word.isalpha() and _MIN_LETTERS <= len(word) <= _MAX_LETTERS) or word in _checker():
        return None
    weights = {}
    for candidate in sorted(_checker().candidates(word) or ()):
        is_common_slip = len(candidate) > len(word) or set(candidate) == set(word)  # dropped, swapped or doubled
        weights[candidate] = _checker()[candidate] * _LIKELY ** (is_common_slip + (candidate in likely))
    best = max(weights, key=weights.__getitem__, default=None)
    # Almost any short word is one letter away from several others, so only a clear winner is evident.
    return best if best and weights[best] >= _MIN_SHARE * sum(weights.values()) else None
