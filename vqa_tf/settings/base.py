"""The base class of all settings, which validates the values that users give."""

import difflib
import re
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from vqa_tf.core.errors import UserError


class Settings(BaseModel):
    """A frozen set of options. Each field becomes a command-line flag, with its description as the help."""

    # Validators are built on first use, since a command needs only one or two of them.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Build settings from a user's values, in which None stands for the default.

        Raises:
            UserError: A name is unknown, or a value is of the wrong type or out of range.
        """
        for name in values.keys() - cls.model_fields.keys():
            raise UserError(f"There is no setting {name!r}{did_you_mean(name, cls.model_fields)}")
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as invalid:
            error = invalid.errors()[0]
            rule = re.sub(r"^Input should |^Value error, |, (unable|got) .*", "", error["msg"])
            raise UserError(f"{flag(str(error['loc'][0]))} must {rule}, not {error['input']!r}.") from None

    @classmethod
    def within(cls, larger: Settings) -> Self:
        """Return settings of this class, with their values copied from `larger`."""
        return cls(**{name: getattr(larger, name) for name in cls.model_fields})

    def without_paths(self) -> dict[str, Any]:
        """Return the values to store or hash. Paths are left out, since they mean nothing on another machine."""
        fields = type(self).model_fields
        return {name: value for name, value in self if value_type(fields[name].annotation).base is not Path}

    @field_validator("*", mode="before")
    @classmethod
    def _normalize(cls, value: Any, info: ValidationInfo) -> Any:
        """Accept a single value for a list, any letter case for a choice, and ~ in a path."""
        kind = value_type(cls.model_fields[str(info.field_name)].annotation)

        def normalized(item: Any) -> Any:
            if kind.base in (int, float) and isinstance(item, bool):
                raise ValueError("be a number")
            if kind.base not in (str, Path) or item is None:
                return item
            if not isinstance(item, str | int | Path):
                raise ValueError("be text")
            if kind.base is Path:
                return Path(str(item)).expanduser()
            return str(item).strip().lower() if kind.choices else str(item)

        if kind.is_list:
            return tuple(map(normalized, value if isinstance(value, list | tuple) else [value]))
        return normalized(value)


class ValueType(typing.NamedTuple):
    """The type of a setting's values, whether it takes a list of them, and its choices if it has any."""

    base: type
    is_list: bool
    choices: tuple[str, ...]


def value_type(annotation: Any) -> ValueType:
    """Describe a field's annotation: `X`, `X | None` or `tuple[X, ...]`, where X may be a `Literal` of strings."""
    is_list = typing.get_origin(annotation) is tuple
    while typing.get_origin(annotation) in (typing.Union, tuple, typing.Annotated):
        annotation = typing.get_args(annotation)[0]
    if typing.get_origin(annotation) is Literal:
        return ValueType(str, is_list, typing.get_args(annotation))
    return ValueType(annotation, is_list, ())


def setting(default: Any, description: str, **limits: Any) -> Any:
    """Declare a field. The `limits` are pydantic's `gt`, `ge`, `lt` and `le`."""
    return Field(default, description=description, **limits)


def flag(name: str) -> str:
    """Return a setting's command-line spelling, such as `--batch-size` for `batch_size`."""
    return "--" + name.replace("_", "-")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return the end of an error message, with the closest of the `known` names if one is close."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else "."
