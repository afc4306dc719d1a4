"""The processes that train one model together. Usually there is just this one."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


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


@contextlib.contextmanager
def handled_by(handler: Any) -> Iterator[None]:
    """For the block only. A signal that the calling program ignores, or handles itself, is left to it."""
    usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    may_set = threading.current_thread() is threading.main_thread()
    taken = [number for number in usual if may_set and signal.getsignal(number) == usual[number]]
    for number in taken:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, usual[number])


@contextlib.contextmanager
def stop_deferred() -> Iterator[threading.Event]:
    """The first signal only sets the event, so that the block can save its work. A second one does not wait."""
    asked = threading.Event()

    def note(*_: Any) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    with handled_by(note):
        yield asked
