"""The processes that train one model together, usually just this one, and the handling of their stop signals."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


class Workers:
    """The group of training processes. This base class is a single process, which is its own chief.

    In a `Cluster`, every worker must make the same calls in the same order.
    """

    index, count = 0, 1
    strategy: Any = None

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    def from_chief(self, data: bytes) -> bytes:
        """Return the chief's `data` on every worker (a broadcast)."""
        return data

    def any(self, flag: bool) -> bool:
        """Return True if `flag` is true on any worker (an all-reduce). It waits until all have called it."""
        return flag

    def wrap_connection_errors(self) -> contextlib.AbstractContextManager[None]:
        """Return a context in which the loss of a worker raises `UserError`."""
        return contextlib.nullcontext()


@contextlib.contextmanager
def signal_handler(handler: Any) -> Iterator[None]:
    """Handle SIGINT and SIGTERM with `handler` in the block, unless the host program ignores or handles them."""
    defaults: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    may_set = threading.current_thread() is threading.main_thread()
    replaced = [number for number in defaults if may_set and signal.getsignal(number) == defaults[number]]
    for number in replaced:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number in replaced:
            signal.signal(number, defaults[number])


@contextlib.contextmanager
def defer_interrupt() -> Iterator[threading.Event]:
    """Yield an event that the first stop signal sets, so that the block can save. A second interrupts at once."""
    requested = threading.Event()

    def on_signal(*_: Any) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with signal_handler(on_signal):
        yield requested
