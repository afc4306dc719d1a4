"""Data parallelism, which spreads a training step over every GPU of every worker."""

from collections.abc import Callable

from vqa_tf.core.tensorflow_setup import HAS_GPU, tf
from vqa_tf.training.batches import Shard
from vqa_tf.training.cluster import Workers

_DEVICE_TYPE = "GPU" if HAS_GPU else "CPU"


class Replicas:
    """A worker's devices. Each computes one shard's gradients, and every worker applies the sum to its weights.

    A worker keeps its weights once, as plain variables on its first device. So models, the optimiser and
    validation need know nothing of `tf.distribute`, and a single device uses none of it.
    """

    def __init__(self, workers: Workers) -> None:
        devices = tf.config.list_logical_devices(_DEVICE_TYPE)
        self._strategy = workers.strategy
        if not self._strategy and len(devices) > 1:
            self._strategy = tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice())
        local = len(self._strategy.extended.worker_devices) if self._strategy else 1
        self.shards = [Shard(workers.index * local + index, workers.count * local) for index in range(local)]
        self._workers = workers

    def __str__(self) -> str:
        devices = f"the {_DEVICE_TYPE}" if len(self.shards) == 1 else f"{len(self.shards)} {_DEVICE_TYPE}s"
        return devices if self._workers.count == 1 else f"{devices} of each of {self._workers.count} workers"

    def summed(self, work: Callable[[int], list[tf.Tensor]]) -> list[tf.Tensor]:
        """Run `work(index in shards)` on every replica and return the sums. Sparse values stay sparse."""
        if not (strategy := self._strategy):
            return work(0)

        def on_replica() -> list[tf.Tensor]:
            replica = tf.get_static_value(tf.distribute.get_replica_context().replica_id_in_sync_group)
            return work(int(replica) % len(self.shards))

        first_device = strategy.extended.worker_devices[0]
        parts = strategy.run(tf.autograph.experimental.do_not_convert(on_replica))
        sums = strategy.extended.batch_reduce_to("sum", [(part, first_device) for part in parts])
        return [strategy.experimental_local_results(total)[0] for total in sums]
