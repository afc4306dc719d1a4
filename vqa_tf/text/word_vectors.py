"""Word vectors: read from word2vec (text or binary) and GloVe files, or trained on a corpus."""

import gzip
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors, Word2Vec

from vqa_tf.errors import UserError
from vqa_tf.progress import say

WordVectors = dict[str, np.ndarray]


def read_vectors(path: Path, words: Collection[str]) -> WordVectors:
    """The vectors of those `words` that the file has, as written or else capitalised."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            first, second = file.readline(1 << 16), file.read(64)
        has_header = len(first.split()) == 2
        is_binary = has_header and not _is_numbers(second.partition(b" ")[2].partition(b"\n")[0])
        if first.startswith((b"\xef\xbb\xbf", b"\xff\xfe")):
            raise ValueError("it starts with a byte-order mark")
        vectors = KeyedVectors.load_word2vec_format(
            str(path.resolve()), binary=is_binary, no_header=not has_header, unicode_errors="replace"
        )
    except (OSError, ValueError, EOFError, TypeError, zlib.error) as error:
        raise UserError(f"Cannot read {path} as word2vec or GloVe vectors ({error}); correct --vectors.") from None
    return _chosen(vectors, words)


def _is_numbers(text: bytes) -> bool:
    return not text.translate(None, b"0123456789.eE+- \r")


def corpus_vectors(sentences: Iterable[list[str]], words: Collection[str], seed: int) -> WordVectors:
    say("training word2vec on the corpus")
    # One worker, or the result would not repeat.
    model = Word2Vec(sentences, vector_size=100, min_count=2, sg=1, workers=1, seed=seed)
    return _chosen(model.wv, words)


def _chosen(vectors: KeyedVectors, words: Collection[str]) -> WordVectors:
    spelt = {word: next(filter(vectors.has_index_for, (word, word.capitalize(), word.upper())), None) for word in words}
    return {word: vectors[spelling].copy() for word, spelling in spelt.items() if spelling is not None}


def word_vectors(path: Path | None, sentences: Iterable[list[str]], words: Collection[str], seed: int) -> WordVectors:
    return read_vectors(path, words) if path else corpus_vectors(sentences, words, seed)
