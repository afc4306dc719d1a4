"""Lists of words or phrases, as people save them."""

import re
from pathlib import Path

from vqa_tf.errors import UserError
from vqa_tf.files import file_kind, read_json, read_text
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.vocabulary import SPECIAL_WORDS

_SEPARATOR = re.compile("[,;\t\N{FULLWIDTH COMMA}\N{FULLWIDTH SEMICOLON}\N{IDEOGRAPHIC COMMA}]")
_HEADING = re.compile(r"\W*((novel|new)[ _])?(word|noun|phrase|term|object)s?\W*", re.IGNORECASE)
_NOT_WORDS = re.compile(
    r"""\#.*                       # a comment
    | \A\W*sep=.                   # Excel's hint
    | ^.*:[ \t,;]*$                # a title
    | ^[ \t]*\d+[.)][ \t]+(?=\S)   # a list's numbering
    | (?<=\d)\.0\b                 # the end of a spreadsheet's 2.0""",
    re.MULTILINE | re.VERBOSE,
)


def read_phrases(path: Path) -> list[str]:
    """A JSON list, or entries on lines or between commas, semicolons or tabs. `#` starts a comment."""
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
    is_table = file_kind(path) in (".csv", ".tsv") and len(rows) > 1  # in a plain list, "word" is one of the words
    for start, row in enumerate(rows[:3] if is_table else [], start=1):
        for column, cell in enumerate(row):
            if _HEADING.fullmatch(cell):
                return [entry for below in rows[start:] for entry in below[column : column + 1]]
        if len(tokenize(row[0])) == 1:  # no title, so no heading follows
            break
    return [entry for row in rows for entry in row]


def read_words(path: Path) -> list[str]:
    return list(dict.fromkeys(word for phrase in read_phrases(path) for word in phrase.split()))


def general_list(name: str) -> list[str]:
    """The everyday `words`, or the `things` that may also be answers, which every grounded model knows."""
    return read_phrases(Path(__file__).with_name(f"general_{name}.txt"))
