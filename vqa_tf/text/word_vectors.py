"""Word vectors: read from word2vec (text or binary) and GloVe files, or trained on a corpus."""

import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.files import open_unzipped
from vqa_tf.progress import say
from vqa_tf.text.vector_tables import COUNTS, read_vector_table
from vqa_tf.unpacking import require_modest

WordVectors = dict[str, np.ndarray]

_GENSIM_SOURCE = "git+https://github.com/piskvorky/gensim@4.4.0"  # its releases have no wheel for Python 3.14
# A word, then numbers as text. \xc2\xa0 is a no-break space.
_TEXT_ENTRY = re.compile(rb"\s*\S+[ \t;,\xa0][-+.,;\deEna \t\xc2\xa0]{3,}([\r\n]|\Z)")
_MAX_WORD_BYTES = 10_000
_BLOCK_BYTES = 1 << 20


def read_vectors(path: Path, words: Collection[str]) -> WordVectors:
    """The vectors of those `words` that the file has, as written or else capitalised."""
    spellings = {spelling for word in words for spelling in _spellings(word)}
    try:
        with open_unzipped(path) as file:
            counts = COUNTS.fullmatch(file.readline(64).decode("latin-1"))
            if not counts or _TEXT_ENTRY.match(start := file.read(256)):
                return _chosen(read_vector_table(path, spellings), words)
            count, width = map(int, counts.groups())
            require_modest(path, count * (4 * width + 8))
            return _chosen(_read_binary(start, file, count, width, spellings), words)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path} as word2vec or GloVe vectors ({error}); correct --vectors.") from None


def _read_binary(block: bytes, file: BinaryIO, count: int, width: int, words: Collection[str]) -> WordVectors:
    """Read word2vec's binary entries from `block` and then from `file`, keeping only those of `words`.

    An entry is a word, a space and `width` little-endian floats. Some writers end it with a newline.
    """
    vectors: WordVectors = {}
    start, longest_entry = 0, _MAX_WORD_BYTES + 4 * width
    for number in range(count):
        if len(block) - start < longest_entry:
            block, start = block[start:] + file.read(max(_BLOCK_BYTES, longest_entry)), 0
        space = block.find(b" ", start, start + _MAX_WORD_BYTES)
        end = space + 1 + 4 * width
        if space < 0 or end > len(block):
            raise ValueError(f"it is cut off or damaged after {number:,} of its {count:,} words")
        word = unicodedata.normalize("NFC", block[start:space].lstrip(b"\n").decode(errors="replace"))
        if word in words and word not in vectors:
            vectors[word] = np.frombuffer(block[space + 1 : end], "<f4")
            if not np.isfinite(vectors[word]).all():
                raise ValueError(f"the vector of {word!r} is not {width} finite numbers")
        start = end
    return vectors


def require_gensim(purpose: str) -> None:
    """Raise now if vectors cannot be trained. `purpose` names what needs them, as the start of a sentence."""
    try:
        import gensim  # noqa: F401
    except ImportError:
        raise UserError(
            f"{purpose} needs word vectors; give --vectors (`vqa-tf download glove` fetches some), "
            f"or install gensim to train them on the corpus: pip install {_GENSIM_SOURCE}"
        ) from None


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
