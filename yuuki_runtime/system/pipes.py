"""Inherited descriptors, used without blocking the loop and without changing flags that other processes share."""

import asyncio
import os
import stat
from collections.abc import Callable

from yuuki_runtime.system.outlet import Outlet

READ_BYTES = 256 * 1024


class PipeReader:
    """Passes on what arrives, then `b""` once."""

    def __init__(self, descriptor: int, receive: Callable[[bytes], None]) -> None:
        self._descriptor = descriptor
        self._receive = receive
        self._loop = asyncio.get_running_loop()
        self._reading = self._ended = False
        mode = os.fstat(descriptor).st_mode
        # A file or /dev/null is always ready, and cannot be watched.
        self._watchable = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)

    def resume(self) -> None:
        if not self._reading and not self._ended:
            self._reading = True
            if self._watchable:
                self._loop.add_reader(self._descriptor, self._read)
            else:
                self._loop.call_soon(self._read_file)

    def pause(self) -> None:
        if self._reading and self._watchable:
            self._loop.remove_reader(self._descriptor)
        self._reading = False

    def _read_file(self) -> None:
        if self._reading:
            self._read()
            self._loop.call_soon(self._read_file)

    def _read(self) -> None:
        try:
            data = os.read(self._descriptor, READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.pause()
            self._ended = True
        self._receive(data)


class PipeWriter:
    """Takes any amount. `on_full(True)` asks the caller to hold back until `on_full(False)`."""

    def __init__(self, descriptor: int, on_full: Callable[[bool], None], on_closed: Callable[[], None]) -> None:
        self._outlet = Outlet(descriptor)
        self._on_full = on_full
        self._on_closed = on_closed
        self._loop = asyncio.get_running_loop()
        self._empty = asyncio.Event()
        self._empty.set()
        self._closed = False
        if self._outlet.has_reader:
            self._loop.add_reader(self._outlet, self._on_readable)

    def write(self, data: bytes) -> None:
        self._outlet.write(data)
        self._follow_outlet()

    async def drain(self) -> None:
        while not self._empty.is_set():
            await self._empty.wait()

    def check_reader(self) -> None:
        self._outlet.check_reader()
        self._follow_outlet()

    def _on_readable(self) -> None:
        # A socket is also readable when it doubles as stdin or is half shut, which would repeat for ever.
        self._loop.remove_reader(self._outlet)
        self.check_reader()

    def _on_writable(self) -> None:
        self._outlet.flush()
        self._follow_outlet()

    def _follow_outlet(self) -> None:
        if self._outlet.closed and not self._closed:
            self._closed = True
            self._loop.remove_reader(self._outlet)
            self._on_closed()
        if self._outlet.backlog and self._empty.is_set():
            self._empty.clear()
            self._loop.add_writer(self._outlet, self._on_writable)
            self._on_full(True)
        elif not self._outlet.backlog and not self._empty.is_set():
            self._loop.remove_writer(self._outlet)
            self._empty.set()
            self._on_full(False)
