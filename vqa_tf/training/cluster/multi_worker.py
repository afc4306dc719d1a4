"""Training on several machines: reading TF_CONFIG, waiting for its workers, and communicating between them."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import digest
from vqa_tf.core.litert import suppress_native_logs
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.training.cluster import Workers, signal_handler

_CONNECTION_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)
_TASK_TYPES = ("chief", "worker")
_EXAMPLE = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
_TIMEOUT_SECONDS = 600
_PAUSE_SECONDS = 0.2
_ALL_HERE = b"all here"


class Cluster(Workers):
    """The workers of TF_CONFIG, joined by `MultiWorkerMirroredStrategy`."""

    def __init__(self, config: ClusterConfig) -> None:
        self.index, self.count = config.index, len(config.addresses)
        wait_for_workers(config)
        try:
            with _killable(), suppress_native_logs():
                self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
        except RuntimeError:
            raise UserError("TF_CONFIG needs a process in which TensorFlow has not yet run; start a new one.") from None
        except tf.errors.OpError:
            raise UserError("The workers could not meet; stop them all, check TF_CONFIG, and start again.") from None
        self._sum = tf.function(self._sum_graph, input_signature=[tf.TensorSpec((None,), tf.int64)], autograph=False)

    def _sum_graph(self, values: tf.Tensor) -> tf.Tensor:
        local = len(self.strategy.extended.worker_devices)
        once_per_worker = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.zeros_like(values) if replica.replica_id_in_sync_group % local else values
        )
        return self.strategy.reduce("sum", once_per_worker, axis=None)

    def from_chief(self, data: bytes) -> bytes:
        """Broadcast `data` as a sum to which the other workers add zeros, since the strategy has no broadcast."""
        with self.wrap_connection_errors(), _killable():
            size = int(self._sum([len(data) * self.is_chief])[0])
            words = np.frombuffer((data if self.is_chief else b"").ljust(size // 8 * 8 + 8, b"\0"), "<i8")
            return self._sum(words).numpy().tobytes()[:size]

    def any(self, flag: bool) -> bool:
        with self.wrap_connection_errors():
            return bool(self._sum([int(flag)])[0])

    @contextlib.contextmanager
    def wrap_connection_errors(self) -> Iterator[None]:
        try:
            yield
        except _CONNECTION_ERRORS:
            raise UserError(
                "Another worker has stopped or cannot be reached; see its messages, "
                "then run the command again on every worker to resume."
            ) from None


def _killable() -> contextlib.AbstractContextManager[None]:
    """Let signals end the process at once, since Python would notice Ctrl+C only after a long wait for a worker.

    Leaving the block also takes SIGTERM back from TensorFlow, which swallows it once it has joined.
    """
    return signal_handler(signal.SIG_DFL)


@dataclass(frozen=True)
class ClusterConfig:
    """The cluster's workers, and this process's index among them."""

    addresses: list[str]
    """The address of every worker, with the chief's first."""
    index: int


def read_cluster_config() -> ClusterConfig | None:
    """Return this process's place in the cluster of `TF_CONFIG`, or None if it works alone."""
    if os.environ.get("TF_CONFIG", "").strip() in ("", "{}"):
        return None
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    try:
        cluster, kind, index = resolver.cluster_spec().as_dict(), resolver.task_type, resolver.task_id
    except json.JSONDecodeError:
        raise _config_error("is not valid JSON") from None
    except TypeError, ValueError, AttributeError:
        raise _config_error("needs lists of addresses, and a task with a whole number as its index") from None
    if not cluster or not kind or index is None:
        raise _config_error('needs a "cluster", and a "task" with a "type" and an "index"')
    addresses = _addresses(cluster)
    if index not in range(len(cluster.get(kind, []))):
        raise _config_error(f"calls this process {kind} {index!r}, which its cluster does not list")
    return ClusterConfig(addresses, addresses.index(cluster[kind][index])) if len(addresses) > 1 else None


def _addresses(cluster: dict[str, list[str]]) -> list[str]:
    for kind, listed in cluster.items():
        if kind not in _TASK_TYPES:
            raise _config_error(f'has tasks of type "{kind}", but only "chief" and "worker" are used')
        if not listed:
            raise _config_error(f'has no addresses under "{kind}"')
    if len(cluster.get("chief", [])) > 1:
        raise _config_error("has more than one chief")
    addresses = [address for kind in _TASK_TYPES for address in cluster.get(kind, [])]
    for address in addresses:
        match = re.fullmatch(r"[^\s/]+:([0-9]{1,5})", str(address))
        if not match or not 0 < int(match[1]) < 1 << 16:
            raise _config_error(f"has the address {address!r}, which is not HOST:PORT")
        if addresses.count(address) > 1:
            raise _config_error(f"lists {address} twice")
    return addresses


def _config_error(problem: str) -> UserError:
    return UserError(f"TF_CONFIG {problem}; unset it to train alone, or write it like {_EXAMPLE}.")


def wait_for_workers(config: ClusterConfig) -> None:
    """Wait until all workers have started. It uses the ports that TensorFlow will take, and so finds a busy one."""
    address, deadline = config.addresses[config.index], time.monotonic() + _TIMEOUT_SECONDS
    family = socket.AF_INET6 if address.startswith("[") else socket.AF_INET
    try:
        server = socket.create_server(("", _host_and_port(address)[1]), family=family)
    except OSError:
        raise UserError(f"Cannot listen at {address}; free that port, or correct TF_CONFIG.") from None
    log(f"waiting at {address} for all {len(config.addresses)} workers to start")
    with server:
        missing = _wait_as_worker(config, deadline) if config.index else _wait_as_chief(config, server, deadline)
    if missing:
        raise UserError(
            f"Gave up waiting for {', '.join(missing)}; "
            "run the command on every worker, with the same cluster in TF_CONFIG."
        )


def _wait_as_chief(config: ClusterConfig, server: socket.socket, deadline: float) -> list[str]:
    """Accept the workers' connections, and return the addresses of those that never connected."""
    expected = {_greeting(config, address): address for address in config.addresses[1:]}
    present: dict[bytes, socket.socket] = {}
    server.settimeout(_PAUSE_SECONDS)
    with contextlib.ExitStack() as connections:
        while len(present) < len(expected) and time.monotonic() < deadline:
            with contextlib.suppress(OSError), contextlib.ExitStack() as caller:
                connection = caller.enter_context(server.accept()[0])
                connection.settimeout(5)
                if (greeting := connection.recv(64)) in expected:
                    present[greeting] = connection
                    connections.push(caller.pop_all())
            # A worker sends nothing more, so a connection that can be read has been closed.
            present = {name: peer for name, peer in present.items() if not select.select([peer], [], [], 0)[0]}
        if len(present) == len(expected):
            for connection in present.values():
                connection.sendall(_ALL_HERE)
    return [address for greeting, address in expected.items() if greeting not in present]


def _wait_as_worker(config: ClusterConfig, deadline: float) -> list[str]:
    """Wait for the chief's signal. Return nothing or, on timeout, all other addresses, as any may be missing."""
    this_address = config.addresses[config.index]
    while (left := deadline - time.monotonic()) > 0:
        with contextlib.suppress(OSError), socket.create_connection(_host_and_port(config.addresses[0]), left) as chief:
            chief.sendall(_greeting(config, this_address))
            if chief.recv(64) == _ALL_HERE:
                return []
        time.sleep(_PAUSE_SECONDS)
    return [address for address in config.addresses if address != this_address]


def _greeting(config: ClusterConfig, address: str) -> bytes:
    """Return the bytes that identify a worker to the chief. They differ between clusters."""
    return digest([config.addresses, address]).encode()


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)
