"""Reading a question within a model's limits, and declining one that it cannot read."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.data.example import question_prefixes
from vqa_tf.text.long_questions import OPENERS, asking_part
from vqa_tf.text.spelling import is_common_slip, mended
from vqa_tf.text.things import DETERMINERS, ThingFinder
from vqa_tf.text.word_lists import general_list

_MAX_TYPOS = 3
_MIN_NAME_LETTERS = 5
_LIKELY_ODDS, _UNKNOWN_ODDS = 30, 0.1  # of a word that suits the question, and of one that the model lacks
_ENGLISH = OPENERS - {"was", "will", "do", "has", "name"} | {
    "the",
    "this",
    "there",
    "many",
    "any",
    "it",
    "and",
    "you",
    "with",
}
_NAME = re.compile(r"(?<=\w)[ ,]+([A-Z]\w*)")  # a capital inside a sentence
_ENDINGS = (("ies", "y"), ("ves", "f"), ("ves", "fe"), ("s", ""), ("es", ""), ("", "s"))


class Reading(NamedTuple):
    """How a model reads a question.

    Attributes:
        text: The question that it answers.
        note: What was changed or, if it declines, the reason. None if it reads the question as written.
        is_declined: True if it cannot read the question, and answers "not sure".
    """

    text: str
    note: str | None = None
    is_declined: bool = False


def _is_foreign(words: Sequence[str]) -> bool:
    """Return True for three or more words, none of which is among those that English questions are built from."""
    return len(words) > 2 and _ENGLISH.isdisjoint(words)


class QuestionReader:
    """A callable that gives the `Reading` of a question by a model with a fixed vocabulary."""

    def __init__(self, metadata: ModelMetadata, max_words: int) -> None:
        self._metadata, self._max_words, self._is_grounded = metadata, max_words, bool(metadata.groups.trained)
        self._tokenizer, self._known = metadata.vocabulary.tokenizer, metadata.vocabulary.ids

    def __call__(self, question: str) -> Reading:
        words, text, notes = self._tokenizer(question), question, []
        if len(words) > self._max_words:
            text = asking_part(question, lambda part: len(self._tokenizer(part)) <= self._max_words)
            words = self._tokenizer(text)
            if len(words) > self._max_words:
                return Reading(text, f"the model reads {self._max_words} words at most; shorten the question", True)
            notes.append(f"the text is long, so only {text!r} was read")
        if all(word in self._known for word in words):
            return Reading(text, notes[0] if notes else None)
        names = set() if text.isupper() or text.istitle() else {name.lower() for name in _NAME.findall(text)}
        if changes := self._changes(words, names):
            words = [changes.get(word, word) for word in words]
            text = " ".join(words)
            notes += [f"{old!r} was read as {new!r}" for old, new in changes.items()]
        if reason := self._reason_to_decline(words, names):
            return Reading(question, reason, True)
        return Reading(text, "; ".join(notes) or None)

    def _changes(self, words: Sequence[str], names: set[str]) -> dict[str, str]:
        """Return the known word that stands for each unknown one: its other number, or its right spelling."""
        places = zip(["", *words], words, [*words[1:], ""], strict=False)
        unknown = {word: (before, after) for before, word, after in places if word not in self._known}
        if _is_foreign(words) and len(unknown) > 1:  # English rules would mangle it
            return {}
        numbers = {word: other for word in unknown if (other := self._other_number(word))}
        typos = {
            word: known
            for word, neighbours in unknown.items()
            if word not in numbers and (known := self._mended(word, *neighbours, word in names))
        }
        if _is_foreign(words):  # it is English after all if the typo hid one of its small words
            return {word: known for word, known in typos.items() if known in _ENGLISH | OPENERS}
        return numbers | (typos if len(typos) <= _MAX_TYPOS else {})

    def _mended(self, word: str, before: str, after: str, is_name: bool) -> str | None:
        """Return the known word that an unknown one is a typo of, given the words on either side."""
        fitting = self._things if before in DETERMINERS else OPENERS if not before else ()

        def odds(candidate: str) -> float:
            if candidate not in self._known:
                return _UNKNOWN_ODDS
            is_usual = not self._usual_pairs.isdisjoint([(before, candidate), (candidate, after)])
            return _LIKELY_ODDS ** ((candidate in fitting) + (candidate in self._question_words) + is_usual)

        if not (right := mended(word, odds)):
            return None
        # Many a name or abbreviation is one letter away from a word, so these need more evidence.
        if is_name and (len(word) < _MIN_NAME_LETTERS or not is_common_slip(word, right)):
            return None
        if len(word) < 3 and right not in self._question_words and right not in fitting:
            return None
        return right if right in self._known else self._other_number(right)

    def _other_number(self, word: str) -> str | None:
        """Return the known singular of a plural, or the known plural of a singular."""
        forms = (word.removesuffix(old) + new for old, new in _ENDINGS if word.endswith(old) and len(word) > 3)
        if not (known := [form for form in forms if form in self._known]):
            return None
        right = mended(word)
        if right in known:
            return right
        return None if right and is_common_slip(word, right) else known[0]

    def _reason_to_decline(self, words: Sequence[str], names: set[str]) -> str | None:
        unknown = [word for word in words if word not in self._known]
        if (unknown and _is_foreign(words) and "the" in self._known) or 2 * len(unknown) > len(words):
            cure = "ask in English, or add words with `vqa-tf teach`" if self._is_grounded else "ask as its rows did"
            return f"the model does not know {', '.join(map(repr, dict.fromkeys(unknown)))}; {cure}"
        if self._is_grounded and (thing := self._unknown_subject(words, names)):
            return f"the model does not know the thing {thing!r}; add it with `vqa-tf teach`"
        return None

    def _unknown_subject(self, words: Sequence[str], names: set[str]) -> str | None:
        """Return an unknown word that stands where the first thing of the question would, as in "a red quokka"."""
        for place, word in enumerate(words):
            if word in self._known:
                continue
            is_noun = not DETERMINERS.isdisjoint(words[max(place - 2, 0) : place]) and not word.endswith(("ing", "ed"))
            if (is_noun or word in names) and word.isalpha() and not self._finder(" ".join(words[: place + 2])):
                return word
        return None

    @functools.cached_property
    def _finder(self) -> ThingFinder:
        return ThingFinder(self._metadata.vocabulary, ())

    @functools.cached_property
    def _things(self) -> frozenset[str]:
        return frozenset(general_list("things"))

    @functools.cached_property
    def _question_words(self) -> frozenset[str]:
        return frozenset(general_list("question_words"))

    @functools.cached_property
    def _usual_pairs(self) -> frozenset[tuple[str, str]]:
        """The pairs of words in the usual openings of questions, such as "how many"."""
        return frozenset(pair for opening in question_prefixes() for pair in itertools.pairwise(opening.split()))
