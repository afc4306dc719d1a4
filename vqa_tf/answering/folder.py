"""Model folders, which `train`, `teach` and `fuse` write. Once converted, one answers without TensorFlow."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vqa_tf.answering.classifier import Classifier, ScoreBatches
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.arrays import factorize
from vqa_tf.core.conversion import cached_tflite
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import digest
from vqa_tf.core.litert import signature_runner
from vqa_tf.core.manifest import damaged, folder_digest, load_manifest
from vqa_tf.core.weights import WEIGHTS, read_arrays
from vqa_tf.data.example import Example
from vqa_tf.data.images import Photo
from vqa_tf.features.inputs import PhotoInputs
from vqa_tf.models import get_architecture
from vqa_tf.models.taught.memory import Memory
from vqa_tf.settings.training import ModelSettings

if TYPE_CHECKING:
    from vqa_tf.answering.attention import Attention
    from vqa_tf.answering.keras_model import FusedModel, KerasModel, SingleModel
    from vqa_tf.answering.taught_model import TaughtModel

_CONVERSION_VERSION = 1  # raise it when the converted file's inputs, outputs or arithmetic change


class ModelFolder(Classifier):
    """A model folder, read whole into memory.

    Single photos go through its cached LiteRT conversion. Whole files and new choices go through `keras_model`,
    which is built on first use.
    """

    photo_inputs: PhotoInputs
    photos_per_batch = 64

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest, self.digest = path, manifest, folder_digest(path)
        self.name = path.resolve().name

    @functools.cached_property
    def keras_model(self) -> KerasModel:
        """The same model as a Keras graph. Building it imports TensorFlow."""
        model = self._build()
        model.temperature = float(self.manifest["temperature"])
        return model

    @abstractmethod
    def _build(self) -> KerasModel: ...

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        return self._run_photos(photos, questions)["scores"]

    def score_features(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> np.ndarray:
        return self._run(features, np.arange(len(questions)), questions)["scores"]

    def score_examples(self, examples: Sequence[Example]) -> ScoreBatches:
        return self.keras_model.score_examples(examples)

    def explain(self, photos: Sequence[Photo], questions: Sequence[str]) -> tuple[np.ndarray, list[Attention]]:
        from vqa_tf.answering.attention import attention_of

        outputs, words = self._run_photos(photos, questions), list(map(self.metadata.vocabulary.tokenizer, questions))
        return outputs["scores"], attention_of(outputs, words, self.photo_inputs)

    def bad_photos(self, images: Sequence[Path]) -> dict[Path, str]:
        return self.photo_inputs.bad_photos(images)

    @property
    def fingerprint(self) -> str:
        return digest([self.digest, [source.fingerprint for source in self.photo_inputs.sources], self._is_literal])

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self.photo_inputs.shapes

    @functools.cached_property
    def has_attention(self) -> bool:
        return "regions" in self._runner.get_output_details()

    def _run_photos(self, photos: Sequence[Photo], questions: Sequence[str]) -> dict[str, np.ndarray]:
        distinct, photo_index = factorize(photos)
        return self._run(self.photo_inputs.encode(distinct), photo_index, questions)

    def _run(
        self, features: Mapping[str, np.ndarray], photo_index: np.ndarray, questions: Sequence[str]
    ) -> dict[str, np.ndarray]:
        """Run the converted network, which takes one question at a time."""
        features = {name: rows.astype(np.float32) for name, rows in features.items()}
        tokens = self.metadata.vocabulary.encode(questions, self.max_words)
        outputs = [
            self._runner(tokens=row[None], **{name: rows[photo, None] for name, rows in features.items()})
            for row, photo in zip(tokens, photo_index, strict=True)
        ]
        return {name: np.concatenate([row[name] for row in outputs]) for name in outputs[0]}

    @functools.cached_property
    def _runner(self) -> Any:
        def convert() -> bytes:
            network = self.keras_model.network
            return self.keras_model.one_question_tflite(network.attention_model or network.full_model, "float32")

        file = cached_tflite(digest([self.digest, _CONVERSION_VERSION]), "the model", convert)
        return signature_runner(file, threads=1)  # too small to share out


class SingleFolder(ModelFolder):
    """The folder of a model of one architecture."""

    keras_model: SingleModel

    def __init__(self, path: Path, manifest: dict[str, Any], precomputed: Path | None = None) -> None:
        super().__init__(path, manifest)
        for name in manifest["settings"].keys() - ModelSettings.model_fields.keys():
            raise UserError(f"{path} has the setting {name!r}, which this version lacks; upgrade vqa-tf.")
        try:
            self.settings = ModelSettings.of(manifest["settings"])
        except UserError as error:
            raise damaged(path, error) from None
        self.metadata, self.max_words = ModelMetadata.load(path, manifest), self.settings.max_words
        self.photo_inputs = PhotoInputs.from_manifest(manifest["features"], path, precomputed)
        self._weights = read_arrays(path / WEIGHTS)

    def _build(self) -> SingleModel:
        from vqa_tf.answering.keras_model import SingleModel
        from vqa_tf.core.graphs import limit_weights, restore_weights

        with limit_weights(self._weights, self.path):
            model = SingleModel(self.settings, self.metadata, self.photo_inputs)
        restore_weights(model.network.full_model, self._weights, self.path)
        model.folder = self.path
        return model

    def with_choices(self, choices: Sequence[str]) -> Classifier:
        is_grounded = get_architecture(self.settings.arch).is_grounded
        return self.keras_model.with_answers(general=choices) if is_grounded else self


class FusionFolder(ModelFolder):
    """The folder of a late fusion, which holds its members' folders."""

    def __init__(self, path: Path, manifest: dict[str, Any], precomputed: Path | None = None) -> None:
        super().__init__(path, manifest)
        self._members = [load_folder(path / f"member_{index}", precomputed) for index in range(manifest["members"])]
        self.metadata = ModelMetadata.fused([member.metadata for member in self._members])
        self.photo_inputs = PhotoInputs.joined([member.photo_inputs for member in self._members])[0]
        self.max_words = max(member.max_words for member in self._members)

    def _build(self) -> FusedModel:
        from vqa_tf.answering.keras_model import FusedModel

        return FusedModel([member.keras_model for member in self._members])


class TaughtFolder(ModelFolder):
    """The folder of a grounded model with a memory. It holds that model's folder, and then each specialist's."""

    keras_model: TaughtModel

    def __init__(self, path: Path, manifest: dict[str, Any], precomputed: Path | None = None) -> None:
        super().__init__(path, manifest)
        folders = (path / f"member_{index}" for index in range(manifest["members"]))
        self.members = [SingleFolder(folder, load_manifest(folder, "model", check_files=False)) for folder in folders]
        self.metadata, self.max_words = ModelMetadata.load(path, manifest), manifest["max_words"]
        self.photo_inputs = self.members[0].photo_inputs
        self.memory = Memory(manifest["labels"], manifest["things"], read_arrays(path / WEIGHTS))

    def _build(self) -> TaughtModel:
        from vqa_tf.answering.taught_model import TaughtModel

        members = [member.keras_model for member in self.members]
        try:
            model = TaughtModel(members, self.memory, self.metadata.trained_on, self.max_words)
        except (LookupError, ValueError) as error:
            raise damaged(self.path, f"its memory does not fit it: {error}") from None
        if (model.metadata.vocabulary.words, model.answers) != (self.metadata.vocabulary.words, self.answers):
            raise damaged(self.path, "its words and answers are not those of its members and memory")
        return model

    def with_choices(self, choices: Sequence[str]) -> Classifier:
        return self.keras_model.with_base(self.keras_model.members[0].with_answers(general=choices))


_FOLDERS: dict[str, Callable[..., ModelFolder]] = {
    "model": SingleFolder,
    "fusion": FusionFolder,
    "taught": TaughtFolder,
}


def load_folder(path: Path, precomputed: Path | None = None) -> ModelFolder:
    """Open any kind of model folder, but not an export. `precomputed` replaces its file of photo vectors."""
    manifest = load_manifest(path, *_FOLDERS)
    return _FOLDERS[manifest["kind"]](path, manifest, precomputed)
