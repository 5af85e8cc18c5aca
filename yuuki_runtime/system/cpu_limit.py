"""A limit on work that never yields to the event loop. A thread would not do: a regular expression holds the GIL."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class CpuLimitExceeded(BaseException):
    """No library's `except Exception` catches it."""


def _interrupt(number: int, frame: object) -> None:
    raise CpuLimitExceeded


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raises `CpuLimitExceeded` inside the block. Only for the main thread, and never around an `await`."""
    signal.signal(signal.SIGVTALRM, _interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
