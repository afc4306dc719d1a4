"""Word vectors: read from word2vec (text or binary) and GloVe files, or trained on a corpus."""

import zlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.files import open_unzipped
from vqa_tf.progress import say
from vqa_tf.text.vector_tables import COUNTS, read_vector_table
from vqa_tf.unpacking import require_modest

WordVectors = dict[str, np.ndarray]


def read_vectors(path: Path, words: Collection[str]) -> WordVectors:
    """The vectors of those `words` that the file has, as written or else capitalised."""
    try:
        spellings = {spelling for word in words for spelling in _spellings(word)}
        return _chosen(_read_binary(path) or read_vector_table(path, spellings), words)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path} as word2vec or GloVe vectors ({error}); correct --vectors.") from None


def _read_binary(path: Path) -> Any:
    """word2vec's binary format, or None for text."""
    with open_unzipped(path) as file:
        counts, start = COUNTS.fullmatch(file.readline(64).decode("latin-1")), file.read(256)
    numbers = b"".join(start.split(maxsplit=1)[1:]).splitlines()[:1]
    if not counts or not b"".join(numbers).translate(None, b"0123456789.,eE+-nan \t"):
        return None
    require_modest(path, int(counts[1]) * (4 * int(counts[2]) + 8))  # gensim allocates what the first line claims
    from gensim.models import KeyedVectors  # slow to import

    return KeyedVectors.load_word2vec_format(str(path.resolve()), binary=True, unicode_errors="replace")


def corpus_vectors(sentences: Iterable[list[str]], words: Collection[str], seed: int) -> WordVectors:
    from gensim.models import Word2Vec

    say("training word2vec on the corpus")
    # One worker, or the result would not repeat.
    model = Word2Vec(sentences, vector_size=100, min_count=2, sg=1, workers=1, seed=seed)
    return _chosen(model.wv, words)


def _spellings(word: str) -> tuple[str, ...]:
    return word, word.capitalize(), word.upper()


def _chosen(vectors: Any, words: Collection[str]) -> WordVectors:
    spelt = {word: next((form for form in _spellings(word) if form in vectors), None) for word in words}
    return {word: vectors[spelling].copy() for word, spelling in spelt.items() if spelling is not None}


def word_vectors(path: Path | None, sentences: Iterable[list[str]], words: Collection[str], seed: int) -> WordVectors:
    return read_vectors(path, words) if path else corpus_vectors(sentences, words, seed)
