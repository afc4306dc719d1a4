"""A TFLite bundle in place of a model. It never imports TensorFlow."""

import contextlib
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert.schema_py_generated import Model

from vqa_tf.answering.bundle import ANSWER_MODEL, PHOTO_MODEL, Bundle
from vqa_tf.answering.export_answerer import ExportAnswerer
from vqa_tf.errors import UserError
from vqa_tf.images.photos import Photo
from vqa_tf.numbering import number_distinct


class TFLiteExport(ExportAnswerer):
    def __init__(self, folder: Path, precomputed: Path | None) -> None:
        super().__init__(folder, precomputed)
        for file in (folder / PHOTO_MODEL, folder / ANSWER_MODEL):
            if file.exists() and not _is_self_contained(file):
                raise UserError(f"{file} is damaged, or needs ops or weights from outside it; export it again.")
        self.bundle = Bundle(folder)

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        distinct, index = number_distinct(photos)
        codes = [self.bundle.encode(photo, self.vectors([photo])) for photo in distinct]
        return np.stack(
            [self.bundle.answer(codes[photo], question) for photo, question in zip(index, questions, strict=True)]
        )


def _is_self_contained(file: Path) -> bool:
    """Custom ops include TensorFlow's, which can use files; external buffers name files."""
    with contextlib.suppress(struct.error, TypeError):
        model = Model.GetRootAs(file.read_bytes())
        codes = map(model.OperatorCodes, range(model.OperatorCodesLength()))
        return not (model.ExternalBuffersLength() or any(code.CustomCode() for code in codes))
    return False
