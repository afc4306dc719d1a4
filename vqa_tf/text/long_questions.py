"""Cutting a text that is too long for a model down to the part that asks."""

import re
from collections.abc import Callable

from vqa_tf.text.tokenizer import tokenize

_WH_WORDS = ("what", "whats", "which", "where", "who", "whose", "why", "when", "how")
_AUXILIARIES = ("is", "are", "was", "were", "do", "does", "did", "can", "could", "has", "have", "will", "would")
_REQUESTS = ("tell", "name", "count", "describe", "identify")
OPENERS = frozenset((*_WH_WORDS, *_AUXILIARIES, *_REQUESTS))

_SENTENCE_BREAK = re.compile(r"(?<=[.?!])\s+|(?<=[\u3002\uff01\uff1f])|\n")
_CLAUSE_START = re.compile(r"[,;:\u2013\u2014]\s*(?:(?:and|but|so)\s+)?|\s-\s", re.IGNORECASE)
_INNER_QUESTION = re.compile(
    rf"\b(?:what|which|where|why|how|(?:{'|'.join(_AUXILIARIES)})\s+(?:there|this|that|it|these|those|you))\b",
    re.IGNORECASE,
)
_PLEASANTRY = re.compile(
    r"\W*(hi|hello|hey)?\W*(how are you|(can|could|would) (you|someone|anyone) (please )?help|any ideas?|thanks?)\b"
    r"(?!.*\b(what|which|where|who|how|if|whether)\b)",
    re.IGNORECASE,
)


def _opens_question(text: str) -> bool:
    return bool(OPENERS.intersection(tokenize(text)[:1]))


def asking_part(text: str, fits: Callable[[str], bool]) -> str:
    """Return `text` if it `fits`, or else its last sentence that asks, or the clause of that sentence that does.

    The result may still not fit: a question can be long, and a text may ask nothing.
    """
    if fits(text):
        return text
    sentences = [part.strip() for part in _SENTENCE_BREAK.split(text) if tokenize.finds_words(part)] or [text]

    def how_surely_it_asks(sentence: str) -> tuple[bool, bool, bool]:
        is_marked = sentence.rstrip("\"')! ").endswith(("?", "\uff1f"))
        is_opened = _opens_question(sentence) or (is_marked and bool(_INNER_QUESTION.search(sentence)))
        return not _PLEASANTRY.match(sentence), is_marked, is_opened

    sentence = max(reversed(sentences), key=how_surely_it_asks)
    if fits(sentence):
        return sentence
    clauses = [sentence[match.end() :] for match in _CLAUSE_START.finditer(sentence)]
    ends = [*filter(_opens_question, reversed(clauses))]
    if not _opens_question(sentence):  # or "what" may only start a relative clause
        ends += [sentence[match.start() :] for match in _INNER_QUESTION.finditer(sentence)][::-1]
    return next((end for end in ends if fits(end) and len(tokenize(end)) > 2), sentence)
