"""Trained models as Keras graphs, for training, for whole files and for conversion."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.attention import Attention, attention_of
from vqa_tf.answering.batches import Batch, BulkScorer, EncodedQuestions
from vqa_tf.answering.classifier import Classifier, ScoreBatches
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.arrays import chunked, factorize
from vqa_tf.core.conversion import to_tflite
from vqa_tf.core.graphs import as_inputs, graph_function
from vqa_tf.core.manifest import READY, load_manifest, write_manifest
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.core.weights import WEIGHTS, Arrays, copy_matching_weights, read_arrays, weights_of, write_arrays
from vqa_tf.data.example import Example
from vqa_tf.data.images import Photo
from vqa_tf.features.backbone import text_backbone, text_vectors
from vqa_tf.features.inputs import PhotoInputs
from vqa_tf.features.store import PART_TYPES
from vqa_tf.models import get_architecture
from vqa_tf.models.grounded import synonym_groups
from vqa_tf.models.grounded.text_embeddings import (
    PER_TEXT_WEIGHTS,
    TEXT_VECTORS,
    embedded_texts,
    fill_text_embeddings,
    restored_vectors,
)
from vqa_tf.models.network import Blueprint, Inputs, Network, Outputs, build_network
from vqa_tf.settings.training import ModelSettings
from vqa_tf.text.answers import answer_key, group_answers
from vqa_tf.text.tokenizer import UNKNOWN, Vocabulary

_PRESENCE_BATCH_SIZE = 64


@dataclasses.dataclass(eq=False)
class KerasModel(Classifier):
    """A network with all that it needs to answer: a single model or a late fusion."""

    network: Network
    metadata: ModelMetadata
    photo_inputs: PhotoInputs
    max_words: int
    temperature: float = 1.0
    """The divisor of the logits, fitted so that a score is the probability of being right."""

    def probabilities(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(logits / self.temperature)

    @functools.cached_property
    def logits(self) -> Callable[[Batch], np.ndarray]:
        return graph_function(lambda batch: self.network.full_model(as_inputs(self.network.full_model, batch)))

    def _run(self, part: keras.Model, batch: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        outputs = part(as_inputs(part, batch))
        named = dict(outputs) if isinstance(outputs, dict) else {"logits": outputs}
        return {"scores": self.probabilities(named.pop("logits"))} | named

    @functools.cached_property
    def _explained(self) -> Callable[[Batch], dict[str, np.ndarray]]:
        return graph_function(functools.partial(self._run, self.network.attention_model))

    @functools.cached_property
    def _bulk_scorer(self) -> BulkScorer:
        return BulkScorer(self.network, self._run)

    @property
    def has_attention(self) -> bool:
        return self.network.attention_model is not None

    def explain(self, photos: Sequence[Photo], questions: Sequence[str]) -> tuple[np.ndarray, list[Attention]]:
        distinct, index = factorize(photos)
        outputs = self._explained(self._batch(self.photo_inputs.encode(distinct), index, questions))
        words = list(map(self.metadata.vocabulary.tokenizer, questions))
        return outputs["scores"], attention_of(outputs, words, self.photo_inputs)

    def one_question_tflite(self, part: keras.Model, precision: str) -> bytes:
        """Convert a part of the network to TFLite. It gives one question's `scores`, and any attention."""

        def answer(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            return self._run(part, inputs | {"photo_index": tf.constant([0])})

        specs = {name: tf.TensorSpec((1, *tensor.shape[1:]), tensor.dtype) for name, tensor in part.input.items()}
        specs.pop("photo_index", None)
        return to_tflite(answer, specs, precision, "answer")

    def encoded(self, examples: Sequence[Example]) -> EncodedQuestions:
        return EncodedQuestions.of(examples, self.metadata.vocabulary, self.max_words, self.photo_inputs)

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        distinct, index = factorize(photos)
        return self._score(self.photo_inputs.encode(distinct), index, questions)

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self.photo_inputs.shapes

    def score_features(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> np.ndarray:
        stored = {name: array.astype(PART_TYPES[name.partition("_")[0]]) for name, array in features.items()}
        return self._score(stored, np.arange(len(questions), dtype=np.int32), questions)

    def _batch(self, features: Batch, photo_index: np.ndarray, questions: Sequence[str]) -> Batch:
        batch = {"tokens": self.metadata.vocabulary.encode(questions, self.max_words)}
        return batch | {"photo_index": photo_index} | features if features else batch

    def _score(self, features: Batch, photo_index: np.ndarray, questions: Sequence[str]) -> np.ndarray:
        return np.asarray(self.probabilities(self.logits(self._batch(features, photo_index, questions))))

    def score_examples(self, examples: Sequence[Example]) -> ScoreBatches:
        return self._bulk_scorer(self.encoded(examples))


class SingleModel(KerasModel):
    """A model of one architecture, which is what `train` makes."""

    folder: Path | None = None
    """The folder that it was loaded from."""

    def __init__(self, settings: ModelSettings, metadata: ModelMetadata, photo_inputs: PhotoInputs) -> None:
        self.settings = settings
        self._blueprint = Blueprint(
            settings, metadata.vocabulary, metadata.answers, photo_inputs.shapes, metadata.groups
        )
        super().__init__(build_network(self._blueprint), metadata, photo_inputs, settings.max_words)

    def with_answers(
        self, taught: Sequence[str] = (), general: Sequence[str] = (), texts: Sequence[str] = ()
    ) -> SingleModel:
        """Copy a grounded model with more answers, and with the words of `taught` and of `texts`.

        Taught answers are favoured over general ones.
        """
        old = self.metadata
        trained, old_taught, old_general = old.groups.split(old.answers)
        answers, groups = group_answers(trained, [*old_taught, *taught], [*old_general, *general])
        words = [word for phrase in taught for word in old.vocabulary.tokenizer(phrase)]
        words += sorted({word for text in texts for word in old.vocabulary.tokenizer(text)})  # or they would spell it
        vocabulary = Vocabulary([*old.vocabulary.words, *words], old.vocabulary.tokenizer)
        synonyms = synonym_groups(answers) if taught and old.synonym_groups else old.synonym_groups
        metadata = ModelMetadata(vocabulary, answers, old.trained_on, groups, synonyms)
        model = SingleModel(self.settings, metadata, self.photo_inputs)
        model.start_from(old, weights_of(self.network.full_model))
        model.temperature = self.temperature
        return model

    def start_from(self, known: ModelMetadata | None, arrays: Arrays) -> None:
        """Copy the weights of the model or autoencoder that `known` describes, and fill any text embedding table."""
        network = self.network.full_model
        copy_matching_weights(network, {name: array for name, array in arrays.items() if name not in PER_TEXT_WEIGHTS})
        if get_architecture(self.settings.arch).is_grounded:
            rows = (
                zip(embedded_texts(known.vocabulary, known.answers), arrays[TEXT_VECTORS], strict=True) if known else ()
            )
            fill_text_embeddings(network, self._blueprint, self._embed, dict(rows))

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        """Return text vectors. The ready model holds most of them, which spares the text tower many minutes."""
        backbone, manifest = text_backbone(self.photo_inputs.sources), load_manifest(READY, "model")
        vectors = {}
        if manifest["features"][0]["fingerprint"] == backbone.fingerprint:
            ready = ModelMetadata.load(READY, manifest)
            held = embedded_texts(ready.vocabulary, ready.answers)
            vectors = dict(zip(held, restored_vectors(read_arrays(READY / WEIGHTS)), strict=True))
        if new := [text for text in texts if text not in vectors]:
            vectors.update(zip(new, text_vectors(backbone, new), strict=True))
        return np.stack([vectors[text] for text in texts])

    def presence(
        self, texts: Sequence[str], encoded: EncodedQuestions, photos: np.ndarray, in_cells: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each text's presence in some photos, and its peak among that and their cells', as (texts, photos).

        It needs a grounded model that knows the texts' words. A text that it lacks gets the mean of its words'.
        Without `in_cells`, which takes fifty times as long, the cells are left out.
        """
        vocabulary = self.metadata.vocabulary
        row_of = {text: row for row, text in enumerate(embedded_texts(vocabulary, self.answers))}
        vectors, factors = self.network.full_model.get_layer("lexicon")(tf.range(len(row_of)))
        table = np.asarray(vectors * factors[:, None])
        rows = ([row_of[text]] if text in row_of else [row_of[word] for word in text.split()] for text in texts)
        directions = tf.constant(np.stack([table[words].mean(axis=0) for words in rows]))

        def measure(batch: dict[str, tf.Tensor]) -> list[tf.Tensor]:
            regions = self.network.image_encoder(as_inputs(self.network.image_encoder, batch))["code_0"]
            presence = tf.tensordot(regions if in_cells else regions[:, :1], directions, [[2], [1]])
            return [tf.cast(part, tf.float16) for part in (presence[:, 0], tf.reduce_max(presence, axis=1))]

        parts = map(graph_function(measure), map(encoded.of_photos, chunked(photos, _PRESENCE_BATCH_SIZE)))
        whole, peak = (np.concatenate(part).T for part in zip(*parts, strict=True))
        return whole, peak

    def save(self, folder: Path, training: dict[str, Any]) -> None:
        """Write the model's folder. `training` is recorded in the manifest, but loading does not need it."""
        self.metadata.save(folder)
        write_arrays(folder / WEIGHTS, weights_of(self.network.full_model))
        content = {
            "settings": self.settings.model_dump(),
            "features": self.photo_inputs.to_manifest(folder),
            "tokenizer": dataclasses.asdict(self.metadata.vocabulary.tokenizer),
            "answer_groups": dataclasses.asdict(self.metadata.groups),
            "temperature": self.temperature,
            "training": training,
        }
        write_manifest(folder, "model", content)


class FusedModel(KerasModel):
    """A late fusion, which averages its members' logits. It has all their words and the answers they share."""

    def __init__(self, members: Sequence[KerasModel]) -> None:
        metadata = ModelMetadata.fused([member.metadata for member in members])
        photo_inputs, feeds = PhotoInputs.joined([member.photo_inputs for member in members])
        max_words = max(member.max_words for member in members)

        inputs = Inputs.of(max_words, photo_inputs.shapes)
        logits: list[Any] = []
        image_embeddings: list[Any] = []
        attention: dict[str, Any] = {}
        for member, feed in zip(members, feeds, strict=True):
            network = member.network
            word_ids = [member.metadata.vocabulary.ids.get(word, UNKNOWN) for word in metadata.vocabulary.words]
            tokens = keras.ops.take(np.array(word_ids, np.int32), inputs.tokens[:, : member.max_words], axis=0)
            photos = {name: inputs.photos[joined_name] for name, joined_name in feed.items()}
            embeddings = network.image_encoder(photos) if photos else {}
            member_logits = network.question_model(inputs.with_photos(embeddings) | {"tokens": tokens})
            spelt = {answer: column for column, answer in enumerate(member.answers)}
            columns = [spelt.get(answer, member.columns[answer_key(answer)]) for answer in metadata.answers]
            logits.append(keras.ops.take(member_logits, np.array(columns, np.int32), axis=1))
            image_embeddings += embeddings.values()
            if member.has_attention and not attention:  # members' grids may differ, so the first one's stands for all
                outputs = network.question_attention_model(inputs.with_photos(embeddings) | {"tokens": tokens})
                attention = {name: outputs[name] for name in ("regions", "words")}
        comes_last = all(member.network.photo_comes_last for member in members)
        outputs = Outputs(keras.layers.average(logits), image_embeddings, attention, photo_comes_last=comes_last)
        temperature = math.prod(member.temperature for member in members) ** (1 / len(members))
        super().__init__(Network(inputs, outputs), metadata, photo_inputs, max_words, temperature)
