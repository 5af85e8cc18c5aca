"""Writes to an inherited descriptor without blocking, and without changing flags that other processes share."""

import os
import select
import stat


class Outlet:
    """Its owner calls `flush` when the descriptor turns writable, and `check_reader` when it turns readable."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.backlog = bytearray()
        self.closed = False
        # Why writing stopped, unless it was only that the reader left.
        self.failure: OSError | None = None
        mode = os.fstat(descriptor).st_mode
        # The writing end of these turns readable when its reader goes away.
        self.has_reader = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: bytes) -> None:
        if not self.closed:
            was_full = bool(self.backlog)
            self.backlog += data
            if not was_full:
                self.flush()

    def flush(self) -> None:
        try:
            # A descriptor that is ready takes PIPE_BUF bytes without blocking.
            while self.backlog and select.select((), (self._descriptor,), (), 0)[1]:
                del self.backlog[: os.write(self._descriptor, self.backlog[: select.PIPE_BUF])]
        except BlockingIOError:
            pass
        except OSError as error:
            self.failure = None if isinstance(error, ConnectionError) else error
            self.close()

    def check_reader(self) -> None:
        if self.has_reader:
            poll = select.poll()
            poll.register(self._descriptor, select.POLLOUT)
            if any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0)):
                self.close()

    def close(self) -> None:
        """The descriptor stays open."""
        self.closed = True
        self.backlog.clear()
