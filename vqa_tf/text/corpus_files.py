"""A corpus's files, read a block at a time: one sentence a line, or running prose."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from vqa_tf.errors import UserError
from vqa_tf.files import exists, is_file
from vqa_tf.text.text_blocks import BLOCK, text_blocks

_WINDOWS_LITTER = ("desktop.ini", "thumbs.db")
_INSIDE_A_LINE = re.compile(r"[.!?][\"'\u201d\u2019)]*[ \t]+\S")
_ENDING_A_LINE = re.compile(r"[.!?][\"'\u201d\u2019)]*[ \t]*$", re.MULTILINE)


def corpus_files(paths: Sequence[Path]) -> list[Path]:
    """Files as given, and the visible files of folders. Each is tried now, so that errors come early."""
    if not paths:
        raise UserError("This needs text to learn from; give --corpus.")
    files: list[Path] = []
    for path in paths:
        if not exists(path):
            raise UserError(f"{path} does not exist; correct --corpus.")
        inside = (
            file for file in sorted(path.rglob("*")) if is_file(file) and file.name.lower() not in _WINDOWS_LITTER
        )
        visible = (file for file in inside if not any(part[0] == "." for part in file.relative_to(path).parts))
        files += visible if path.is_dir() else [path]
    for file in files:
        if not _starts_as_text(file):
            raise UserError(f"{file} is not UTF-8 text; save it as UTF-8, or leave it out of --corpus.")
    return files


def _starts_as_text(file: Path) -> bool:
    try:
        return "\0" not in next(text_blocks(file, errors="strict"), "")
    except UnicodeDecodeError:
        return False


def passages(file: Path) -> Iterator[tuple[list[str], bool]]:
    """Lists of lines or of paragraphs, and whether they are prose that must still be broken into sentences."""
    blocks = text_blocks(file)
    start = next(blocks, "")
    is_prose = _is_prose(start)
    boundary = re.compile(r"\n\s*\n" if is_prose else "\n")
    rest = ""
    for block in itertools.chain([start], blocks):
        *whole, rest = boundary.split(rest + block)
        if len(rest) > BLOCK:  # a paragraph without end must not fill the memory
            cut = rest.rfind(". ") + 1 or len(rest)
            whole, rest = [*whole, rest[:cut]], rest[cut:]
        yield whole, is_prose
    yield [rest], is_prose


def _is_prose(text: str) -> bool:
    """In prose, many sentences end inside a line."""
    inside = len(_INSIDE_A_LINE.findall(text))
    return inside > max(len(_ENDING_A_LINE.findall(text)) / 4, text.count("\n") / 20)
