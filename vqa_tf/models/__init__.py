"""The architectures, as Keras graphs. Each is a package with two files:

- `__init__.py` defines `ARCHITECTURE`, an `Architecture`. It does not import TensorFlow, so that `train` can check its
  input first.
- `network.py` defines `build(blueprint, inputs)`, which returns `Outputs`.

docs/code.md lists the steps that add one.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vqa_tf.data.example import Example


@dataclass(frozen=True)
class Architecture:
    """A description of an architecture, which training needs before the network is built.

    Attributes:
        defaults: Overrides of the settings' defaults, chosen on validation data.
        parts: The image features that it reads: the `vector`, the `grid` of regions, or both.
        default_epochs: The number of epochs on a large data set.
        default_batch_size: The batch size on a large data set.
        is_grounded: Whether a text tower embeds its words and answers, so that it can use ones unseen in training.
        extra_settings: Settings that it reads and that other architectures may not.
        required_words: Words that its vocabulary must have.
        required_answers: A function of the training rows that returns answers that its answer list must have.
        initial_weights: A function of the training rows that returns the values of frozen weights, by name.
    """

    defaults: dict[str, Any] = field(default_factory=dict)
    parts: tuple[str, ...] = ("vector",)
    default_epochs: int = 12
    default_batch_size: int = 256
    is_grounded: bool = False
    extra_settings: Sequence[str] = ()
    required_words: Sequence[str] = ()
    required_answers: Callable[[Sequence[Example]], Sequence[str]] = lambda training: ()
    initial_weights: Callable[[Sequence[Example]], dict[str, Any]] = lambda training: {}


def architecture_package(name: str) -> str:
    """Return the full name of the package that `--arch NAME` stands for."""
    return f"{__name__}.{'architecture_' if name.isdecimal() else ''}{name}"


def get_architecture(name: str) -> Architecture:
    """Return the description of the architecture that `--arch NAME` stands for."""
    return importlib.import_module(architecture_package(name)).ARCHITECTURE
