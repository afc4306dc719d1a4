"""An exported SavedModel in place of a model."""

import io
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from vqa_tf.answering.export_answerer import ExportAnswerer
from vqa_tf.answering.graph_check import require_harmless_graph
from vqa_tf.answering.signatures import FROM_FEATURES, FROM_PHOTO
from vqa_tf.errors import UserError
from vqa_tf.images.photos import Photo, open_photo, photo_bytes
from vqa_tf.tensorflow_setup import tf


class SavedModelExport(ExportAnswerer):
    def __init__(self, folder: Path, precomputed: Path | None) -> None:
        super().__init__(folder, precomputed)
        require_harmless_graph(folder)
        try:
            self._loaded = tf.saved_model.load(str(folder))
        except Exception as error:  # TensorFlow and protobuf raise many kinds
            raise UserError(f"{folder} is damaged ({type(error).__name__}); export it again.") from error

    def call(self, signature: str, questions: Sequence[str], **inputs: object) -> dict[str, np.ndarray]:
        """A signature's own outputs, as any client would get them."""
        texts = [unicodedata.normalize("NFC", question).encode(errors="replace") for question in questions]
        tensors = {name: tf.constant(value) for name, value in (inputs | {"question": texts}).items()}
        return {name: value.numpy() for name, value in self._loaded.signatures[signature](**tensors).items()}

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        files = {photo: photo_bytes(photo) if self.needs_pixels else b"" for photo in set(photos)}
        vectors = self.vectors(photos)
        outputs = self.call(FROM_PHOTO, questions, image_bytes=[files[photo] for photo in photos], **vectors)
        if self.needs_pixels and not outputs["ok"].all():
            # Pillow names what is wrong with a bad photo, and reads HEIC and TIFF, which the graph cannot.
            files |= {photo: _as_png(photo) for photo, ok in zip(photos, outputs["ok"], strict=True) if not ok}
            outputs = self.call(FROM_PHOTO, questions, image_bytes=[files[photo] for photo in photos], **vectors)
        return outputs["all_scores"]

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {name: tuple(shape) for name, shape in self.manifest["features"].items()}

    def score_features(self, features: Mapping[str, np.ndarray], questions: Sequence[str]) -> np.ndarray:
        return self.call(FROM_FEATURES, questions, **features)["all_scores"]


def _as_png(photo: Photo) -> bytes:
    stream = io.BytesIO()
    open_photo(photo).save(stream, "PNG", compress_level=0)
    return stream.getvalue()
