import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_tf.models.grounded import synonym_groups
from vqa_tf.text.synonyms import Synonyms


def test_plurals_listed_synonyms_and_reordered_colours_are_grouped():
    answers = "mouse|mice|Burger|hamburgers|glass|glasses|red and white|white and red|2|two|1950|1950s|hot dog|dog"
    groups = [["mouse", "mice"], ["Burger", "hamburgers"], ["red and white", "white and red"], ["2", "two"]]
    assert synonym_groups(answers.split("|")) == groups


@given(st.integers(0, 1000))
def test_a_groups_best_answer_takes_its_total(seed):
    scores = np.random.default_rng(seed).dirichlet(np.ones(6), 3).astype(np.float32)
    expected = scores.copy()
    for columns in ([4, 0, 2], [1, 5]):
        for row in expected:
            best, total = columns[row[columns].argmax()], row[columns].sum()
            row[columns], row[best] = 0, total
    assert Synonyms([list("eac"), list("bf")], list("abcdef")).merged(scores) == pytest.approx(expected)
