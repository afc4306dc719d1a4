"""Finding nouns in text: any nouns by their tags, and listed ones in every form."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from vqa_tf.text.english import English
from vqa_tf.text.plurals import plural
from vqa_tf.text.tokenizer import tokenize


class NounFinder:
    def __init__(self, english: English) -> None:
        self._english = english
        self._singular = functools.cache(english.singular)
        self._nouns = functools.cache(self._tagged_nouns)

    def __call__(self, text: str) -> frozenset[str]:
        """The text's nouns, in the singular."""
        return self._nouns(tuple(tokenize(text)))

    def _tagged_nouns(self, words: tuple[str, ...]) -> frozenset[str]:
        tagged = zip(words, self._english.tags(words), strict=True)
        return frozenset(self._singular(word) if tag == "NNS" else word for word, tag in tagged if tag.startswith("NN"))


class Mentions:
    """Finds listed nouns or phrases whatever their form or part of speech: "ski" in "skis" and "skiing"."""

    def __init__(self, phrases: Iterable[str], english: English) -> None:
        self._by_last_word: dict[str, set[tuple[str, tuple[str, ...]]]] = defaultdict(set)
        for phrase in phrases:
            *start, last = phrase.split()
            for noun in english.lemmas(last, "n"):  # a listed plural stands for its singular too
                for form in (noun, f"{noun}s", plural(noun)):
                    self._by_last_word[form].add((phrase, tuple(start)))
        self._ending_in = functools.cache(
            lambda word: [entry for lemma in english.lemmas(word) for entry in self._by_last_word.get(lemma, ())]
        )

    def __call__(self, text: str) -> set[str]:
        words = tokenize(text)
        return {
            phrase
            for end, word in enumerate(words)
            for phrase, start in self._ending_in(word)
            if tuple(words[max(end - len(start), 0) : end]) == start
        }


def known_nouns(text: str, nouns: NounFinder, novel: Mentions, english: English) -> set[str]:
    """The objects that a text names, other than novel ones."""
    novel_words = {word for phrase in novel(text) for word in phrase.split()}
    return {noun for noun in nouns(text) - novel_words if not novel(noun) and english.names_object(noun)}


def only_novel_nouns(questions: Sequence[str], novel_words: Sequence[str], english: English) -> list[bool]:
    """The thesis's Novel questions: those with a novel noun and no known one."""
    nouns, novel = NounFinder(english), Mentions(novel_words, english)
    return [bool(novel(question)) and not known_nouns(question, nouns, novel, english) for question in questions]
