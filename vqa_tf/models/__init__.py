"""The architectures, as Keras graphs. Each is a package with two files:

- `__init__.py` defines `ARCHITECTURE`, an `Architecture`. It does not import TensorFlow, so that `train` can check its
  input first.
- `network.py` defines `build(blueprint, inputs)`, which returns `Outputs`.

To add one, make such a package and add its name to `ArchitectureName` in `vqa_tf.settings.training`.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vqa_tf.data.example import Example


@dataclass(frozen=True)
class Architecture:
    """What training needs to know of an architecture before its network is built.

    Attributes:
        defaults: Settings for which validation data favours other values than the usual ones.
        parts: What it reads of a photo's features: the `vector`, the `grid` of regions, or both.
        default_epochs: The number of epochs on a large data set.
        default_batch_size: The batch size on a large data set.
        is_grounded: Its words and answers are a text tower's vectors, so it can know ones that training never had.
        extra_settings: Settings that it reads and that other architectures may not.
        required_words: Words that its vocabulary must have.
        required_answers: Gives, for the training rows, answers that its list must have.
        initial_weights: Gives, for the training rows, frozen weights by name.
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
