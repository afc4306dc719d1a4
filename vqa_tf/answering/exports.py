"""Answering with an export: what all formats share, and the TFLite one."""

import contextlib
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vqa_tf.answering.bundle import ANSWER_MODEL, PHOTO_MODEL, Bundle
from vqa_tf.answering.classifier import Classifier
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.arrays import factorize
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import digest
from vqa_tf.core.manifest import MANIFEST, damaged, load_manifest, read_manifest
from vqa_tf.data.checking import photo_problems
from vqa_tf.data.images import Photo
from vqa_tf.features.inputs import PhotoInputs, check_trusted
from vqa_tf.features.precomputed import PrecomputedFeatures

MODEL_NAME = "vqa"
TOP = 5

FROM_PHOTO = "serving_default"
"""The signature that takes `image_bytes`, which is a photo's file."""
FROM_FEATURES = "from_features"
"""The signature that takes the model's photo inputs, such as `vector_0`, as float32."""


def versions(folder: Path) -> list[Path]:
    """Return a SavedModel export's numbered folders, oldest first."""
    found = (path.parent for path in folder.glob(f"*/{MANIFEST}") if path.parent.name.isdecimal())
    return sorted(found, key=lambda version: int(version.name))


def newest_version(folder: Path) -> Path:
    """Return a SavedModel export's newest version, or `folder` itself if it is a version or a bundle."""
    return [folder, *versions(folder)][-1]


class ExportAnswerer(Classifier):
    """An export that is used in place of a model. For a SavedModel, this is its newest version."""

    def __init__(self, folder: Path, precomputed: Path | None) -> None:
        self.name, self.folder = folder.resolve().name, newest_version(folder)
        # A bundle's runner checks its files.
        is_saved_model = read_manifest(self.folder)["kind"] == "savedmodel"
        self.manifest = load_manifest(self.folder, "savedmodel", "tflite", check_files=is_saved_model)
        self.metadata, self.max_words = ModelMetadata.load(self.folder, self.manifest), self.manifest["max_words"]
        self._precomputed = precomputed
        self._vector_names = {name: str(entry["file"]) for name, entry in self.manifest["vectors"].items()}
        self.needs_pixels = bool(self.manifest["pixels"])
        self._vector_files: dict[str, PrecomputedFeatures] = {}

    def _files(self) -> dict[str, PrecomputedFeatures]:
        for name, file in self._vector_names.items():
            if name not in self._vector_files:
                path = self._precomputed or Path(check_trusted(file, self.folder, is_program=False))
                self._vector_files[name] = PrecomputedFeatures(path)
        return self._vector_files

    def vectors(self, photos: Sequence[Photo]) -> dict[str, np.ndarray]:
        """Return the photos' precomputed vectors, if the model was trained on any. An export cannot make them."""
        return {name: file.encode(photos)["vector"] for name, file in self._files().items()}

    def bad_photos(self, images: Sequence[Path]) -> dict[Path, str]:
        vectors = PhotoInputs.of(list(self._files().values()))
        return vectors.bad_photos(images) | photo_problems(images if self.needs_pixels else [])

    @property
    def fingerprint(self) -> str:
        return digest([self.manifest, [file.fingerprint for file in self._files().values()], self._is_literal])


class TFLiteExport(ExportAnswerer):
    """A TFLite bundle that is used in place of a model."""

    def __init__(self, folder: Path, precomputed: Path | None) -> None:
        super().__init__(folder, precomputed)
        for file in (self.folder / PHOTO_MODEL, self.folder / ANSWER_MODEL):
            if file.exists() and not _is_self_contained(file):
                raise UserError(f"{file} is damaged, or needs ops or weights from outside it; export it again.")
        try:
            self.bundle = Bundle(self.folder)
        except (KeyError, ValueError) as error:  # no checksums, sizes past the limits, or a file that LiteRT refuses
            raise damaged(self.folder, error) from None

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        distinct, index = factorize(photos)
        image_embeddings = [self.bundle.encode(photo, self.vectors([photo])) for photo in distinct]
        return np.stack(
            [
                self.bundle.answer(image_embeddings[photo], question)
                for photo, question in zip(index, questions, strict=True)
            ]
        )


def _is_self_contained(file: Path) -> bool:
    """Return True if a model has no custom ops and no external buffers, either of which could reach files."""
    from ai_edge_litert.schema_py_generated import Model  # slow to import

    with contextlib.suppress(struct.error, TypeError):
        model = Model.GetRootAs(file.read_bytes())
        codes = map(model.OperatorCodes, range(model.OperatorCodesLength()))
        return not (model.ExternalBuffersLength() or any(code.CustomCode() for code in codes))
    return False
