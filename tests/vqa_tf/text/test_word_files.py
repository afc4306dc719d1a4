import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.toy import binary_vectors
from vqa_tf.core.errors import UserError
from vqa_tf.text import word_vectors
from vqa_tf.text.word_lists import read_phrases
from vqa_tf.text.word_vectors import read_vectors

GLOVE = "dog 0.5 -2\ncafé 1 3e-1\n猫 0 1\n"
ENTRIES = [("dog", [0.5, -2]), ("café", [1, 0.3]), ("猫", [0, 1])]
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
        "3 2\n" + GLOVE.replace(" ", ";"),
        "3 2\n" + GLOVE.replace(" ", "\N{NO-BREAK SPACE}"),
        binary_vectors(ENTRIES),
        binary_vectors(ENTRIES, b"\n"),
        binary_vectors([*ENTRIES, ("dog", [9, 9])]),
        binary_vectors([(word.replace("é", "e\u0301"), numbers) for word, numbers in ENTRIES]),
        binary_vectors([("the", np.frombuffer(b"1\n\0\0" * 2, "<f4")), *ENTRIES]),  # it starts as text would
    ],
)
def test_word_vectors_as_people_save_them(content):
    vectors = read_vectors(saved("vectors.txt", content), ["dog", "café", "猫", "word"])
    assert vectors == {"dog": pytest.approx([0.5, -2]), "café": pytest.approx([1, 0.3]), "猫": pytest.approx([0, 1])}


@given(st.integers(0, 2**32), st.integers(2, 40), st.integers(1, 300), st.sampled_from([b"", b"\n"]))
def test_binary_vectors_come_back_exactly_wherever_a_block_ends(seed, width, block, ending):
    rows = np.random.default_rng(seed).normal(size=(50, width)).astype(np.float32)
    entries = [(f"wörd{index}", row) for index, row in enumerate(rows)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(word_vectors, "_BLOCK_BYTES", block)
        patch.setattr(word_vectors, "_MAX_WORD_BYTES", 12)
        vectors = read_vectors(saved("v.bin", binary_vectors(entries, ending)), dict(entries[1::2]))
    np.testing.assert_equal(vectors, dict(entries[1::2]))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("v.txt", GLOVE[:-3], "line 3 is not a word and 2 numbers"),
        ("v.txt", "4 2\n" + GLOVE, "ends after 3 of its 4 words"),
        ("v.txt", GLOVE.replace("3e-1", "nan"), "line 2 is not"),
        ("v.bin", binary_vectors(ENTRIES)[:-1], "cut off or damaged after 2 of its 3 words"),
        ("v.bin", b"1 2\n" + bytes(50_000), "cut off or damaged after 0 of its 1 words"),
        ("v.bin", binary_vectors([("café", [1, np.nan])]), "'café' is not 2 finite numbers"),
        ("v.bin.gz", gzip.compress(binary_vectors(ENTRIES), mtime=0)[:-12], "v.bin.gz"),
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
