"""A TFLite bundle in place of a model. It never imports TensorFlow."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vqa_tf.answering.answerer import number_photos
from vqa_tf.answering.bundle import Bundle
from vqa_tf.answering.export_answerer import ExportAnswerer
from vqa_tf.images.photos import Photo


class TFLiteExport(ExportAnswerer):
    def __init__(self, folder: Path, precomputed: Path | None) -> None:
        self.bundle = Bundle(folder)
        super().__init__(folder, precomputed)

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        distinct, index = number_photos(photos)
        codes = [self.bundle.encode(photo, self.vectors([photo])) for photo in distinct]
        return np.stack(
            [self.bundle.answer(codes[photo], question) for photo, question in zip(index, questions, strict=True)]
        )
