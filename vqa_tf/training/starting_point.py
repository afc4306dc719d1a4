"""Resolving the settings of a training command, and loading the folder that `--init` names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vqa_tf.answering.loading import model_folder
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import file_digest
from vqa_tf.core.manifest import load_manifest
from vqa_tf.core.weights import WEIGHTS, Arrays, read_arrays
from vqa_tf.features.inputs import PhotoInputs, feature_sources
from vqa_tf.models import get_architecture
from vqa_tf.settings.base import Settings, flag
from vqa_tf.settings.toml_files import recipe_values
from vqa_tf.settings.training import ARCHITECTURE_NAMES, WEIGHT_INDEPENDENT_SETTINGS, ModelSettings


@dataclass(frozen=True)
class StartingPoint:
    folder: Path
    settings: dict[str, Any]
    """The model settings that its weights depend on."""
    metadata: ModelMetadata
    weights: Arrays
    features: list[dict[str, Any]]
    fingerprint: str

    @classmethod
    def load(cls, folder: Path, *kinds: str) -> StartingPoint:
        manifest = load_manifest(folder, *kinds)
        metadata, weights = ModelMetadata.load(folder, manifest), read_arrays(folder / WEIGHTS)
        fingerprint = file_digest(folder / WEIGHTS).hex()
        return cls(folder, manifest["settings"], metadata, weights, manifest["features"], fingerprint)

    def check(self, chosen: Mapping[str, Any]) -> None:
        """Refuse settings that its weights do not fit."""
        clashes = [
            f"{flag(name)} {own}, not {chosen[name]}"
            for name, own in self.settings.items()
            if name not in (*WEIGHT_INDEPENDENT_SETTINGS, "features") and chosen.get(name, own) != own
        ]
        if clashes:
            raise UserError(f"{self.folder} has {' and '.join(clashes)}; leave that out to take its own.")


def resolve_photo_inputs(
    features: str, parts: Sequence[str], start: StartingPoint | None, given: Mapping[str, Any]
) -> PhotoInputs:
    """A starting point that has seen photos fixes the features."""
    if start is None or "features" not in start.settings:
        return PhotoInputs.of(feature_sources(features), parts)
    if given.get("features") is None:  # a name that the user gives is theirs, and may mean another file here
        return PhotoInputs.from_manifest(start.features, start.folder)
    inputs = PhotoInputs.of(feature_sources(features), parts)
    if not inputs.matches(start.features):
        own = start.settings["features"]
        raise UserError(f"{start.folder} has --features {own}, not {features}; leave that out to take its own.")
    return inputs


_FINE_TUNING_RATE = 2e-3  # a higher one moves trained words away from those that only `--init` knows


def resolve_settings[Chosen: Settings](
    kind: type[Chosen], command: str, given: Mapping[str, Any], starts: Sequence[str], conditions: Sequence[str] = ()
) -> tuple[Chosen, StartingPoint | None]:
    """Later layers win: the architecture's defaults, the recipe, `--init`, then what the user gave.

    `starts` are the kinds of folder that `--init` may be; `conditions` pick tables of the recipe.
    """
    asked: Any = kind.of(given)
    chosen = {name: getattr(asked, name) for name, value in given.items() if value is not None}
    start = StartingPoint.load(model_folder(asked.init), *starts) if asked.init else None
    inherited = {}
    if start:
        start.check(chosen)
        shape = (
            kind.model_fields.keys() & ModelSettings.model_fields.keys()
        )  # a stranger's manifest must not set --out or --val
        inherited = {name: value for name, value in start.settings.items() if name in shape}
        conditions = [*conditions, "pretrained"]
    first: Any = kind.of(recipe_values(asked.recipe, command) | inherited | chosen)
    recipe = recipe_values(asked.recipe, command, [f"arch-{first.arch}", *conditions])
    defaults = get_architecture(first.arch).defaults
    if command != "train":  # the rest is tuned for answering
        defaults = {name: value for name, value in defaults.items() if name in ("embedding_size", "lstm_size")}
    elif start:
        defaults = defaults | {"learning_rate": _FINE_TUNING_RATE}
    if "steps" in chosen:  # or the recipe's epochs would win over them
        recipe.pop("epochs", None)
    values = defaults | recipe | inherited
    return kind.of(values | (_applicable(chosen, kind.of(values | chosen)) if command == "train" else chosen)), start


def _applicable(chosen: dict[str, Any], settings: Any) -> dict[str, Any]:
    """Without other architectures' settings. They are no error, since one settings file may serve several."""
    unused = {name for arch in ARCHITECTURE_NAMES for name in get_architecture(arch).extra_settings}
    unused -= set(get_architecture(settings.arch).extra_settings)
    for name in sorted(unused & chosen.keys()):
        log(f"--arch {settings.arch} does not use {flag(name)}")
    if "vectors" in chosen.keys() - unused and settings.encoder == "bow":
        log("a bag of words does not use --vectors; --encoder mean and lstm do")
        unused.add("vectors")
    return {name: value for name, value in chosen.items() if name not in unused}
