from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from nltk.tag.perceptron import AveragedPerceptron

from vqa_tf.text.english import _Nltk
from vqa_tf.text.perceptron import Perceptron

FEATURES, TAGS = st.sampled_from("abcd"), ["NN", "NNS", "VB"]


@given(
    st.dictionaries(FEATURES, st.dictionaries(st.sampled_from(TAGS), st.integers(-2, 2))), st.sets(FEATURES, min_size=1)
)
def test_the_quick_tagger_agrees_with_nltk_even_on_ties(weights, features):
    theirs = AveragedPerceptron(weights)
    theirs.classes = set(TAGS)
    assert Perceptron(weights, TAGS).predict(features) == theirs.predict(dict.fromkeys(features, 1))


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
