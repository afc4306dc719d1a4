"""A corpus's files, read a block at a time: one sentence a line, or running prose."""

import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import webencodings

from vqa_tf.errors import UserError

_BLOCK = 1 << 16
_INSIDE_A_LINE = re.compile(r"[.!?][\"'\u201d\u2019)]*[ \t]+\S")
_ENDING_A_LINE = re.compile(r"[.!?][\"'\u201d\u2019)]*[ \t]*$", re.MULTILINE)


def corpus_files(paths: Sequence[Path]) -> list[Path]:
    """Files as given, and the visible files of folders. Each is tried now, so that errors come early."""
    if not paths:
        raise UserError("This needs text to learn from; give --corpus.")
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist; correct --corpus.")
        inside = (file for file in sorted(path.rglob("*")) if file.is_file())
        visible = (file for file in inside if not any(part[0] == "." for part in file.relative_to(path).parts))
        files += visible if path.is_dir() else [path]
    for file in files:
        start = next(_blocks(file), "")
        if "\0" in start or start.count("\N{REPLACEMENT CHARACTER}") > len(start) / 200:
            raise UserError(f"{file} is not UTF-8 text; save it as UTF-8, or leave it out of --corpus.")
    return files


def passages(file: Path) -> Iterator[tuple[list[str], bool]]:
    """Lists of lines or of paragraphs, and whether they are prose that must still be broken into sentences."""
    blocks = _blocks(file)
    start = next(blocks, "")
    is_prose = _is_prose(start)
    boundary = re.compile(r"\n\s*\n" if is_prose else "\n")
    rest = ""
    for block in itertools.chain([start], blocks):
        *whole, rest = boundary.split(rest + block)
        if len(rest) > _BLOCK:  # a paragraph without end must not fill the memory
            cut = rest.rfind(". ") + 1 or len(rest)
            whole, rest = [*whole, rest[:cut]], rest[cut:]
        yield whole, is_prose
    yield [rest], is_prose


def _is_prose(text: str) -> bool:
    """In prose, many sentences end inside a line."""
    inside = len(_INSIDE_A_LINE.findall(text))
    return inside > max(len(_ENDING_A_LINE.findall(text)) / 4, text.count("\n") / 20)


def _blocks(file: Path) -> Iterator[str]:
    """A stray byte becomes a separator: it should not stop a corpus of gigabytes."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            texts, _ = webencodings.iter_decode(iter(lambda: stream.read(_BLOCK), b""), "utf-8", errors="replace")
            yield from map(newlines.decode, texts)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{file} is not a whole gzip file; copy or download it again.") from None
