"""The workers of TF_CONFIG, joined by `MultiWorkerMirroredStrategy`."""

import contextlib
import signal
from collections.abc import Iterator

import numpy as np

from vqa_tf.errors import UserError
from vqa_tf.native_logs import silenced
from vqa_tf.tensorflow_setup import tf
from vqa_tf.training.roll_call import roll_call
from vqa_tf.training.signals import handled_by
from vqa_tf.training.tf_config import Place
from vqa_tf.training.workers import Workers

_CONTACT_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)


class Cluster(Workers):
    def __init__(self, place: Place) -> None:
        self.index, self.count = place.index, len(place.addresses)
        roll_call(place)
        try:
            with _killable(), silenced():
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
        except RuntimeError:
            raise UserError("TF_CONFIG needs a process in which TensorFlow has not yet run; start a new one.") from None
        except tf.errors.OpError:
            raise UserError("The workers could not meet; stop them all, check TF_CONFIG, and start again.") from None
        self._sum = tf.function(self._sum_graph, input_signature=[tf.TensorSpec((None,), tf.int64)], autograph=False)

    def _sum_graph(self, values: tf.Tensor) -> tf.Tensor:
        local = len(self.strategy.extended.worker_devices)
        once_a_worker = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.zeros_like(values) if replica.replica_id_in_sync_group % local else values
        )
        return self.strategy.reduce("sum", once_a_worker, axis=None)

    def from_chief(self, data: bytes) -> bytes:
        """As a sum to which the others add zeros, since the strategy offers no broadcast."""
        with self.in_contact(), _killable():
            size = int(self._sum([len(data) * self.is_chief])[0])
            words = np.frombuffer((data if self.is_chief else b"").ljust(size // 8 * 8 + 8, b"\0"), "<i8")
            return self._sum(words).numpy().tobytes()[:size]

    def any(self, is_so: bool) -> bool:
        with self.in_contact():
            return bool(self._sum([int(is_so)])[0])

    @contextlib.contextmanager
    def in_contact(self) -> Iterator[None]:
        try:
            yield
        except _CONTACT_ERRORS:
            raise UserError(
                "Another worker has stopped or cannot be reached; see its messages, "
                "then run the command again on every worker to resume."
            ) from None


def _killable() -> contextlib.AbstractContextManager[None]:
    """A wait for another worker can be long, and Python would notice Ctrl-C only after it.

    Leaving the block also takes SIGTERM back from TensorFlow, which swallows it once it has joined.
    """
    return handled_by(signal.SIG_DFL)
