import numpy as np
import pytest

import vqa_tf
from vqa_tf.answering import batches
from vqa_tf.data.reading import read_questions


@pytest.mark.parametrize("settings", [{}, {"features": "none"}, {"arch": "2"}])
def test_a_file_scores_as_its_questions_do_one_by_one(settings, trained, data, monkeypatch):
    monkeypatch.setattr(batches, "_MAX_QUESTIONS", 4)
    monkeypatch.setattr(batches, "_MAX_EMBEDDING_VALUES", 11 * 32)
    model, examples = vqa_tf.load_model(trained(**settings)), read_questions(data / "test.csv").examples
    examples = [examples[row] for row in np.random.default_rng(0).integers(len(examples), size=30)]
    rows, scores = map(np.concatenate, zip(*model.score_examples(examples), strict=True))
    alone = np.concatenate([model.score([example.image], [example.question]) for example in examples])
    np.testing.assert_allclose(scores[np.argsort(rows)], alone, atol=1e-5)
