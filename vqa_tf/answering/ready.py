"""The model that comes with the package. Once converted, it answers without importing TensorFlow."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.answerer import Answerer, Scored
from vqa_tf.answering.attention import Attention, attention_of
from vqa_tf.answering.choosing import Chooser
from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.conversion_cache import cached_tflite
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import QuestionFile
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.hashing import folder_digest
from vqa_tf.images.photos import Photo
from vqa_tf.litert import signature_runner
from vqa_tf.manifest import read_manifest
from vqa_tf.numbering import number_distinct


class ReadyModel(Answerer):
    """Single photos go through LiteRT; files and new choices, through the model itself."""

    def __init__(self, folder: Path) -> None:
        self._folder, manifest = folder, read_manifest(folder, "model")
        self.knowledge = Knowledge.load(folder, manifest)
        self._photo_inputs = PhotoInputs.referred_to(manifest["features"], folder)
        self._max_words = manifest["settings"]["max_words"]

    @functools.cached_property
    def _model(self) -> Any:
        from vqa_tf.models.model import SingleModel

        return SingleModel.load(self._folder)

    @functools.cached_property
    def _runner(self) -> Any:
        def convert() -> bytes:
            return self._model.one_question_tflite(self._model.network.explained, "float32")

        return signature_runner(cached_tflite(folder_digest(self._folder), "the ready model", convert), threads=1)

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        distinct, index = number_distinct(photos)
        return self.score_features(
            {name: rows[index] for name, rows in self._photo_inputs.encode(distinct).items()}, questions
        )

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self._photo_inputs.shapes

    def score_features(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> np.ndarray:
        return self._run(features, questions)["scores"]

    @property
    def has_attention(self) -> bool:
        return True

    def explain(self, photo: Photo, questions: Sequence[str]) -> tuple[np.ndarray, list[Attention]]:
        features = self._photo_inputs.encode([photo])
        outputs = self._run({name: rows.repeat(len(questions), 0) for name, rows in features.items()}, questions)
        return outputs["scores"], attention_of(outputs, questions, self._photo_inputs)

    def _run(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> dict[str, np.ndarray]:
        inputs = {name: rows.astype(np.float32) for name, rows in features.items()}
        inputs["tokens"] = self.knowledge.vocabulary.encode(questions, self._max_words)
        rows = ({name: values[[row]] for name, values in inputs.items()} for row in range(len(questions)))
        outputs = [self._runner(**row) for row in rows]
        return {name: np.concatenate([row[name] for row in outputs]) for name in outputs[0]}

    def offering(self, choices: Iterable[str]) -> Answerer:
        lacking = Chooser(self.knowledge.answers).unscored(list(choices))
        return self._model.offering(lacking) if lacking else self

    def checked(self, file: QuestionFile) -> list[Example]:
        return good_examples([file], self._photo_inputs.sources)[0]

    def score_examples(self, examples: Sequence[Example]) -> Scored:
        return self._model.score_examples(examples)
