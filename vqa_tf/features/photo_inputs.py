"""A model's photo inputs: which source and part feeds each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.backbones.catalogue import built_in_backbone
from vqa_tf.errors import UserError
from vqa_tf.features.catalogue import feature_source
from vqa_tf.features.precomputed import SUFFIXES, PrecomputedFeatures
from vqa_tf.features.shelf import Rows
from vqa_tf.features.source import INSIDE, FeatureSource
from vqa_tf.features.trust import trusted
from vqa_tf.images.photos import Photo


@dataclass(frozen=True)
class PhotoInputs:
    sources: Sequence[FeatureSource]
    parts: Sequence[Sequence[str]]
    """For each source, what the model reads of it."""

    @classmethod
    def of(cls, sources: Sequence[FeatureSource], parts: Sequence[str] = ("vector",)) -> PhotoInputs:
        for source in sources:
            if not set(parts) <= source.shapes.keys():
                raise UserError(f"{source.name} has no grid of regions; use a built-in backbone for --features.")
        return cls(sources, [parts] * len(sources))

    def by_input(self, by_source: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Values given by source and part, under the names of the inputs that they feed."""
        return {f"{part}_{index}": by_source[index][part] for index, parts in enumerate(self.parts) for part in parts}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self.by_input([source.shapes for source in self.sources])

    def stored(self, images: Sequence[Path]) -> dict[str, Rows]:
        return self.by_input(
            [source.stored(images, parts) for source, parts in zip(self.sources, self.parts, strict=True)]
        )

    def encode(self, photos: Sequence[Photo]) -> dict[str, np.ndarray]:
        return self.by_input([source.encode(photos) for source in self.sources])

    def reference(self, folder: Path) -> list[dict[str, Any]]:
        """What the manifest in `folder` keeps, so that the same features can be made again."""
        return [
            {
                "name": source.stored_name(folder),
                "fingerprint": source.fingerprint,
                "shapes": {part: source.shapes[part] for part in parts},
            }
            for source, parts in zip(self.sources, self.parts, strict=True)
        ]

    def matches(self, reference: list[dict[str, Any]]) -> bool:
        """Precomputed vectors need only be of the same size: other photos come in another file."""
        return len(reference) == len(self.sources) and all(
            source.fingerprint == entry["fingerprint"]
            if source.preparation
            else list(source.shapes["vector"]) == entry["shapes"]["vector"]
            for source, entry in zip(self.sources, reference, strict=True)
        )

    @classmethod
    def referred_to(cls, reference: list[dict[str, Any]], folder: Path, precomputed: Path | None = None) -> PhotoInputs:
        sources = [_referred_source(entry["name"], folder, precomputed) for entry in reference]
        inputs = cls(sources, [list(entry["shapes"]) for entry in reference])
        if not inputs.matches(reference):
            names = " + ".join(source.name for source in sources)
            raise UserError(f"{names} is not what {folder} was trained on; restore it, or train again.")
        return inputs


def _referred_source(name: str, folder: Path, precomputed: Path | None) -> FeatureSource:
    """The manifest may be a stranger's, so its word is taken only for what is built in or lies in `folder`."""
    if built_in_backbone(name):
        return feature_source(name)
    if re.fullmatch(rf"{re.escape(INSIDE)}attributes-\w+", name):
        from vqa_tf.features.attributes import AttributeFeatures  # brings in TensorFlow

        return AttributeFeatures(folder / name)
    if Path(name).suffix.lower() in SUFFIXES:
        return PrecomputedFeatures(precomputed or Path(trusted(name, folder, is_program=False)))
    return feature_source(trusted(name, folder, is_program=True))
