import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

import vqa_tf
from tests import toy
from tests.tiny_english import TinyEnglish
from vqa_tf.core.errors import UserError
from vqa_tf.text.word_vectors import read_vectors

VECTORS = {"dog": [1, 0, 0], "puppy": [0.9, 0.1, 0], "Wolf": [0.8, 0.3, 0], "hound": [1, 0.1, 0], "tax": [0, 0, 1]}


@pytest.fixture
def files():
    toy.write_csv(Path("q.csv"), [("a.jpg", "Which dog?", "mine")])
    Path("corpus.txt").write_text("puppy wolf tax\npuppy dog\npuppy dog\n")
    lines = "".join(f"{word} {' '.join(map(str, numbers))}\n" for word, numbers in VECTORS.items())
    Path("text.txt").write_text(f"{len(VECTORS)} 3\n{lines}")
    Path("binary.gz").write_bytes(gzip.compress(toy.binary_vectors(list(VECTORS.items()))))
    Path("glove.txt").write_text(lines)
    Path("glove.txt.gz").write_bytes(gzip.compress(Path("glove.txt").read_bytes().replace(b"\n", b"\r\n")))
    Path("novel.txt").write_text("knife")


@pytest.mark.parametrize("name", ["text.txt", "binary.gz", "glove.txt", "glove.txt.gz"])
def test_vector_files(name, files, without_gensim):
    vectors = read_vectors(Path(name), ["wolf", "cat"])
    assert list(vectors) == ["wolf"] and vectors["wolf"] == pytest.approx(VECTORS["Wolf"])


def test_a_file_that_holds_no_vectors_is_named(files):
    with pytest.raises(UserError, match=r"corpus\.txt as word2vec or GloVe"):
        read_vectors(Path("corpus.txt"), ["dog"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"setting": "train"}, "dog which"),
        ({"setting": "oracle", "novel_words": "novel.txt"}, "dog which knife knives"),
        ({"setting": "general", "vectors": "text.txt"}, "dog which puppy wolf"),
        ({"setting": "general", "vectors": "text.txt", "neighbours": 1}, "dog which puppy"),
        ({"setting": "general", "vectors": "binary.gz"}, "dog which puppy wolf"),
        ({"setting": "corpus", "min_count": 2}, "puppy dog"),
    ],
)
def test_vocabularies(settings, words, files, without_gensim, request):
    if settings["setting"] in ("general", "corpus"):
        request.getfixturevalue("tensorflow_text")
    made = vqa_tf.make_vocabulary("q.csv", "words.txt", corpus="corpus.txt", **settings)
    assert Path("words.txt").read_text().split() == made
    assert made == words.split()


def test_without_gensim_or_vectors_the_general_vocabulary_is_refused_before_anything_is_read(without_gensim):
    with pytest.raises(UserError, match=without_gensim):
        vqa_tf.make_vocabulary("absent.csv", "words.txt", setting="general", corpus="absent.txt")


def test_vectors_trained_on_the_corpus_bring_in_words_that_keep_the_same_company(files, tensorflow_text):
    pytest.importorskip("gensim", reason="the word2vec extra is not installed")
    Path("corpus.txt").write_text("furry dog barks\nfurry puppy barks\nhigh tax rises\nhigh rent rises\n" * 2000)
    made = vqa_tf.make_vocabulary("q.csv", "words.txt", corpus="corpus.txt", setting="general", neighbours=1)
    assert made == ["dog", "which", "puppy"]


def test_pairs_are_m_photos_by_n_sentences_for_each_word_of_the_vocabulary(tensorflow_text):
    for folder in ("n02084071", "Hot_Dog", "cat"):
        Path("classes", folder).mkdir(parents=True)
        for index in range(3):
            toy.picture("red", "top").save(f"classes/{folder}/{index}.JPG")
    lines = [f"{index} dogs run" for index in range(9)] + ["I ate a hot dog", "a cat sat", "dogma"]
    Path("corpus.txt").write_text("\n".join(lines))
    Path("words.txt").write_text("dog\nhot")
    vqa_tf.make_pairs(
        "classes",
        "out/pairs.jsonl",
        english=TinyEnglish(),
        corpus="corpus.txt",
        vocab="words.txt",
        photos=2,
        sentences=4,
    )
    pairs = [json.loads(line) for line in Path("out/pairs.jsonl").read_text().splitlines()]
    assert Counter((pair["word"], Path(pair["image"]).parent.name) for pair in pairs) == {
        ("dog", "n02084071"): 8,
        ("hot dog", "Hot_Dog"): 2,
    }
    assert all(Path("out", pair["image"]).is_file() and pair["sentence"] != "dogma" for pair in pairs)
