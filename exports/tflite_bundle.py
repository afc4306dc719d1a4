"""Writing a TFLite bundle: a photo model, an answering model, word lists, a runner and test cases."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vqa_tf.answering.bundle import ANSWER_MODEL, PHOTO_MODEL, TEST_CASES, Bundle
from vqa_tf.answering.keras_model import KerasModel
from vqa_tf.core.conversion import to_tflite
from vqa_tf.core.manifest import write_manifest
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.exports.description import STOCK_QUESTIONS, feature_extractor, generated_cases, pixel_inputs, vector_specs
from vqa_tf.exports.scripts import standalone
from vqa_tf.exports.tflite_files import oldest_runtime, prepend
from vqa_tf.features.backbone import BackboneFeatures

_RUNNER = '''"""Runs the vqa-tf bundle in this folder. It needs only: pip install ai-edge-litert numpy pillow

python run.py                            check the answers, and print latency and memory
python run.py photo.jpg "What is this?"  answer questions about a photo
"""

from pathlib import Path

from vqa_tf.answering.bundle import run_bundle

if __name__ == "__main__":
    run_bundle(Path(__file__).parent)
'''


def int8_backbones(model: KerasModel) -> list[BackboneFeatures]:
    """Return the model's feature sources if all are backbones that training ran in int8, and otherwise none."""
    sources = model.photo_inputs.sources
    found = [each for each in sources if isinstance(each, BackboneFeatures) and each.backbone.runtime == "int8"]
    return found if len(found) == len(sources) else []


class BundleWriter:
    """Writes a model's bundles. Each half is converted once per precision, however many bundles are tried."""

    def __init__(self, model: KerasModel, description: dict[str, Any]) -> None:
        self._model, self._description = model, description
        self.photo_model = functools.cache(self._photo_model)
        self.answer_model = functools.cache(self._answer_model)

    def _photo_model(self, precision: str) -> bytes:
        if precision == "int8" and (backbones := int8_backbones(self._model)):
            return self._joined_photo_model(backbones)
        model, make_features = self._model, feature_extractor(self._model, for_int8=precision == "int8")
        pixels = {
            name: tf.TensorSpec((1, preprocessing.size, preprocessing.size, 3), tf.uint8)
            for name, preprocessing in pixel_inputs(model).items()
        }
        specs = pixels | vector_specs(model, 1)
        return to_tflite(lambda **inputs: model.network.image_encoder(make_features(inputs)), specs, precision, "photo")

    def _joined_photo_model(self, backbones: Sequence[BackboneFeatures]) -> bytes:
        """Join the very files that made the training features to the model's own layers, which are small."""
        inputs, encoder = self._model.photo_inputs, self._model.network.image_encoder
        specs = {name: tf.TensorSpec((1, *shape)) for name, shape in inputs.shapes.items()}
        head = to_tflite(lambda **features: encoder(features), specs, "float16", "photo")
        files = {
            f"pixels_{index}": (backbone.tflite_file().read_bytes(), {f"{part}_{index}": part for part in parts})
            for index, (backbone, parts) in enumerate(zip(backbones, inputs.parts, strict=True))
        }
        return prepend(head, files)

    def _answer_model(self, precision: str) -> bytes:
        return self._model.one_question_tflite(self._model.network.question_model, precision)

    def write(self, folder: Path, photo_precision: str, answer_precision: str) -> None:
        content = self._description | {"precision": {"answer": answer_precision}}
        (folder / ANSWER_MODEL).write_bytes(self.answer_model(answer_precision))
        if self._model.photo_inputs.sources:
            (folder / PHOTO_MODEL).write_bytes(self.photo_model(photo_precision))
            content["precision"]["photo"] = photo_precision
        content["min_runtime_version"] = oldest_runtime(file.read_bytes() for file in folder.glob("*.tflite"))
        self._model.metadata.save(folder)
        write_manifest(folder, "tflite", content)
        (folder / "run.py").write_text(runner_script(), encoding="utf-8")
        _write_test_cases(folder)


def _write_test_cases(folder: Path) -> None:
    """Record the bundle's answers on this machine, for a device to check itself against."""
    bundle = Bundle(folder)
    (folder / TEST_CASES).parent.mkdir()
    records = []
    for number, case in enumerate(generated_cases(STOCK_QUESTIONS, bundle.manifest["vectors"])):
        image = Path(TEST_CASES).with_name(f"{number}.jpg")
        (folder / image).write_bytes(case.jpeg)
        image_embeddings = bundle.encode(case.jpeg, {name: vector[None] for name, vector in case.vectors.items()})
        scores = bundle.answer(image_embeddings, case.question)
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


def runner_script() -> str:
    """Return the bundle's run.py, which is `answering.bundle` joined with the modules of ours that it imports."""
    return standalone(_RUNNER)
