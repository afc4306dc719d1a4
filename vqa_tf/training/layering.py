"""Settling a training command's settings from all that has a say in them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from vqa_tf.model_names import model_folder
from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.settings.fields import Settings
from vqa_tf.settings.model import ModelSettings
from vqa_tf.settings.toml_files import recipe_values
from vqa_tf.training.starting_point import StartingPoint

_FINE_TUNING_RATE = 2e-3  # a higher one moves trained words away from those that only `--init` knows

Chosen = TypeVar("Chosen", bound=Settings)


def settle(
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
    return kind.of(defaults | recipe | inherited | chosen), start
