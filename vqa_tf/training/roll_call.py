"""Waiting until every worker has started. TensorFlow's own wait never ends, and cannot say who is missing."""

import contextlib
import select
import socket
import time

from vqa_tf.errors import UserError
from vqa_tf.hashing import digest
from vqa_tf.progress import say
from vqa_tf.training.tf_config import Place

_PATIENCE_SECONDS = 600
_PAUSE_SECONDS = 0.2
_ALL_HERE = b"all here"


def roll_call(place: Place) -> None:
    """It borrows the ports that TensorFlow is about to take, and so also finds one that is in use."""
    address, deadline = place.addresses[place.index], time.monotonic() + _PATIENCE_SECONDS
    family = socket.AF_INET6 if address.startswith("[") else socket.AF_INET
    try:
        server = socket.create_server(("", _host_and_port(address)[1]), family=family)
    except OSError:
        raise UserError(f"Cannot listen at {address}; free that port, or correct TF_CONFIG.") from None
    say(f"waiting at {address} for all {len(place.addresses)} workers to start")
    with server:
        missing = _answer(place, deadline) if place.index else _call(place, server, deadline)
    if missing:
        raise UserError(
            f"Gave up waiting for {', '.join(missing)}; "
            "run the command on every worker, with the same cluster in TF_CONFIG."
        )


def _call(place: Place, server: socket.socket, deadline: float) -> list[str]:
    """The chief's side. Returns the addresses of those who never answered."""
    expected = {_greeting(place, address): address for address in place.addresses[1:]}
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
            present = {name: line for name, line in present.items() if not select.select([line], [], [], 0)[0]}
        if len(present) == len(expected):
            for connection in present.values():
                connection.sendall(_ALL_HERE)
    return [address for greeting, address in expected.items() if greeting not in present]


def _answer(place: Place, deadline: float) -> list[str]:
    """Another worker's side. It cannot tell who is missing, so it returns either nobody or everybody else."""
    own = place.addresses[place.index]
    while (left := deadline - time.monotonic()) > 0:
        with contextlib.suppress(OSError), socket.create_connection(_host_and_port(place.addresses[0]), left) as chief:
            chief.sendall(_greeting(place, own))
            if chief.recv(64) == _ALL_HERE:
                return []
        time.sleep(_PAUSE_SECONDS)
    return [address for address in place.addresses if address != own]


def _greeting(place: Place, address: str) -> bytes:
    """A worker of another cluster has another."""
    return digest([place.addresses, address]).encode()


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)
