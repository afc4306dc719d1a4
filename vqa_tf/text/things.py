"""Finding the names of things in a text, from word lists alone."""

import functools
from collections.abc import Iterable, Iterator

from vqa_tf.text.english import plural
from vqa_tf.text.tokenizer import Vocabulary
from vqa_tf.text.word_lists import general_list

_PEOPLE = ("person", "people", "man", "men", "woman", "women", "boy", "girl", "child", "children", "baby")
_DEFINITE = frozenset(("the", "this", "that", "these", "those", "many"))
DETERMINERS = _DEFINITE | {"a", "an", "any", "some", "my", "his", "her", "their"}
_NOT_MODIFIERS = DETERMINERS | {"no", "in", "on", "at", "by", "to", "for", "under", "behind", "near", "over"}


class ThingFinder:
    """A callable that returns the things which a text names, as words or as phrases of two words.

    Args:
        vocabulary: The words that a model knows. No other word is found.
        answers: Its answers. Those of two words that end in a thing, such as "hot dog", are things too.
    """

    def __init__(self, vocabulary: Vocabulary, answers: Iterable[str]) -> None:
        self._vocabulary = vocabulary
        self._things = {*general_list("things"), *_PEOPLE} & vocabulary.ids.keys()
        self._phrases = {
            tuple(words)
            for words in map(vocabulary.tokenizer, answers)
            if len(words) == 2 and words[0] in vocabulary.ids
            if words[0] not in _NOT_MODIFIERS and not words[0].endswith("ing")
        }
        self.forms = functools.cache(self._forms)

    def __call__(self, text: str) -> list[str]:
        return [thing for _, thing in self._find(text)]

    def subject(self, question: str) -> str:
        """Return the first thing that a question takes to be there, as in "the dog", or an empty text."""
        return next((thing for before, thing in self._find(question) if before in _DEFINITE), "")

    def _find(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield the word before each thing, and the thing."""
        words, start = ["", *self._vocabulary.tokenizer(text), ""], 1
        while start < len(words) - 1:
            first, second = words[start : start + 2]
            is_phrase = second in self._things and (first in self._things or (first, second) in self._phrases)
            if is_phrase or first in self._things:
                yield words[start - 1], f"{first} {second}" if is_phrase else first
            start += 1 + is_phrase

    def _forms(self, thing: str) -> tuple[str, str]:
        """Return a thing's singular and plural. The singular stands for a plural that the vocabulary lacks."""
        start, space, noun = thing.rpartition(" ")
        stems = (noun[:-1], noun[:-2], f"{noun[:-3]}y", f"{noun[:-2]}an", "person", "child")
        if one := next((stem for stem in stems if stem in self._things and plural(stem) == noun), None):
            return start + space + one, thing
        return thing, plural(thing) if plural(noun) in self._vocabulary.ids else thing
