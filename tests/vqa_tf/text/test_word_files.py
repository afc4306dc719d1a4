import gzip
from pathlib import Path

import pytest

from vqa_tf.errors import UserError
from vqa_tf.text.word_lists import read_phrases
from vqa_tf.text.word_vectors import read_vectors

GLOVE = "dog 0.5 -2\ncafé 1 3e-1\n猫 0 1\n"
WORDS = "hot dog\ncafé\n2\n"


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + GLOVE,
        "\ufeff3 2\r\n" + GLOVE.replace("\n", " \r\n"),
        GLOVE.encode("utf-16"),
        GLOVE.replace("\n", "\r"),
        "Our vectors, 2026\n\n" + GLOVE.replace("\n", "\n \n"),
        "3 2\n" + GLOVE.replace(" ", "\t"),
        "word;x;y\n" + GLOVE.replace(" ", ";").replace(".", ","),
        "word,0,1\n" + GLOVE.replace(" ", ","),
        GLOVE.replace("é", "e\u0301").strip(),
        "the 1 1\ndog at home 9 9\n" + GLOVE,
    ],
)
def test_word_vectors_as_people_save_them(content):
    vectors = read_vectors(saved("vectors.txt", content), ["dog", "café", "猫", "word"])
    assert vectors == {"dog": pytest.approx([0.5, -2]), "café": pytest.approx([1, 0.3]), "猫": pytest.approx([0, 1])}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("v.txt", GLOVE[:-3], "line 3 is not a word and 2 numbers"),
        ("v.txt", "4 2\n" + GLOVE, "ends after 3 of its 4 words"),
        ("v.txt", GLOVE.replace("3e-1", "nan"), "line 2 is not"),
        ("v.gz", gzip.compress(GLOVE.encode(), mtime=0)[:-9], "v.gz"),
    ],
)
def test_damaged_word_vectors_are_named(name, content, cause):
    with pytest.raises(UserError, match=cause):
        read_vectors(saved(name, content), ["café"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.txt", "\ufeff" + WORDS.upper().replace("\n", "\r\n\r\n")),
        ("titled.txt", "Novel nouns:\n# ours\n" + WORDS),
        ("numbered.txt", "1. hot dog\n2) café\n3. 2"),
        ("line.txt", "hot dog; cafe\u0301\uff0c2"),
        ("excel.csv", "sep=;\nOur list, 2026;\n;\nCount; Word \n7;hot dog\n3;café\n1;2.0\n"),
        ("short-title.csv", "Farm\n\nword,count\nhot dog,3\ncafé,5\n2,1"),
        ("column.csv", "nouns\n" + WORDS),
    ],
)
def test_word_lists_as_people_save_them(name, content):
    assert read_phrases(saved(name, content)) == ["hot dog", "café", "2"]


@pytest.mark.parametrize(("name", "cause"), [("a.csv", "column of numbers"), ("a.xlsx", "is a workbook")])
def test_a_table_whose_words_cannot_be_told_is_refused(name, cause):
    with pytest.raises(UserError, match=cause):
        read_phrases(saved(name, "Name;Count\nquokka;3"))


@pytest.mark.parametrize(("name", "words"), [("a.txt", ["word", "dog"]), ("a.csv", ["dog", "word", "cat"])])
def test_a_word_is_not_taken_for_a_heading(name, words):
    assert read_phrases(saved(name, "\n".join(words))) == words
