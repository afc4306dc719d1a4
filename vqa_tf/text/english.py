"""English grammar: parts of speech, lemmas, plurals, and the nouns in a text."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import nltk_folder
from vqa_tf.text.tokenizer import tokenize

# WordNet lists these as physical things, but questions use them as colours or to refer to the photo itself.
_VAGUE = (
    "area back background bottom center color corner edge foreground front image item kind left middle object "
    "one part photo photograph pic picture piece place right scene shot side someone something stuff thing top type "
    "brown bronze gold orange silver white"
)
VAGUE_NOUNS = frozenset(_VAGUE.split())
_PHYSICAL_CATEGORIES = ("animal", "artifact", "body", "food", "object", "person", "plant", "substance")


class English(Protocol):
    """The grammatical look-ups that the package needs. `nltk_english` provides them."""

    def tags(self, words: Sequence[str]) -> list[str]:
        """Return the Penn Treebank part-of-speech tag of each word."""

    def lemmas(self, word: str, parts_of_speech: str = "nv") -> set[str]:
        """Return the word and its possible base forms as a noun (n) or a verb (v)."""

    def singular(self, noun: str) -> str:
        """Return the singular of a plural noun."""

    def names_object(self, noun: str) -> bool:
        """Return True if the noun names a physical object."""

    def class_names(self, imagenet_id: str) -> list[str]:
        """Return the names of an ImageNet class, given an id such as n02084071."""


class _Nltk:
    """An `English` that uses NLTK's tagger and WordNet."""

    def __init__(self) -> None:
        import nltk  # slow to import

        nltk.data.path.append(str(nltk_folder()))
        try:
            self._tagger = nltk.tag.PerceptronTagger()
            nltk.corpus.wordnet.ensure_loaded()
        except LookupError:
            raise UserError("This needs NLTK's tagger and WordNet; run `vqa-tf download nltk` first.") from None
        self.wordnet = nltk.corpus.wordnet
        self._names_object = functools.cache(self._is_thing)

    def tags(self, words: Sequence[str]) -> list[str]:
        return [tag for _, tag in self._tagger.tag(list(words))]

    def lemmas(self, word: str, parts_of_speech: str = "nv") -> set[str]:
        # The public `morphy` stops at the first lemma, which for "men" and "glasses" is the word itself.
        return {word, *(lemma for part in parts_of_speech for lemma in self.wordnet._morphy(word, part))}

    def singular(self, noun: str) -> str:
        """Return the most frequent word of which `noun` may be the plural: "vase" for "vases", not "vas"."""

        def frequency(lemma: str) -> tuple[int, int, int, str]:
            senses = [sense for sense in self.wordnet.lemmas(lemma, "n") if sense.name() == lemma]
            return sum(sense.count() for sense in senses), len(senses), len(lemma), lemma

        return max(self.lemmas(noun, "n") - {noun}, key=frequency, default=noun)

    def names_object(self, noun: str) -> bool:
        return self._names_object(noun)

    def _is_thing(self, noun: str) -> bool:
        """Return True if the noun's most frequent sense is a physical thing, and not a letter or a proper name."""
        senses = self.wordnet.synsets(noun, "n")
        if len(noun) < 3 or VAGUE_NOUNS & self.lemmas(noun, "n") or not senses or senses[0].instance_hypernyms():
            return False
        return senses[0].lexname().removeprefix("noun.") in _PHYSICAL_CATEGORIES

    def class_names(self, imagenet_id: str) -> list[str]:
        try:
            return self.wordnet.synset_from_pos_and_offset("n", int(imagenet_id[1:])).lemma_names()
        except AttributeError:
            raise UserError(f"{imagenet_id} is no ImageNet class; name its folder by a word instead.") from None


@functools.cache
def nltk_english() -> _Nltk:
    """Return the shared NLTK implementation of `English`, loading it on first use."""
    return _Nltk()


@functools.cache
def plural(phrase: str) -> str:
    """Return the plural of a noun, or of a phrase that ends in one."""
    import inflect  # slow to import

    start, space, noun = phrase.rpartition(" ")
    return start + space + inflect.engine().plural_noun(noun)


class NounFinder:
    """A callable that finds the nouns in a text, and caches the results."""

    def __init__(self, english: English) -> None:
        self._english = english
        self._singular = functools.cache(english.singular)
        self._nouns = functools.cache(self._tagged_nouns)

    def __call__(self, text: str) -> frozenset[str]:
        """Return the text's nouns in the singular."""
        return self._nouns(tuple(tokenize(text)))

    def _tagged_nouns(self, words: tuple[str, ...]) -> frozenset[str]:
        tagged = zip(words, self._english.tags(words), strict=True)
        return frozenset(self._singular(word) if tag == "NNS" else word for word, tag in tagged if tag.startswith("NN"))


class Mentions:
    """A callable that finds listed nouns or phrases in a text in any form, such as "ski" in "skis" or "skiing"."""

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
    """Return the physical objects that a text names, except the novel ones."""
    novel_words = {word for phrase in novel(text) for word in phrase.split()}
    return {noun for noun in nouns(text) - novel_words if not novel(noun) and english.names_object(noun)}


def only_novel_nouns(questions: Sequence[str], novel_words: Sequence[str], english: English) -> list[bool]:
    """Return whether each question has a novel noun and no known one, which the thesis calls Novel."""
    nouns, novel = NounFinder(english), Mentions(novel_words, english)
    return [bool(novel(question)) and not known_nouns(question, nouns, novel, english) for question in questions]
