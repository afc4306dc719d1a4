"""The table of architectures. A new one is a module with a `build` function, and a line here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from vqa_tf.examples.example import Example
from vqa_tf.models import routes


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
    own_settings: Sequence[str] = ()
    """Those that it reads, of the settings that not every architecture does."""
    own_words: Sequence[str] = ()
    own_answers: Callable[[Sequence[Example]], Sequence[str]] = lambda training: ()
    own_weights: Callable[[Sequence[Example]], dict[str, Any]] = lambda training: {}
    """Words, answers and frozen weights that its graph relies on."""


ARCHITECTURES = {
    "1": Architecture("architecture_1", own_settings=("skip_connection",)),
    "2": Architecture("architecture_2"),
    "mlp": Architecture("mlp", {"learning_rate": 3e-3}, own_settings=("encoder", "vectors")),
    "routed": Architecture(
        "routed",
        {"max_answers": 1500, "learning_rate": 3e-3},
        own_settings=("encoder", "vectors", "fit_routes"),
        own_words=routes.ROUTING_WORDS,
        own_answers=routes.count_answers_for,
        own_weights=routes.openings_in_use,
    ),
    "coattention": Architecture(
        "coattention",
        {"embedding_size": 128, "lstm_size": 128, "dropout": 0.2, "learning_rate": 3e-3},
        parts=("grid",),
        own_settings=("attention", "attention_size", "cell_places"),
        usual_batch=128,
    ),
    "grounded": Architecture(
        "grounded",
        {"features": "siglip", "embedding_size": 256, "max_answers": 3000, "learning_rate": 3e-3},
        parts=("vector", "grid"),
        is_grounded=True,
        usual_epochs=8,
        usual_batch=128,
    ),
}
