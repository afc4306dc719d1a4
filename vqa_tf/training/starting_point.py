"""What `--init` hands on: the sizes, words and weights of an autoencoder or a trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.errors import UserError
from vqa_tf.features.catalogue import feature_sources
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.hashing import file_digest
from vqa_tf.manifest import damage_named, read_manifest
from vqa_tf.models.weights import WEIGHTS, Arrays, read_arrays
from vqa_tf.settings.fields import flag
from vqa_tf.settings.model import FREE_SETTINGS


@dataclass(frozen=True)
class StartingPoint:
    folder: Path
    kind: str
    settings: dict[str, Any]
    """The model settings that its weights depend on."""
    knowledge: Knowledge
    features: list[dict[str, Any]]
    fingerprint: str

    @classmethod
    def load(cls, folder: Path, *kinds: str) -> StartingPoint:
        manifest = read_manifest(folder, *kinds)
        with damage_named(folder):
            content = manifest["kind"], manifest["settings"], Knowledge.load(folder, manifest), manifest["features"]
            return cls(folder, *content, file_digest(folder / WEIGHTS).hex())

    def weights(self) -> Arrays:
        return read_arrays(self.folder / WEIGHTS)

    def check(self, chosen: Mapping[str, Any]) -> None:
        """Refuse settings that its weights do not fit."""
        clashes = [
            f"{flag(name)} {own}, not {chosen[name]}"
            for name, own in self.settings.items()
            if name not in (*FREE_SETTINGS, "features") and chosen.get(name, own) != own
        ]
        if clashes:
            raise UserError(f"{self.folder} has {' and '.join(clashes)}; leave that out to take its own.")


def chosen_photo_inputs(
    features: str, parts: Sequence[str], start: StartingPoint | None, given: Mapping[str, Any]
) -> PhotoInputs:
    """A starting point that has seen photos fixes the features."""
    if start is None or "features" not in start.settings:
        return PhotoInputs.of(feature_sources(features), parts)
    if given.get("features") is None:  # a name that the user gives is theirs, and may mean another file here
        return PhotoInputs.referred_to(start.features, start.folder)
    inputs = PhotoInputs.of(feature_sources(features), parts)
    if not inputs.matches(start.features):
        own = start.settings["features"]
        raise UserError(f"{start.folder} has --features {own}, not {features}; leave that out to take its own.")
    return inputs
