"""Word vectors as text: GloVe's and word2vec's files, or a table saved from a spreadsheet."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from vqa_tf.text.text_blocks import text_blocks

MAX_LINE_CHARACTERS = 1_000_000
COUNTS = re.compile(r"(\d+) (\d+)\s*")  # word2vec's first line: words, and width
_NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s*")
_TITLE_LINES = 50


def read_vector_table(path: Path, words: Collection[str]) -> dict[str, np.ndarray]:
    """Only the lines of `words` are parsed, so a file of gigabytes takes seconds. Raises ValueError with the cause."""
    lines = _lines(path)
    top = list(itertools.islice(lines, _TITLE_LINES))
    start, separator, width = _layout([line for _, line in top])
    vectors: dict[str, np.ndarray] = {}
    for count, (number, line) in enumerate(itertools.chain(top[start:], lines), start=1):  # noqa: B007
        word = unicodedata.normalize("NFC", line.partition(separator)[0].strip('" '))
        if word in words and word not in vectors:
            cells = line.split(separator)[1:]
            # The largest GloVe file has entries of several words, such as "at name@domain.com".
            if len(cells) <= width or _NUMBER.fullmatch(cells[0]):
                vectors[word] = _vector(cells, width, number)
    _vector(line.split(separator)[-width:], width, number)  # a cut-off file ends in a short line
    if (counts := COUNTS.fullmatch(top[0][1])) and count < int(counts[1]):
        raise ValueError(f"it ends after {count:,} of its {int(counts[1]):,} words")
    return vectors


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    rest, numbers = "", itertools.count(1)
    for block in itertools.chain(text_blocks(path), ["\n"]):
        *whole, rest = (rest + block).split("\n")
        if len(rest) > MAX_LINE_CHARACTERS:
            raise ValueError(f"a line has over {MAX_LINE_CHARACTERS:,} characters")
        for line, number in zip(whole, numbers, strict=False):
            if line := line.replace("\N{NO-BREAK SPACE}", " ").rstrip(" \t;,"):
                yield number, line


def _layout(lines: list[str]) -> tuple[int, str, int]:
    """The first line that is a word and numbers, its separator, and how many numbers it has."""
    for (index, line), separator in itertools.product(enumerate(lines), " \t;,"):
        cells = line.split(separator)[1:]
        is_heading = separator != " " and cells == [str(column) for column in range(len(cells))]  # pandas writes one
        if len(cells) > 1 and all(map(_NUMBER.fullmatch, cells)) and not is_heading:
            return index, separator, len(cells)
    raise ValueError("it does not start with lines that hold a word and its numbers")


def _vector(cells: list[str], width: int, number: int) -> np.ndarray:
    try:
        vector = np.array([cell.replace(",", ".") for cell in cells], np.float32).reshape(width)
        return np.asarray_chkfinite(vector)
    except ValueError:
        raise ValueError(f"line {number} is not a word and {width} numbers") from None
