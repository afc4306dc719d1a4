"""Words and their ids."""

from collections.abc import Iterable, Sequence

import numpy as np

from vqa_tf.numbering import number_distinct
from vqa_tf.text.tokenizer import Tokenizer, tokenize

# The tokeniser never yields angle brackets, so no user's word can collide with these.
SPECIAL_WORDS = ("<pad>", "<unk>", "<start>", "<end>")
PAD, UNKNOWN, START, END = range(len(SPECIAL_WORDS))


class Vocabulary:
    """The special words, then `words` in order without repeats. A word's id is its position."""

    def __init__(self, words: Iterable[str], tokenizer: Tokenizer = tokenize) -> None:
        self.words = list(dict.fromkeys([*SPECIAL_WORDS, *words]))
        self.ids = {word: index for index, word in enumerate(self.words)}
        self.tokenizer = tokenizer

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, texts: Sequence[str], max_words: int) -> np.ndarray:
        """Ids of shape (texts, max_words), cut or padded on the right."""
        distinct, index = number_distinct(texts)
        tokens = np.full((len(distinct), max_words), PAD, np.int32)
        for row, text in zip(tokens, distinct, strict=True):
            ids = [self.ids.get(word, UNKNOWN) for word in self.tokenizer(text)[:max_words]]
            row[: len(ids)] = ids
        return tokens[index]

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in dict.fromkeys(self.tokenizer(text)) if word not in self.ids]
