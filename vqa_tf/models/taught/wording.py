"""The classes of words by which a taught model tells one question from another.

Stored models hold question vectors that were made with these lists, so a change to them needs a migration.
"""

from collections.abc import Sequence

import numpy as np

from vqa_tf.text.tokenizer import PAD, SPECIAL_WORDS

# A question has the highest kind among its words. With none, it asks for yes or no.
KINDS = 7
YES_NO, WHAT, WHERE, WHY, HOW, COLOUR, COUNT = range(KINDS)
_KINDS = {
    WHAT: "what whats which who whos whose name identify describe",
    WHERE: "where wheres",
    WHY: "why when",
    HOW: "how",
    COLOUR: "color colour colors colours colored coloured",
    COUNT: "many count number",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}

# Rewording a question changes these and little else.
_FILLER_WORDS = """a an the this that these those it its s there here any some one is are was were be been being am
do does did can could would will has have had got i me we us you your my of in if whether please tell know think
see seen spot find look looks seem seems appear appears visible present show shows shown showing contain contains
pictured depicted photo photograph picture pic image scene shot view kind type sort thing object item product
called exactly currently altogether anywhere somewhere"""
_FILLERS = frozenset(_FILLER_WORDS.split())

# A name that is also an ordinary word means the taught thing only after a cue, as in "What color is Biscuit?".
ANYWHERE, AFTER_ANY_CUE, AFTER_VERB = range(3)
_CUES = {"of": AFTER_ANY_CUE} | dict.fromkeys(("is", "s", "was", "does", "did", "has", "can", "see"), AFTER_VERB)


def is_content(word: str) -> bool:
    """Return True if a word says what a question is about, and not just what kind of answer it wants."""
    return word == "whose" or (word not in _FILLERS and word not in _KIND_OF)


def word_classes(words: Sequence[str]) -> dict[str, np.ndarray]:
    """Return each word's `kind`, its `cue` and whether it `is_content`."""
    return {
        "kind": np.array([_KIND_OF.get(word, YES_NO) for word in words], np.int32),
        "cue": np.array([_CUES.get(word, ANYWHERE) for word in words], np.int32),
        "is_content": np.array([is_content(word) and word != SPECIAL_WORDS[PAD] for word in words], np.float32),
    }


def asks_for_name(words: Sequence[str]) -> bool:
    """Return True for a question such as "What is this?" or "Who is in the photo?"."""
    return max((_KIND_OF.get(word, YES_NO) for word in words), default=YES_NO) == WHAT and not any(
        map(is_content, words)
    )
