"""Declaring settings, and checking the values that users give them."""

import dataclasses
import difflib
import math
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from vqa_tf.errors import UserError


def setting(default: Any, help: str, *, least: float = 0, below: float = math.inf, choices: Iterable[str] = ()) -> Any:
    """A dataclass field with its help text. Numbers must lie in [least, below)."""
    metadata = {"help": help, "least": least, "below": below, "choices": tuple(choices)}
    return dataclasses.field(default=default, metadata=metadata)


def another_default(settings: type[Settings], name: str, default: Any) -> Any:
    """An inherited setting, with a default that suits this command better."""
    return dataclasses.field(default=default, metadata=settings.__dataclass_fields__[name].metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else "."


def value_type(annotation: Any) -> tuple[type, bool]:
    """The plain type behind `X`, `X | None` or `tuple[X, ...]`, and whether there may be several."""
    if typing.get_origin(annotation) in (typing.Union, tuple):
        return typing.get_args(annotation)[0], typing.get_origin(annotation) is tuple
    return annotation, False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Values are converted to each field's type and checked, wherever they came from."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            kind, several = value_type(field.type)
            if several:
                values = value if isinstance(value, list | tuple) else [value]
                value = tuple(_checked(field, kind, item) for item in values)
            elif value is not None or field.default is not None:
                value = _checked(field, kind, value)
            object.__setattr__(self, field.name, value)

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From values by name. None stands for the default, and an unknown name is an error."""
        for name in values.keys() - set(cls.names()):
            raise UserError(f"There is no setting {name!r}{did_you_mean(name, cls.names())}")
        return cls(**{name: value for name, value in values.items() if value is not None})

    @classmethod
    def within(cls, larger: Settings) -> Self:
        """The part of `larger` that this class declares."""
        return cls(**{name: getattr(larger, name) for name in cls.names()})

    def without_paths(self) -> dict[str, Any]:
        """What can be stored or hashed: paths mean nothing on another machine."""
        fields = [field for field in dataclasses.fields(self) if value_type(field.type)[0] is not Path]
        return {field.name: getattr(self, field.name) for field in fields}


def _checked(field: dataclasses.Field, kind: type, value: Any) -> Any:
    def refuse(wanted: str) -> UserError:
        return UserError(f"{flag(field.name)} must be {wanted}, not {value!r}.")

    if kind is bool:
        if str(value).strip().lower() not in ("true", "false"):
            raise refuse("true or false")
        return str(value).strip().lower() == "true"
    if kind in (int, float):
        least, below = field.metadata["least"], field.metadata["below"]
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except TypeError, ValueError, OverflowError:
            number = math.nan
        if not least <= number < below or number != kind(number):
            wanted = "a whole number" if kind is int else "a number"
            raise refuse(f"{wanted} of at least {least:g}" + (f" and below {below:g}" if below < math.inf else ""))
        return kind(number)
    if not isinstance(value, str | int | Path):
        raise refuse("text")
    if kind is Path:
        return Path(str(value)).expanduser()
    if choices := field.metadata["choices"]:
        if str(value).strip().lower() not in choices:
            raise refuse("one of " + ", ".join(choices))
        return str(value).strip().lower()
    return str(value)
