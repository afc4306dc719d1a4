"""Reading word vectors from word2vec and GloVe files, or training them on a corpus."""

import itertools
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import check_size, open_unzipped, text_blocks

WordVectors = dict[str, np.ndarray]

_GENSIM_SOURCE = "git+https://github.com/piskvorky/gensim@4.4.0"  # its releases have no wheel for Python 3.14
# A word, then numbers as text. \xc2\xa0 is a no-break space.
_TEXT_ENTRY = re.compile(rb"\s*\S+[ \t;,\xa0][-+.,;\deEna \t\xc2\xa0]{3,}([\r\n]|\Z)")
_MAX_WORD_BYTES = 10_000
_BLOCK_BYTES = 1 << 20

MAX_LINE_CHARACTERS = 1_000_000
COUNTS = re.compile(r"(\d+) (\d+)\s*")  # word2vec's first line: words, and width
_NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s*")
_TITLE_LINES = 50


def read_vectors(path: Path, words: Collection[str]) -> WordVectors:
    """Read the vectors of those `words` that the file has, falling back on capitalised and upper-case forms."""
    spellings = {spelling for word in words for spelling in _spellings(word)}
    try:
        with open_unzipped(path) as file:
            counts = COUNTS.fullmatch(file.readline(64).decode("latin-1"))
            if not counts or _TEXT_ENTRY.match(start := file.read(256)):
                return _select(read_vector_table(path, spellings), words)
            count, width = map(int, counts.groups())
            check_size(path, count * (4 * width + 8))
            return _select(_read_binary(start, file, count, width, spellings), words)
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


def check_gensim(purpose: str) -> None:
    """Raise `UserError` if gensim is not installed. `purpose` starts the message, and names what needs vectors."""
    try:
        import gensim  # noqa: F401
    except ImportError:
        raise UserError(
            f"{purpose} needs word vectors; give --vectors (`vqa-tf download glove` fetches some), "
            f"or install gensim to train them on the corpus: pip install {_GENSIM_SOURCE}"
        ) from None


def corpus_vectors(sentences: Iterable[list[str]], words: Collection[str], seed: int) -> WordVectors:
    """Train skip-gram word2vec on the sentences, and return the vectors of `words`."""
    from gensim.models import Word2Vec

    log("training word2vec on the corpus")
    # More than one worker would make the result irreproducible.
    model = Word2Vec(sentences, vector_size=100, min_count=2, sg=1, workers=1, seed=seed)
    return _select(model.wv, words)


def _spellings(word: str) -> tuple[str, ...]:
    return word, word.capitalize(), word.upper()


def _select(vectors: Any, words: Collection[str]) -> WordVectors:
    spelt = {word: next((form for form in _spellings(word) if form in vectors), None) for word in words}
    return {word: vectors[spelling].copy() for word, spelling in spelt.items() if spelling is not None}


def word_vectors(path: Path | None, sentences: Iterable[list[str]], words: Collection[str], seed: int) -> WordVectors:
    """Return vectors for `words`, read from `path` if it is given and otherwise trained on `sentences`."""
    return read_vectors(path, words) if path else corpus_vectors(sentences, words, seed)


def read_vector_table(path: Path, words: Collection[str]) -> dict[str, np.ndarray]:
    """Read the vectors of `words` from a text file, or raise ValueError with what is wrong with it.

    Only the lines of those words are parsed, so a file of gigabytes takes seconds.
    """
    lines = _lines(path)
    top = list(itertools.islice(lines, _TITLE_LINES))
    start, separator, width = _detect_layout([line for _, line in top])
    vectors: dict[str, np.ndarray] = {}
    for count, (number, line) in enumerate(itertools.chain(top[start:], lines), start=1):  # noqa: B007
        word = unicodedata.normalize("NFC", line.partition(separator)[0].strip('" '))
        if word in words and word not in vectors:
            cells = line.split(separator)[1:]
            # The largest GloVe file has entries of several words, such as "at name@domain.com".
            if len(cells) <= width or _NUMBER.fullmatch(cells[0]):
                vectors[word] = _parse_vector(cells, width, number)
    _parse_vector(line.split(separator)[-width:], width, number)  # a cut-off file ends in a short line
    if (counts := COUNTS.fullmatch(top[0][1])) and count < int(counts[1]):
        raise ValueError(f"it ends after {count:,} of its {int(counts[1]):,} words")
    return vectors


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its line number."""
    rest, numbers = "", itertools.count(1)
    for block in itertools.chain(text_blocks(path), ["\n"]):
        *whole, rest = (rest + block).split("\n")
        if len(rest) > MAX_LINE_CHARACTERS:
            raise ValueError(f"a line has over {MAX_LINE_CHARACTERS:,} characters")
        for line, number in zip(whole, numbers, strict=False):
            if line := line.replace("\N{NO-BREAK SPACE}", " ").rstrip(" \t;,"):
                yield number, line


def _detect_layout(lines: list[str]) -> tuple[int, str, int]:
    """Return the index of the first line that holds a word and a vector, its separator and the vector's width."""
    for (index, line), separator in itertools.product(enumerate(lines), " \t;,"):
        cells = line.split(separator)[1:]
        is_heading = separator != " " and cells == [str(column) for column in range(len(cells))]  # pandas writes one
        if len(cells) > 1 and all(map(_NUMBER.fullmatch, cells)) and not is_heading:
            return index, separator, len(cells)
    raise ValueError("it does not start with lines that hold a word and its numbers")


def _parse_vector(cells: list[str], width: int, number: int) -> np.ndarray:
    try:
        vector = np.array([cell.replace(",", ".") for cell in cells], np.float32).reshape(width)
        return np.asarray_chkfinite(vector)
    except ValueError:
        raise ValueError(f"line {number} is not a word and {width} numbers") from None
