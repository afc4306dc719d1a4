"""A trained model, and the folder that holds it."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.answerer import Answerer, Scored
from vqa_tf.answering.attention import Attention, attention_of
from vqa_tf.answering.choosing import Chooser
from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import QuestionFile
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.features.source import PART_TYPES
from vqa_tf.images.photos import Photo
from vqa_tf.manifest import damage_named, read_manifest, write_manifest
from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.models.batches import Batch, Encoded
from vqa_tf.models.bulk_scoring import BulkScorer
from vqa_tf.models.graph_function import as_inputs, graph_function
from vqa_tf.models.grounding import BY_TEXT, ground
from vqa_tf.models.network import Blueprint, Network, build_network
from vqa_tf.models.weight_budget import no_larger_than
from vqa_tf.models.weights import WEIGHTS, Arrays, carry_over, read_arrays, set_weights, weights_of, write_arrays
from vqa_tf.numbering import number_distinct
from vqa_tf.settings.model import ModelSettings
from vqa_tf.tensorflow_setup import keras, tf
from vqa_tf.text.answer_groups import grouped
from vqa_tf.text.vocabulary import Vocabulary
from vqa_tf.tflite_conversion import to_tflite


@dataclasses.dataclass(eq=False)
class Model(Answerer):
    """A network with all that it needs to answer: a single model or a late fusion."""

    network: Network
    knowledge: Knowledge
    photo_inputs: PhotoInputs
    max_words: int
    temperature: float = 1.0
    """Divides the logits, so that a score is the chance of being right."""

    def probabilities(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(logits / self.temperature)

    @functools.cached_property
    def logits(self) -> Callable[[Batch], np.ndarray]:
        return graph_function(lambda batch: self.network.whole(as_inputs(self.network.whole, batch)))

    def _run(self, part: keras.Model, batch: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        outputs = part(as_inputs(part, batch))
        named = dict(outputs) if isinstance(outputs, dict) else {"logits": outputs}
        return {"scores": self.probabilities(named.pop("logits"))} | named

    @functools.cached_property
    def _explained(self) -> Callable[[Batch], dict[str, np.ndarray]]:
        return graph_function(functools.partial(self._run, self.network.explained))

    @functools.cached_property
    def _bulk_scorer(self) -> BulkScorer:
        return BulkScorer(self.network, self._run)

    @property
    def has_attention(self) -> bool:
        return self.network.explained is not None

    def explain(self, photo: Photo, questions: Sequence[str]) -> tuple[np.ndarray, list[Attention]]:
        batch = self._batch(self.photo_inputs.encode([photo]), np.zeros(len(questions), np.int32), questions)
        outputs = self._explained(batch)
        return outputs["scores"], attention_of(outputs, questions, self.photo_inputs)

    def one_question_tflite(self, part: keras.Model, precision: str) -> bytes:
        """A part of the network as a TFLite file that gives one question's `scores`, and any attention."""

        def answer(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            return self._run(part, inputs | {"photo_index": tf.constant([0])})

        specs = {name: tf.TensorSpec((1, *tensor.shape[1:]), tensor.dtype) for name, tensor in part.input.items()}
        specs.pop("photo_index", None)
        return to_tflite(answer, specs, precision, "answer")

    def encoded(self, examples: Sequence[Example]) -> Encoded:
        return Encoded.of(examples, self.knowledge.vocabulary, self.max_words, self.photo_inputs)

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        distinct, index = number_distinct(photos)
        return self._score(self.photo_inputs.encode(distinct), index, questions)

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self.photo_inputs.shapes

    def score_features(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> np.ndarray:
        stored = {name: array.astype(PART_TYPES[name.partition("_")[0]]) for name, array in features.items()}
        return self._score(stored, np.arange(len(questions), dtype=np.int32), questions)

    def _batch(self, features: Batch, photo_index: np.ndarray, questions: Sequence[str]) -> Batch:
        batch = {"tokens": self.knowledge.vocabulary.encode(questions, self.max_words)}
        return batch | {"photo_index": photo_index} | features if features else batch

    def _score(self, features: Batch, photo_index: np.ndarray, questions: Sequence[str]) -> np.ndarray:
        return np.asarray(self.probabilities(self.logits(self._batch(features, photo_index, questions))))

    def checked(self, file: QuestionFile) -> list[Example]:
        return good_examples([file], self.photo_inputs.sources)[0]

    def score_examples(self, examples: Sequence[Example]) -> Scored:
        return self._bulk_scorer(self.encoded(examples))


class SingleModel(Model):
    """A model of one architecture, which is what `train` makes."""

    def __init__(self, settings: ModelSettings, knowledge: Knowledge, photo_inputs: PhotoInputs) -> None:
        network = build_network(
            Blueprint(settings, knowledge.vocabulary, knowledge.answers, photo_inputs.shapes, knowledge.groups)
        )
        super().__init__(network, knowledge, photo_inputs, settings.max_words)
        self.settings = settings

    def offering(self, choices: Iterable[str]) -> Answerer:
        new = Chooser(self.knowledge.answers).unscored(list(dict.fromkeys(choices)))
        return self.knowing(general=new) if new and ARCHITECTURES[self.settings.arch].is_grounded else self

    def knowing(self, taught: Sequence[str] = (), general: Sequence[str] = ()) -> SingleModel:
        """A grounded model's copy with more words and answers. Taught answers are favoured over general ones."""
        old = self.knowledge
        trained, old_taught, old_general = old.groups.split(old.answers)
        answers, groups = grouped(trained, [*old_taught, *taught], [*old_general, *general])
        vocabulary = Vocabulary([*old.vocabulary.words, *(word for phrase in taught for word in phrase.split())])
        model = SingleModel(self.settings, Knowledge(vocabulary, answers, old.trained_on, groups), self.photo_inputs)
        model.start_from(old, weights_of(self.network.whole))
        model.temperature = self.temperature
        return model

    def start_from(self, known: Knowledge | None, arrays: Arrays) -> None:
        """Take over another model's or an autoencoder's weights, if there is one, and fill a grounded table."""
        carry_over(self.network.whole, {name: array for name, array in arrays.items() if name not in BY_TEXT})
        if ARCHITECTURES[self.settings.arch].is_grounded:
            ground(self.network.whole, self.knowledge, self.photo_inputs, (known, arrays) if known else None)

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        """`training` is kept for people to read; loading does not need it."""
        self.knowledge.save(folder)
        write_arrays(folder / WEIGHTS, weights_of(self.network.whole))
        content = {
            "settings": dataclasses.asdict(self.settings),
            "features": self.photo_inputs.reference(folder),
            "tokenizer": dataclasses.asdict(self.knowledge.vocabulary.tokenizer),
            "answer_groups": dataclasses.asdict(self.knowledge.groups),
            "temperature": self.temperature,
            "training": training,
        }
        write_manifest(folder, "model", content)

    @classmethod
    def load(cls, folder: Path, precomputed: Path | None = None) -> SingleModel:
        manifest = read_manifest(folder, "model")
        with damage_named(folder):
            photo_inputs = PhotoInputs.referred_to(manifest["features"], folder, precomputed)
            with no_larger_than(folder / WEIGHTS):
                model = cls(ModelSettings.of(manifest["settings"]), Knowledge.load(folder, manifest), photo_inputs)
            set_weights(model.network.whole, read_arrays(folder / WEIGHTS))
            model.temperature = float(manifest["temperature"])
        return model
