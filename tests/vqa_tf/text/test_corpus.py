import gzip
from pathlib import Path

import pytest

from vqa_tf.core.errors import UserError
from vqa_tf.text.corpus import Corpus

SENTENCES = ["mr smith has a café", "is it open", "it is"]
LINES = "Mr. Smith has a café.\nIs it open?\n\nIt is.\n"
PROSE = "Mr. Smith has a\ncafe\u0301. Is it\nopen?\n\nIt is."


def sentences(*paths):
    return [" ".join(words) for words in Corpus([Path(path) for path in paths])]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bare.txt", "\n".join(SENTENCES).encode()),
        ("lines.txt", LINES.encode()),
        ("prose.txt", PROSE.encode()),
        ("windows.txt", PROSE.replace("\n", "\r\n").encode("utf-8-sig")),
        ("wide.txt", LINES.encode("utf-16")),
        ("zipped.gz", gzip.compress(PROSE.encode(), mtime=0)),
    ],
)
def test_corpora_as_people_save_them(name, content, tensorflow_text):
    Path(name).write_bytes(content)
    assert sentences(name) == SENTENCES


def test_no_sentence_is_lost_or_split_where_a_block_ends(tensorflow_text):
    expected = [f"sentence é number {index}" for index in range(9000)]
    Path("books/more").mkdir(parents=True)
    Path("books/lines.txt").write_text("\n".join(expected))
    Path("books/more/one-paragraph.txt").write_text(" ".join(f"{sentence.capitalize()}." for sentence in expected))
    Path("books/.hidden").write_text("not this")
    Path("books/Thumbs.db").write_bytes(bytes(9))
    assert sentences("books") == expected * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\x89PNG\0\0", "not UTF-8 text"), (b"plain " * 99 + b"caf\xe9.", "not UTF-8 text"), (b"...\n", "no words")],
)
def test_what_is_not_text_is_refused(content, cause, tensorflow_text):
    Path("corpus.txt").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        sentences("corpus.txt")
