"""Reading lists of words or phrases from text, CSV and JSON files."""

import re
from pathlib import Path

from vqa_tf.core.errors import UserError
from vqa_tf.core.files import WORKBOOKS, file_kind, read_json, read_text
from vqa_tf.text.tokenizer import SPECIAL_WORDS, tokenize

_SEPARATOR = re.compile("[,;\t\N{FULLWIDTH COMMA}\N{FULLWIDTH SEMICOLON}\N{IDEOGRAPHIC COMMA}]")
_HEADING = re.compile(r"\W*((novel|new)[ _])?(word|noun|phrase|term|object)s?\W*", re.IGNORECASE)
_NUMBER = re.compile(r"\W*\d[\d\W]*")
_NOT_WORDS = re.compile(
    r"""\#.*                       # a comment
    | \A\W*sep=.                   # Excel's hint
    | ^.*:[ \t,;]*$                # a title
    | ^[ \t]*\d+[.)][ \t]+(?=\S)   # a list's numbering
    | (?<=\d)\.0\b                 # the end of a spreadsheet's 2.0""",
    re.MULTILINE | re.VERBOSE,
)


def read_phrases(path: Path) -> list[str]:
    """Return a file's distinct phrases, tokenised and joined by single spaces.

    The file is a JSON list, or has entries separated by line breaks, commas, semicolons or tabs. `#` starts a comment.
    """
    if file_kind(path) in WORKBOOKS:
        raise UserError(f"{path} is a workbook; save its list of words as CSV UTF-8.")
    if file_kind(path) == ".json":
        entries = read_json(path)
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise UserError(f"{path} must hold a list of words.")
    else:
        entries = _entries(path)
    phrases = [" ".join(tokenize(entry)) for entry in entries if entry not in SPECIAL_WORDS]
    if not any(phrases):
        raise UserError(f"{path} holds no words; write one on each line.")
    return list(dict.fromkeys(filter(None, phrases)))


def _entries(path: Path) -> list[str]:
    text = _NOT_WORDS.sub("", "\n".join(read_text(path).splitlines()))
    rows = [_SEPARATOR.split(line) for line in text.splitlines() if tokenize(line)]
    if file_kind(path) not in (".csv", ".tsv") or len(rows) < 2:  # in a plain list, "word" is one of the words
        return [entry for row in rows for entry in row]
    if heading := _find_heading(rows):
        return [entry for row in rows[heading[0] + 1 :] for entry in row[heading[1] : heading[1] + 1]]
    wide = [row for row in rows if _count_filled(row) > 1]
    if len(wide) > 1 and any(all(map(_NUMBER.fullmatch, column)) for column in zip(*wide[1:], strict=False)):
        raise UserError(f"{path} has a column of numbers; write 'word' above the column that holds the words.")
    return [entry for row in rows for entry in row]


def _count_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _find_heading(rows: list[list[str]]) -> tuple[int, int] | None:
    """Return the row and column of a heading such as "word", or None.

    Only a title may be above it: a row that starts with several words, or that has fewer cells than the heading's.
    """
    for number, row in enumerate(rows[:3]):
        if all(len(tokenize(above[0])) != 1 or _count_filled(above) < _count_filled(row) for above in rows[:number]):
            for column, cell in enumerate(row):
                if _HEADING.fullmatch(cell):
                    return number, column
    return None


def read_words(path: Path) -> list[str]:
    """Return the distinct words in a file of phrases."""
    return list(dict.fromkeys(word for phrase in read_phrases(path) for word in phrase.split()))


def general_list(name: str) -> list[str]:
    """Return one of grounded models' built-in lists: everyday `words`, or `things` that can also be answers."""
    return read_phrases(Path(__file__).with_name(f"general_{name}.txt"))
