"""Reading settings from `vqa-tf.toml` and from recipes, which are TOML files of preset values."""

import tomllib
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import vqa_tf.recipes
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import read_text

SETTINGS_FILE = Path("vqa-tf.toml")
_RECIPES = Path(vqa_tf.recipes.__file__).parent


def setting_name(key: str) -> str:
    """Return a TOML key as a field name, such as `batch_size` for `Batch-Size`."""
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, turning keys into field names, whole floats into ints and backslashes into slashes."""

    def normalize(value: Any) -> Any:
        match value:
            case dict():
                table = {setting_name(key): normalize(item) for key, item in value.items()}
                for name in Counter(map(setting_name, value)) - Counter(table.keys()):
                    raise UserError(f"{path} sets {name!r} twice, in different spellings; remove one.")
                return table
            case list():
                return [normalize(item) for item in value]
            case float() if value.is_integer():
                return int(value)
            case str() if set(value) & set("\b\t\n\f\r"):
                raise UserError(
                    f"{path} has a tab or another escape in {value!r}; put Windows paths in 'single' quotes."
                )
            case str():
                return value.replace("\\", "/")
        return value

    try:
        return normalize(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}; text needs quotes, and Windows paths 'single' ones."
        ) from None


def recipe_file(recipe: str | Path) -> Path:
    """Return the path of a recipe, which is either a user's file or the name of a built-in recipe."""
    for path in (Path(recipe), _RECIPES / f"{str(recipe).lower()}.toml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in _RECIPES.glob("*.toml")))
    raise UserError(f"There is no recipe {str(recipe)!r}; give a TOML file or one of {names}.")


def recipe_values(recipe: str | None, command: str, conditions: Collection[str] = ()) -> dict[str, Any]:
    """Return a recipe's settings for a command.

    Top-level values are overridden by `[command]`, and those by any nested table named after one of `conditions`.
    """
    if recipe is None:
        return {}
    sections = {setting_name(name) for name in (command, *conditions)}

    def collect(table: dict[str, Any]) -> dict[str, Any]:
        values = {name: value for name, value in table.items() if not isinstance(value, dict)}
        for name, value in table.items():
            if isinstance(value, dict) and name in sections:
                values |= collect(value)
        return values

    if values := collect(read_toml(recipe_file(recipe))):
        return values
    raise UserError(f"The recipe {recipe!r} has no settings for this use of {command}; leave --recipe out.")
