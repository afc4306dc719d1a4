"""A model as a TFLite bundle: a photo model, an answering model, word lists, a runner and test cases."""

import functools
import json
from pathlib import Path
from typing import Any

from vqa_tf.answering.bundle import ANSWER_MODEL, PHOTO_MODEL, Bundle, file_checksum
from vqa_tf.answering.bundle_runner import TEST_CASES
from vqa_tf.exports.description import feature_maker, preparations, vector_specs
from vqa_tf.exports.generated_cases import generated_cases
from vqa_tf.exports.runner_script import runner_script
from vqa_tf.manifest import write_manifest
from vqa_tf.models.model import Model
from vqa_tf.tensorflow_setup import tf
from vqa_tf.tflite_conversion import to_tflite

_TEST_CASES = 6


class BundleWriter:
    """Converts each half once for each precision, however many bundles are tried."""

    def __init__(self, model: Model, description: dict[str, Any]) -> None:
        self._model, self._description = model, description
        self.photo_model = functools.cache(self._photo_model)
        self.answer_model = functools.cache(self._answer_model)

    def _photo_model(self, precision: str) -> bytes:
        model, make_features = self._model, feature_maker(self._model, for_int8=precision == "int8")
        pixels = {
            name: tf.TensorSpec((1, own.size, own.size, 3), tf.uint8) for name, own in preparations(model).items()
        }
        specs = pixels | vector_specs(model, 1)
        return to_tflite(lambda **inputs: model.network.photo_half(make_features(inputs)), specs, precision, "photo")

    def _answer_model(self, precision: str) -> bytes:
        return self._model.one_question_tflite(self._model.network.question_half, precision)

    def write(self, folder: Path, photo_precision: str, answer_precision: str) -> None:
        content = self._description | {"precision": {"answer": answer_precision}}
        (folder / ANSWER_MODEL).write_bytes(self.answer_model(answer_precision))
        if self._model.photo_inputs.sources:
            (folder / PHOTO_MODEL).write_bytes(self.photo_model(photo_precision))
            content["precision"]["photo"] = photo_precision
        self._model.knowledge.save(folder)
        write_manifest(
            folder,
            "tflite",
            content | {"sha256": {file.name: file_checksum(file) for file in sorted(folder.iterdir())}},
        )
        (folder / "run.py").write_text(runner_script(), encoding="utf-8")
        _write_test_cases(folder)


def _write_test_cases(folder: Path) -> None:
    """What the bundle answers here, for a device to repeat."""
    bundle = Bundle(folder)
    (folder / TEST_CASES).parent.mkdir()
    records = []
    for number, case in enumerate(generated_cases(_TEST_CASES, bundle.vocabulary, bundle.manifest["vectors"])):
        image = Path(TEST_CASES).with_name(f"{number}.jpg")
        (folder / image).write_bytes(case.jpeg)
        code = bundle.encode(case.jpeg, {name: vector[None] for name, vector in case.vectors.items()})
        scores = bundle.answer(code, case.question)
        records.append(
            {
                "image": image.as_posix(),
                "vectors": {name: vector.tolist() for name, vector in case.vectors.items()},
                "question": case.question,
                "tokens": bundle.vocabulary.encode([case.question], bundle.manifest["max_words"])[0].tolist(),
                "answer": bundle.answers[scores.argmax()],
                "score": float(scores.max()),
            }
        )
    (folder / TEST_CASES).write_text(json.dumps(records), encoding="utf-8")
