"""Resolving the settings of a training command, and loading the folder that `--init` names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vqa_tf.answering.loading import model_folder
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import file_digest
from vqa_tf.core.manifest import folder_digest, load_manifest
from vqa_tf.core.weights import WEIGHTS, Arrays, read_arrays
from vqa_tf.features.inputs import PhotoInputs, feature_sources
from vqa_tf.models import get_architecture
from vqa_tf.settings.base import Settings, flag
from vqa_tf.settings.toml_files import recipe_values
from vqa_tf.settings.training import ARCHITECTURE_NAMES, WEIGHT_INDEPENDENT_SETTINGS, ModelSettings

_FINE_TUNING_RATE = 2e-3  # a higher one moves trained words away from those that only `--init` knows


@dataclass(frozen=True)
class StartingPoint:
    """The model or autoencoder that `--init` names, read into memory."""

    folder: Path
    settings: dict[str, Any]
    """The model settings that its weights depend on."""
    metadata: ModelMetadata
    weights: Arrays
    features: list[dict[str, Any]]
    fingerprint: str
    kind: str
    temperature: float

    @classmethod
    def load(cls, folder: Path, *kinds: str) -> StartingPoint:
        manifest = load_manifest(folder, *kinds)
        if manifest["kind"] == "taught":  # the weights are those of the model that it was made from
            base, trained_on = cls.load(folder / "member_0", "model"), ModelMetadata.load(folder, manifest).trained_on
            metadata = replace(base.metadata, trained_on=trained_on)
            return replace(base, folder=folder, metadata=metadata, fingerprint=folder_digest(folder), kind="taught")
        metadata, weights = ModelMetadata.load(folder, manifest), read_arrays(folder / WEIGHTS)
        fingerprint = file_digest(folder / WEIGHTS).hex()
        return cls(
            folder,
            manifest["settings"],
            metadata,
            weights,
            manifest["features"],
            fingerprint,
            manifest["kind"],
            manifest.get("temperature", 1.0),
        )

    def check(self, explicit: Mapping[str, Any]) -> None:
        """Raise an error if the user's settings do not fit these weights."""
        clashes = [
            f"{flag(name)} {stored}, not {explicit[name]}"
            for name, stored in self.settings.items()
            if name not in (*WEIGHT_INDEPENDENT_SETTINGS, "features") and explicit.get(name, stored) != stored
        ]
        if clashes:
            raise UserError(f"{self.folder} has {' and '.join(clashes)}; leave that out to take its own.")


def resolve_photo_inputs(
    features: str, parts: Sequence[str], start: StartingPoint | None, options: Mapping[str, Any]
) -> PhotoInputs:
    """Return the photo inputs for a run. A starting point that was trained on photos fixes the features."""
    if start is None or "features" not in start.settings:
        return PhotoInputs.of(feature_sources(features), parts)
    if options.get("features") is None:  # a name that the user gives is theirs, and may mean another file here
        return PhotoInputs.from_manifest(start.features, start.folder)
    inputs = PhotoInputs.of(feature_sources(features), parts)
    if not inputs.matches(start.features):
        stored = start.settings["features"]
        raise UserError(f"{start.folder} has --features {stored}, not {features}; leave that out to take its own.")
    return inputs


def resolve_settings[SettingsT: Settings](
    settings_class: type[SettingsT],
    command: str,
    options: Mapping[str, Any],
    init_kinds: Sequence[str],
    conditions: Sequence[str] = (),
) -> tuple[SettingsT, StartingPoint | None]:
    """Return a training command's settings and its starting point, if it has one.

    Later sources win: the architecture's defaults, the recipe, `--init`, then the user's `options`.
    `init_kinds` are the kinds of folder that `--init` may name, and `conditions` select tables of the recipe.
    """
    parsed: Any = settings_class.of(options)
    explicit = {name: getattr(parsed, name) for name, value in options.items() if value is not None}
    start = StartingPoint.load(model_folder(parsed.init), *init_kinds) if parsed.init else None
    inherited = {}
    if start:
        start.check(explicit)
        # Only model settings: someone else's manifest must not set --out or --val.
        inheritable = settings_class.model_fields.keys() & ModelSettings.model_fields.keys()
        inherited = {name: value for name, value in start.settings.items() if name in inheritable}
        conditions = [*conditions, "pretrained"]
    provisional: Any = settings_class.of(recipe_values(parsed.recipe, command) | inherited | explicit)
    recipe = recipe_values(parsed.recipe, command, [f"arch-{provisional.arch}", *conditions])
    defaults = get_architecture(provisional.arch).defaults
    if command != "train":  # the rest is tuned for answering
        defaults = {name: value for name, value in defaults.items() if name in ("embedding_size", "lstm_size")}
    elif start:
        defaults = defaults | {"learning_rate": _FINE_TUNING_RATE}
    if "steps" in explicit:  # or the recipe's epochs would win over them
        recipe.pop("epochs", None)
    values = defaults | recipe | inherited
    if (values | explicit).get("optimizer", provisional.optimizer) != "adamw":
        values.setdefault("weight_decay", 0)  # AdamW's default, if added to the gradient, would stop all learning
    return settings_class.of(
        values | (_applicable(explicit, settings_class.of(values | explicit)) if command == "train" else explicit)
    ), start


def _applicable(explicit: dict[str, Any], settings: Any) -> dict[str, Any]:
    """Drop other architectures' settings. They are not an error, since one settings file may serve several."""
    unused = {name for arch in ARCHITECTURE_NAMES for name in get_architecture(arch).extra_settings}
    unused -= set(get_architecture(settings.arch).extra_settings)
    for name in sorted(unused & explicit.keys()):
        log(f"--arch {settings.arch} does not use {flag(name)}")
    if "vectors" in explicit.keys() - unused and settings.encoder == "bow":
        log("a bag of words does not use --vectors; --encoder mean and lstm do")
        unused.add("vectors")
    return {name: value for name, value in explicit.items() if name not in unused}
