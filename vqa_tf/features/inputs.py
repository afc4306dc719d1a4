"""Finding the feature sources that `--features` or a manifest names, and feeding a model from them.

A manifest may name a TF Hub program or an outside file only if the user has passed it to `trust`.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.backbones.catalogue import NAMES, built_in_backbone
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import cache_folder, exists
from vqa_tf.core.hashing import digest
from vqa_tf.core.manifest import MANIFEST, load_manifest
from vqa_tf.core.outputs import write_text
from vqa_tf.data.checking import photo_problems
from vqa_tf.data.images import Photo
from vqa_tf.features.attributes import AttributeFeatures
from vqa_tf.features.backbone import BackboneFeatures
from vqa_tf.features.precomputed import SUFFIXES, PrecomputedFeatures
from vqa_tf.features.store import BUNDLED_PREFIX, PART_TYPES, FeatureSource, StoredRows


@dataclass(frozen=True)
class PhotoInputs:
    """A model's feature sources, and the mapping from their outputs to its inputs, such as `vector_0`."""

    sources: Sequence[FeatureSource]
    parts: Sequence[Sequence[str]]
    """For each source, the parts that the model reads: `vector`, `grid` or both."""

    @classmethod
    def of(cls, sources: Sequence[FeatureSource], parts: Sequence[str] = ("vector",)) -> PhotoInputs:
        """Return inputs that read the same `parts` from every source."""
        for source in sources:
            if not set(parts) <= source.shapes.keys():
                raise UserError(f"{source.name} has no grid of regions; use a built-in backbone for --features.")
        return cls(sources, [parts] * len(sources))

    def by_input(self, by_source: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Convert one {part: value} dict for each source into a single dict keyed by input name."""
        return {f"{part}_{index}": by_source[index][part] for index, parts in enumerate(self.parts) for part in parts}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self.by_input([source.shapes for source in self.sources])

    def stored(self, images: Sequence[Path]) -> dict[str, StoredRows]:
        """Return the photos' features by input name, computing and storing any that are missing."""
        return self.by_input(
            [source.stored(images, parts) for source, parts in zip(self.sources, self.parts, strict=True)]
        )

    def encode(self, photos: Sequence[Photo]) -> dict[str, np.ndarray]:
        """Compute a few photos' features by input name, without using the store."""
        return self.by_input([source.encode(photos) for source in self.sources])

    def bad_photos(self, images: Sequence[Path]) -> dict[Path, str]:
        """Return the problem with each photo that cannot have features. Stored photos are not decoded again."""
        problems: dict[Path, str] = {}
        to_decode: dict[Path, None] = {}
        for source in self.sources:
            problems |= source.problems(images)
            if source.preprocessing:
                to_decode |= dict.fromkeys(source.unstored(images, ["vector"]))
        return problems | photo_problems(list(to_decode))

    @classmethod
    def joined(cls, members: Sequence[PhotoInputs]) -> tuple[PhotoInputs, list[dict[str, str]]]:
        """Merge several models' inputs so that each source runs once.

        Return the merged inputs and, for each model, a mapping from its input names to the merged ones.
        """
        sources = {source.fingerprint: source for member in members for source in member.sources}
        parts: dict[str, dict[str, None]] = {fingerprint: {} for fingerprint in sources}
        feeds = []
        for member in members:
            for source, member_parts in zip(member.sources, member.parts, strict=True):
                parts[source.fingerprint] |= dict.fromkeys(member_parts)
            positions = [list(sources).index(source.fingerprint) for source in member.sources]
            feeds.append(member.by_input([{part: f"{part}_{index}" for part in PART_TYPES} for index in positions]))
        return cls(list(sources.values()), [list(names) for names in parts.values()]), feeds

    def to_manifest(self, folder: Path) -> list[dict[str, Any]]:
        """Return the `features` entries for the manifest in `folder`, which `from_manifest` reads."""
        return [
            {
                "name": source.stored_name(folder),
                "fingerprint": source.fingerprint,
                "shapes": {part: source.shapes[part] for part in parts},
            }
            for source, parts in zip(self.sources, self.parts, strict=True)
        ]

    def matches(self, entries: list[dict[str, Any]]) -> bool:
        """Return True if the sources are those that a manifest's `features` entries describe.

        Precomputed vectors need only have the same size, since other photos come in another file.
        """
        return len(entries) == len(self.sources) and all(
            source.fingerprint == entry["fingerprint"] and entry["shapes"].keys() <= source.shapes.keys()
            if source.preprocessing
            else entry["shapes"] == {"vector": list(source.shapes["vector"])}
            for source, entry in zip(self.sources, entries, strict=True)
        )

    @classmethod
    def from_manifest(cls, entries: list[dict[str, Any]], folder: Path, precomputed: Path | None = None) -> PhotoInputs:
        """Recreate the inputs of the model in `folder`. `precomputed` replaces its file of vectors."""
        sources = [_source_from_manifest(entry["name"], folder, precomputed) for entry in entries]
        inputs = cls(sources, [list(entry["shapes"]) for entry in entries])
        if not inputs.matches(entries):
            names = " + ".join(source.name for source in sources)
            raise UserError(f"{names} is not what {folder} was trained on; restore it, or train again.")
        return inputs


def _source_from_manifest(name: str, folder: Path, precomputed: Path | None) -> FeatureSource:
    """Return the source that a manifest names. Unless it is built in or in `folder`, it must be trusted."""
    if built_in_backbone(name):
        return feature_source(name)
    if re.fullmatch(rf"{re.escape(BUNDLED_PREFIX)}attributes-\w+", name):
        return _attribute_features(folder / name)
    if Path(name).suffix.lower() in SUFFIXES:
        return PrecomputedFeatures(precomputed or Path(check_trusted(name, folder, is_program=False)))
    return feature_source(check_trusted(name, folder, is_program=True))


def _attribute_features(folder: Path) -> AttributeFeatures:
    manifest = load_manifest(folder, "attributes")
    (base,) = PhotoInputs.from_manifest(manifest["features"], folder).sources
    return AttributeFeatures(folder, manifest, base)


def feature_sources(features: str) -> list[FeatureSource]:
    """Return the sources for a --features value: none for `none`, and several for `vgg16+inception`."""
    if features.strip().lower() == "none":
        return []
    names = [features] if Path(features).exists() else features.split("+")
    sources = [feature_source(name.strip()) for name in names]
    for source in sources:
        if isinstance(source, PrecomputedFeatures) or _is_hub(source.name):
            trust(source.name)  # the user named it, so a model trained on it may load it later
    return sources


def _is_hub(name: str) -> bool:
    return "://" in name or Path(name, "saved_model.pb").expanduser().is_file()


def feature_source(name: str) -> FeatureSource:
    """Return the source for a backbone name, TF Hub handle, file of vectors or attribute predictor's folder."""
    if backbone := built_in_backbone(name):
        return BackboneFeatures(backbone)
    path = Path(name).expanduser()
    if _is_hub(name):
        from vqa_tf.backbones.hub import hub_backbone

        return BackboneFeatures(hub_backbone(name if "://" in name else str(path.resolve())))
    if path.suffix.lower() in SUFFIXES:
        return PrecomputedFeatures(path)
    if (path / MANIFEST).is_file():
        return _attribute_features(path)
    raise UserError(
        f"There are no features {name!r}; choose {', '.join(NAMES)} or none, an attribute folder, "
        f"a TF Hub handle, or a file of vectors ({', '.join(SUFFIXES)})."
    )


def trust(name: str | Path) -> str:
    """Allow models to use a TF Hub program or a file of photo vectors that their manifest names.

    A model folder may come from anyone, so it cannot load these until you allow it. The permission is kept in the cache
    folder.

    Args:
        name: A TF Hub handle or folder, or a file of vectors.

    Returns:
        The name as it was recorded: a URL unchanged, or an absolute path.

    Raises:
        UserError: The path does not exist.

    Example:
        vqa_tf.trust("photo_vectors.npz")
    """
    name = str(name)
    if "://" not in name:
        if not exists(path := Path(name).expanduser()):
            raise UserError(f"{name} does not exist; give a TF Hub handle or folder, or a file of vectors.")
        name = str(path.resolve())
    write_text(_trust_record(name), name + "\n", overwrite=True)
    return name


def check_trusted(name: str, model: Path, *, is_program: bool) -> str:
    """Return `name`, which comes from the manifest of `model`, or raise `UserError` if it is not trusted."""
    if not name.isprintable():
        raise UserError(f"{model} is damaged (it names the features {name!r}); restore it from a copy.")
    if _trust_record(name).is_file():
        return name
    command = f"`vqa-tf trust {shlex.quote(name)}`"
    if is_program:
        raise UserError(f"{model} would run the TF Hub program {name}; if you trust that, run {command} once.")
    raise UserError(
        f"{model} would read photo vectors from {name}; name your file with --precomputed, or run {command} once."
    )


def _trust_record(name: str) -> Path:
    return cache_folder() / "trusted" / digest(name)
