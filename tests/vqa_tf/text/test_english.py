from types import SimpleNamespace

from vqa_tf.text.english import _Nltk, plural


def test_plurals():
    nouns = ["stomach", "bookshelf", "person", "human", "sheep", "bus", "butter knife", "teddy bear", "puppy"]
    plurals = [
        "stomachs",
        "bookshelves",
        "people",
        "humans",
        "sheep",
        "buses",
        "butter knives",
        "teddy bears",
        "puppies",
    ]
    assert list(map(plural, nouns)) == plurals


def test_a_plural_stands_for_its_commonest_singular():
    """Holding out "vas" would move "vases" to the test, and leave "vase" in training."""
    forms = {"vases": ["vas", "vase"], "leaves": ["leaf", "leave"], "sheep": []}
    uses = {"vas": 0, "vase": 1, "leaf": 20, "leave": 3}
    english = _Nltk.__new__(_Nltk)
    english.wordnet = SimpleNamespace(
        _morphy=lambda word, _: forms[word],
        lemmas=lambda word, _: [SimpleNamespace(name=lambda: word, count=lambda: uses[word])],
    )
    assert [english.singular(word) for word in forms] == ["vase", "leaf", "sheep"]
