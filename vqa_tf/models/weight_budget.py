"""Keeping a manifest's sizes from building a network far larger than the weights that came with it."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from vqa_tf.tensorflow_setup import tf

_UNSTORED_VALUES = 1000  # dropout's random states


@contextlib.contextmanager
def no_larger_than(weights: Path) -> Iterator[None]:
    """Raises ValueError before the block makes a variable that the file `weights` has no room for."""
    room = weights.stat().st_size + _UNSTORED_VALUES

    def create(next_creator: Callable[..., Any], initial_value: Any, **options: Any) -> Any:
        nonlocal room
        if callable(initial_value):
            with tf.Graph().as_default():  # gives the shape, and allocates nothing
                room -= tf.convert_to_tensor(initial_value()).shape.num_elements()
        if room < 0:
            raise ValueError(f"its manifest describes a larger network than {weights.name} holds")
        return next_creator(initial_value=initial_value, **options)

    with tf.variable_creator_scope(create):
        yield
