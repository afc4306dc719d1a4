"""The processes that train one model together. Usually there is just this one."""

import contextlib
import functools
from typing import Any

from vqa_tf.training.tf_config import place_in_cluster


class Workers:
    """A process on its own, and so its own chief. In a `Cluster`, all must make the same calls in the same order."""

    index, count = 0, 1
    strategy: Any = None

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    def from_chief(self, data: bytes) -> bytes:
        """The chief's `data`, on every worker."""
        return data

    def any(self, is_so: bool) -> bool:
        """Whether it is so on any worker. It returns only once all have asked."""
        return is_so

    def in_contact(self) -> contextlib.AbstractContextManager[None]:
        """A block in which the loss of a worker is a `UserError`."""
        return contextlib.nullcontext()


@functools.cache
def join_workers() -> Workers:
    """TensorFlow joins a cluster once in a process, and only before it has run anything."""
    if place := place_in_cluster():
        from vqa_tf.training.cluster import Cluster  # brings in TensorFlow

        return Cluster(place)
    return Workers()
