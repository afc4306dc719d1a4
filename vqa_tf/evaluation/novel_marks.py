"""Where the novel words of a text are."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from vqa_tf.text.nouns import Mentions
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.vocabulary import Vocabulary

Pieces = list[tuple[str, bool]]  # a text cut up, and whether each piece is a novel word


@dataclass(frozen=True)
class NovelMarker:
    """Novel words are the listed ones in any form or, with no list, a question's words that a vocabulary lacks."""

    listed: Mentions | None
    vocabularies: Sequence[Vocabulary]

    def question(self, text: str) -> Pieces:
        if self.listed:
            return self.answer(text)
        unknown = {word for vocabulary in self.vocabularies for word in vocabulary.unknown_words(text)}
        return _cut(text, {place for place, word in enumerate(tokenize(text)) if word in unknown})

    def answer(self, text: str) -> Pieces:
        if not self.listed:
            return _cut(text, set())
        words, places = tokenize(text), set[int]()
        for phrase in self.listed(text):
            length = len(phrase.split())
            for start in range(len(words) - length + 1):
                if phrase in self.listed(" ".join(words[start : start + length])):
                    places.update(range(start, start + length))
        return _cut(text, places)


def _cut(text: str, places: set[int]) -> Pieces:
    """Cut around the words at those places, keeping the text as it was typed."""
    text = unicodedata.normalize("NFC", text)
    lowered = text.lower()
    typed_at = [index for index, letter in enumerate(text) for _ in letter.lower()]  # "İ" lowers to two
    pieces, searched, done = [], 0, 0
    for place, word in enumerate(tokenize(text)):
        found = lowered.index(word, searched)
        searched = found + len(word)
        if place in places:
            start, end = typed_at[found], typed_at[searched - 1] + 1
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [*pieces, (text[done:], False)]
