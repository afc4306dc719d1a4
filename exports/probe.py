"""The subprocess in which `verify` runs an export: python -m vqa_tf.exports.probe EXPORT SCRATCH"""

import statistics
import sys
from pathlib import Path

import numpy as np

from vqa_tf.answering.bundle import timed
from vqa_tf.answering.classifier import Classifier
from vqa_tf.answering.loading import load_model
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import read_json
from vqa_tf.data.example import Example

JOB, FEATURES, RESULT = "job.json", "features.npz", "result.npz"
_TIMED_CASES = 9


def run_probe(export: Path, scratch: Path) -> None:
    """Score and time the cases that `Reference` left in `scratch`, and write the results there."""
    job = read_json(scratch / JOB)
    answerer = load_model(export, precomputed=job["precomputed"])
    assert isinstance(answerer, Classifier)
    examples = [Example(index, Path(image), question) for index, (image, question) in enumerate(job["rows"])]
    results = {"scores": np.zeros((len(examples), len(answerer.metadata.answers)), np.float32)}
    for rows, scores in answerer.score_examples(examples):
        results["scores"][rows] = scores
    if answerer.feature_shapes:
        with np.load(scratch / FEATURES) as file:
            features = dict(file)
        photo, questions = features.pop("photo"), [example.question for example in examples]
        batches = (slice(start, start + 64) for start in range(0, len(examples), 64))
        results["scores_from_features"] = np.concatenate(
            [
                answerer.score_features(
                    {name: array[photo[rows]].astype(np.float32) for name, array in features.items()}, questions[rows]
                )
                for rows in batches
            ]
        )
    milliseconds: list[float] = []
    for example in examples[:_TIMED_CASES]:
        timed(milliseconds, answerer.score, [example.image], [example.question])
    np.savez(scratch / RESULT, allow_pickle=False, latency=statistics.median(milliseconds), **results)


if __name__ == "__main__":
    try:
        run_probe(*map(Path, sys.argv[1:]))
    except UserError as error:
        sys.exit(str(error))
