"""Settling a training command's settings from all that has a say in them."""

from collections.abc import Mapping, Sequence
from typing import Any

from vqa_tf.model_names import model_folder
from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.progress import say
from vqa_tf.settings.fields import Settings, flag
from vqa_tf.settings.model import ModelSettings
from vqa_tf.settings.toml_files import recipe_values
from vqa_tf.training.starting_point import StartingPoint

_FINE_TUNING_RATE = 2e-3  # a higher one moves trained words away from those that only `--init` knows


def settle[Chosen: Settings](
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
        shape = set(kind.names()) & set(ModelSettings.names())  # a stranger's manifest must not set --out or --val
        inherited = {name: value for name, value in start.settings.items() if name in shape}
        conditions = [*conditions, "pretrained"]
    first: Any = kind.of(recipe_values(asked.recipe, command) | inherited | chosen)
    recipe = recipe_values(asked.recipe, command, [f"arch-{first.arch}", *conditions])
    defaults = ARCHITECTURES[first.arch].defaults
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
    unused = {name for architecture in ARCHITECTURES.values() for name in architecture.own_settings}
    unused -= set(ARCHITECTURES[settings.arch].own_settings)
    for name in sorted(unused & chosen.keys()):
        say(f"--arch {settings.arch} does not use {flag(name)}")
    if "vectors" in chosen.keys() - unused and settings.encoder == "bow":
        say("a bag of words does not use --vectors; --encoder mean and lstm do")
        unused.add("vectors")
    return {name: value for name, value in chosen.items() if name not in unused}
