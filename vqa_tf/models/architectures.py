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
    usual_epochs: int = 12
    usual_batch: int = 256
    is_grounded: bool = False
    """Its words and answers are a text tower's vectors, so it can know ones that training never had."""


ARCHITECTURES = {
    "1": Architecture("architecture_1"),
    "2": Architecture("architecture_2"),
    "grounded": Architecture(
        "grounded",
        {"features": "siglip", "embedding_size": 256, "max_answers": 3000, "learning_rate": 3e-3},
        parts=("vector", "grid"),
        is_grounded=True,
        usual_epochs=8,
        usual_batch=128,
    ),
}
