"""The answers that a model can give, and what it should learn to say to each question."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vqa_tf.examples.example import Example
from vqa_tf.text.answers import answer_key, commonest_answer, count_answers


def choose_answers(examples: Sequence[Example], most: int, kept: Sequence[str], required: Sequence[str]) -> list[str]:
    """`kept`, then whichever of the `most` commonest and the `required` are new."""
    counts = count_answers(commonest_answer(example.answers) for example in examples)
    answers: dict[str, str] = {}
    for answer in (*kept, *dict(counts.most_common(most)), *required):
        answers.setdefault(answer_key(answer), answer)
    return list(answers.values())


def answer_targets(examples: Sequence[Example], answers: Sequence[str], soft: bool) -> tuple[np.ndarray, np.ndarray]:
    """Answer ids and their shares, both (examples, most different answers of a row).

    A row's shares sum to 1, or to 0 if the model can give none of its answers.
    """
    id_of = {answer_key(answer): index for index, answer in enumerate(answers)}
    votes = []
    for example in examples:
        given = example.answers if soft else [commonest_answer(example.answers)]
        votes.append([id_of[key] for key in map(answer_key, given) if key in id_of])
    ids = np.zeros((len(examples), max(1, *(len(set(row)) for row in votes))), np.int32)
    shares = np.zeros(ids.shape, np.float32)
    for row, voted in enumerate(votes):
        for column, (answer, count) in enumerate(Counter(voted).items()):
            ids[row, column], shares[row, column] = answer, count / len(voted)
    return ids, shares
