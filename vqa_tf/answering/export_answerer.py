"""What both kinds of export share when they stand in for a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import QuestionFile
from vqa_tf.features.precomputed import PrecomputedFeatures
from vqa_tf.features.trust import trusted
from vqa_tf.images.photos import Photo
from vqa_tf.manifest import MANIFEST, damage_named, read_manifest


def versions(folder: Path) -> list[Path]:
    """A SavedModel export's numbered folders, oldest first."""
    found = (path.parent for path in folder.glob(f"*/{MANIFEST}") if path.parent.name.isdecimal())
    return sorted(found, key=lambda version: int(version.name))


class ExportAnswerer(Answerer):
    def __init__(self, folder: Path, precomputed: Path | None) -> None:
        self.folder = folder
        self.manifest: dict[str, Any] = read_manifest(folder)
        self.knowledge = Knowledge.load(folder, self.manifest)
        self._precomputed = precomputed
        self._vector_names = {name: str(entry["file"]) for name, entry in self.manifest["vectors"].items()}
        self.needs_pixels = bool(self.manifest["pixels"])
        self._vector_files: dict[str, PrecomputedFeatures] = {}

    @classmethod
    def load(cls, folder: Path, precomputed: Path | None = None) -> Self:
        with damage_named(folder):
            return cls([folder, *versions(folder)][-1], precomputed)

    def _files(self) -> dict[str, PrecomputedFeatures]:
        for name, file in self._vector_names.items():
            if name not in self._vector_files:
                path = self._precomputed or Path(trusted(file, self.folder, is_program=False))
                self._vector_files[name] = PrecomputedFeatures(path)
        return self._vector_files

    def vectors(self, photos: Sequence[Photo]) -> dict[str, np.ndarray]:
        """Inputs that an export cannot make from pixels, because its model was trained on precomputed ones."""
        return {name: file.encode(photos)["vector"] for name, file in self._files().items()}

    def checked(self, file: QuestionFile) -> list[Example]:
        return good_examples([file], list(self._files().values()), decode_all=self.needs_pixels)[0]
