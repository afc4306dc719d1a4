"""What NLTK knows of English: parts of speech, lemmas, and which nouns name things."""

import functools
from collections.abc import Sequence
from typing import Protocol

from vqa_tf.errors import UserError
from vqa_tf.files import nltk_folder
from vqa_tf.text.perceptron import Perceptron

# Physical by WordNet, but questions use them as colours, or to point at the photo and not at a thing in it.
_VAGUE = (
    "area back background bottom center color corner edge foreground front image item kind left middle object "
    "one part photo photograph pic picture piece place right scene shot side someone something stuff thing top type "
    "brown bronze gold orange silver white"
)
VAGUE_NOUNS = frozenset(_VAGUE.split())
_THINGS = ("animal", "artifact", "body", "food", "object", "person", "plant", "substance")


class English(Protocol):
    def tags(self, words: Sequence[str]) -> list[str]:
        """Penn Treebank tags."""

    def lemmas(self, word: str, parts_of_speech: str = "nv") -> set[str]:
        """The word and whatever it may be a form of, as a noun (n) or a verb (v)."""

    def singular(self, noun: str) -> str: ...

    def names_object(self, noun: str) -> bool: ...

    def class_names(self, imagenet_id: str) -> list[str]: ...


class _Nltk:
    def __init__(self) -> None:
        import nltk  # slow to import

        nltk.data.path.append(str(nltk_folder()))
        try:
            self._tagger = nltk.tag.PerceptronTagger()
            nltk.corpus.wordnet.ensure_loaded()
        except LookupError:
            raise UserError("This needs NLTK's tagger and WordNet; run `vqa-tf download nltk` first.") from None
        self._tagger.model = Perceptron(self._tagger.model.weights, self._tagger.classes)
        self.wordnet = nltk.corpus.wordnet
        self._names_object = functools.cache(self._is_thing)

    def tags(self, words: Sequence[str]) -> list[str]:
        return [tag for _, tag in self._tagger.tag(list(words))]

    def lemmas(self, word: str, parts_of_speech: str = "nv") -> set[str]:
        # The public `morphy` stops at the first, which for "men" and "glasses" is the word itself.
        return {word, *(lemma for part in parts_of_speech for lemma in self.wordnet._morphy(word, part))}

    def singular(self, noun: str) -> str:
        """The commonest of the words that it may be the plural of: "vase", not "vas"."""

        def commonness(lemma: str) -> tuple[int, int, int, str]:
            senses = [sense for sense in self.wordnet.lemmas(lemma, "n") if sense.name() == lemma]
            return sum(sense.count() for sense in senses), len(senses), len(lemma), lemma

        return max(self.lemmas(noun, "n") - {noun}, key=commonness, default=noun)

    def names_object(self, noun: str) -> bool:
        return self._names_object(noun)

    def _is_thing(self, noun: str) -> bool:
        """Its commonest sense is a physical thing, and it is no letter or proper name."""
        senses = self.wordnet.synsets(noun, "n")
        if len(noun) < 3 or VAGUE_NOUNS & self.lemmas(noun, "n") or not senses or senses[0].instance_hypernyms():
            return False
        return senses[0].lexname().removeprefix("noun.") in _THINGS

    def class_names(self, imagenet_id: str) -> list[str]:
        try:
            return self.wordnet.synset_from_pos_and_offset("n", int(imagenet_id[1:])).lemma_names()
        except AttributeError:
            raise UserError(f"{imagenet_id} is no ImageNet class; name its folder by a word instead.") from None


@functools.cache
def nltk_english() -> _Nltk:
    return _Nltk()
