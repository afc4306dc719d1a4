import io
import itertools

import pytest
import sentencepiece

from vqa_tf.text.pieces import PieceTokenizer
from vqa_tf.text.word_lists import general_list


@pytest.fixture(scope="module")
def model():
    file = io.BytesIO()
    words = iter([word for word in general_list("things") if "mm" in word or "ll" in word or "oo" in word])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=words, model_writer=file, vocab_size=400, byte_fallback=True, num_threads=1, minloglevel=2
    )
    return file.getvalue()


@pytest.mark.parametrize(
    "text", ["", "a photo of a balloon", "  hammer\tdrill ", "cafe\u0301 \ufb01sh 猫", "<0x41> </s>"]
)
def test_a_text_with_no_tie_is_split_as_the_library_splits_it(text, model):
    assert PieceTokenizer(model)(text) == sentencepiece.SentencePieceProcessor(model_proto=model).encode(text)


def test_ties_are_settled_as_tensorflow_text_settles_them(model, tensorflow_text):
    parts = itertools.product(general_list("things")[:40], "lmo", range(3, 8))
    texts = [f"{word} {letter * count}" for word, letter, count in parts]
    expected = [row.tolist() for row in tensorflow_text.SentencepieceTokenizer(model).tokenize(texts).numpy()]
    assert list(map(PieceTokenizer(model), texts)) == expected
