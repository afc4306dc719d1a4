import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.text.answers import count_answers
from vqa_tf.text.graph_tokenizer import WordIds, spaced_words
from vqa_tf.text.tokenizer import Vocabulary, tokenize
from vqa_tf.text.word_lists import read_phrases


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("What's in the T-shirt?", ["what", "s", "in", "the", "t", "shirt"]),
        ("¿Que\u0301 ES\u00a0esto?", ["qué", "es", "esto"]),
        ("这是cat吗\uff1f", ["这", "是", "cat", "吗"]),
        ("यह क्या है?", ["यह", "क्या", "है"]),
        (" ?! \N{GRINNING FACE}", []),
    ],
)
def test_words(text, words):
    assert tokenize(text) == words


@settings(max_examples=300)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cn"]) | st.sampled_from("ΣςAb İ'. 猫")), min_size=1))
@example(["ΟΔΟΣ ΣΟΦΟΣ.", "İstanbul STRASSE ẞ"])
def test_the_graph_tokenises_as_python_does(texts):
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    assert [text.decode() for text in spaced_words(tf.constant(texts)).numpy()] == [
        " ".join(tokenize(text)) for text in texts
    ]


def test_the_graph_agrees_on_every_assigned_character():
    characters = [chr(code) for code in range(0x110000) if unicodedata.category(chr(code)) not in ("Cs", "Cn", "Co")]
    texts = [unicodedata.normalize("NFC", f"a{character}b") for character in characters]
    graph = spaced_words(tf.constant(texts)).numpy()
    assert [text for text, words in zip(texts, graph, strict=True) if words.decode() != " ".join(tokenize(text))] == []


def test_the_graph_gives_the_same_ids():
    vocabulary, texts = Vocabulary(["what", "is"]), ["What is this?", "", "is " * 9]
    assert (
        WordIds(vocabulary, 4)(spaced_words(tf.constant(texts))).numpy().tolist()
        == vocabulary.encode(texts, 4).tolist()
    )
    assert vocabulary.encode(texts, 4).tolist() == [[4, 5, 1, 0], [0, 0, 0, 0], [5, 5, 5, 5]]


def test_spellings_of_one_answer_count_under_the_commonest():
    answers = ["Café", " café", "cafe\u0301", "2", "2", "2.0", "007", "7"]
    assert count_answers(answers) == {"café": 3, "2": 3, "007": 1, "7": 1}


@pytest.mark.parametrize(
    "text", ["kite\nfire hydrant\n", "\ufeff# things\r\nKite \r\n\r\nFire-Hydrant", '"kite";fire hydrant,kite']
)
def test_word_lists_as_people_save_them(text, tmp_path):
    (tmp_path / "words.txt").write_bytes(text.encode())
    assert read_phrases(tmp_path / "words.txt") == ["kite", "fire hydrant"]
