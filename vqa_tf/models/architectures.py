"""The table of architectures. A new one is a module with a `build` function, and a line here."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Architecture:
    module: str
    defaults: dict[str, Any] = field(default_factory=dict)
    """Where validation data favours other settings than the usual ones."""
    parts: tuple[str, ...] = ("vector",)
    """What it reads of a photo's features."""


ARCHITECTURES = {"1": Architecture("architecture_1"), "2": Architecture("architecture_2")}
