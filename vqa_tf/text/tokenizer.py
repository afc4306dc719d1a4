"""Turning text into words, and words into ids."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vqa_tf.core.arrays import factorize

CodePointRanges = tuple[tuple[int, int], ...]  # both ends included

# fmt: off
SEPARATORS: CodePointRanges = (
    (0x00, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xBF), (0xD7, 0xD7), (0xF7, 0xF7),  # Latin
    (0x2BC, 0x2BC), (0x37E, 0x37E), (0x55A, 0x55F), (0x589, 0x589),  # apostrophe; Greek, Armenian
    (0x60C, 0x60C), (0x61B, 0x61F), (0x6D4, 0x6D4), (0x964, 0x965), (0x1360, 0x1368),  # Arabic to Ethiopic
    (0x2000, 0x206F), (0x20A0, 0x20CF), (0x2190, 0x2BFF), (0x2E00, 0x2E7F),  # spaces, marks, symbols
    (0x3000, 0x3004), (0x3008, 0x3020), (0x30FB, 0x30FB), (0xFE00, 0xFE6F), (0xFEFF, 0xFF0F),  # East Asian
    (0xFF1A, 0xFF20), (0xFF3B, 0xFF40), (0xFF5B, 0xFF65), (0xFFF0, 0xFFFF),
    (0xD800, 0xDFFF), (0x1F000, 0x1FAFF),  # lone surrogates; emoji
)
HAN: CodePointRanges = ((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF))
# fmt: on

MAX_QUESTION_CHARACTERS = 2000

# The tokeniser never yields angle brackets, so no user's word can collide with these.
SPECIAL_WORDS = ("<pad>", "<unk>", "<start>", "<end>")
PAD, UNKNOWN, START, END = range(len(SPECIAL_WORDS))


@dataclass(frozen=True)
class Tokenizer:
    """A callable that splits text into lower-case words in Unicode NFC form.

    Characters in `separators` are dropped and end a word. Each character in `singles` is a word by itself.
    """

    separators: CodePointRanges = SEPARATORS
    singles: CodePointRanges = HAN

    @cached_property
    def _word(self) -> re.Pattern[str]:
        separators, singles = (
            "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in ranges)
            for ranges in (self.separators, self.singles)
        )
        return re.compile(f"[^{separators}{singles}]+|[{singles}]")

    def __call__(self, text: str) -> list[str]:
        return self._word.findall(unicodedata.normalize("NFC", text).lower())

    def finds_words(self, text: str) -> bool:
        """Return True if the text has at least one word."""
        return self._word.search(unicodedata.normalize("NFC", text)) is not None


tokenize = Tokenizer()


def question_problem(question: str) -> str | None:
    """Return a clause that says why a question cannot be asked, or None if it can."""
    if len(question) > MAX_QUESTION_CHARACTERS:
        return f"the question is longer than {MAX_QUESTION_CHARACTERS} characters; shorten it"
    return None if tokenize.finds_words(question) else "the question has no words; write one"


class Vocabulary:
    """A list of the special words followed by the distinct `words`. A word's id is its position."""

    def __init__(self, words: Iterable[str], tokenizer: Tokenizer = tokenize) -> None:
        self.words = list(dict.fromkeys([*SPECIAL_WORDS, *words]))
        self.ids = {word: index for index, word in enumerate(self.words)}
        self.tokenizer = tokenizer

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, texts: Sequence[str], max_words: int) -> np.ndarray:
        """Return word ids of shape (texts, max_words), truncated or padded on the right."""
        distinct, index = factorize(texts)
        tokens = np.full((len(distinct), max_words), PAD, np.int32)
        for row, text in zip(tokens, distinct, strict=True):
            ids = [self.ids.get(word, UNKNOWN) for word in self.tokenizer(text)[:max_words]]
            row[: len(ids)] = ids
        return tokens[index]

    def unknown_words(self, text: str) -> list[str]:
        """Return the distinct words of a text that are not in the vocabulary."""
        return [word for word in dict.fromkeys(self.tokenizer(text)) if word not in self.ids]
