"""Mending evident typos in English words, with pyspellchecker's dictionary."""

import functools
from collections.abc import Callable
from typing import Any

from vqa_tf.text.word_lists import general_list

_MIN_LETTERS, _MAX_LETTERS = 2, 24
_MIN_SHARE = 0.5
_FREQUENCY_POWER = 0.7  # the dictionary's counts overrate small words, such as "go" beside "dog"
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEY_PLACES = {key: (row, column + row / 2) for row, keys in enumerate(_KEYBOARD) for column, key in enumerate(keys)}
_NEIGHBOUR_ODDS, _OTHER_ODDS = 0.2, 0.01  # against a dropped, swapped or doubled letter


@functools.cache
def _checker() -> Any:
    from spellchecker import SpellChecker  # its dictionary takes a quarter of a second to load

    checker = SpellChecker(distance=1)
    checker.word_frequency.load_words([*general_list("words"), *general_list("things")])
    return checker


def mended(word: str, odds: Callable[[str], float] = lambda _: 1) -> str | None:
    """Return the real word that `word` is one slip away from, or None if there is none or it is real itself.

    `odds` says how many times more probable a candidate is in this place than in English at large.
    """
    if not (word.isascii() and word.isalpha() and _MIN_LETTERS <= len(word) <= _MAX_LETTERS) or word in _checker():
        return None
    weights = {
        candidate: _checker()[candidate] ** _FREQUENCY_POWER * _slip_odds(word, candidate) * odds(candidate)
        for candidate in sorted(_checker().candidates(word) or ())
    }
    best = max(weights, key=weights.__getitem__, default=None)
    # Almost any short word is one letter away from several others, so only a clear winner is evident.
    return best if best and weights[best] >= _MIN_SHARE * sum(weights.values()) > 0 else None


def is_common_slip(typed: str, meant: str) -> bool:
    """Return True if a letter was dropped, swapped or doubled. The two words must be one edit apart."""
    if len(typed) > len(meant):
        return any(typed == meant[: end + 1] + meant[end:] for end in range(len(meant)))
    return len(typed) < len(meant) or sorted(typed) == sorted(meant)


def _slip_odds(typed: str, meant: str) -> float:
    if is_common_slip(typed, meant):
        return 1
    if len(typed) == len(meant):
        hit, aimed = next(pair for pair in zip(typed, meant, strict=True) if pair[0] != pair[1])
        if aimed in _KEY_PLACES and all(
            abs(a - b) <= 1 for a, b in zip(_KEY_PLACES[hit], _KEY_PLACES[aimed], strict=True)
        ):
            return _NEIGHBOUR_ODDS
    return _OTHER_ODDS
