"""The daemon's hosts, through whichever door. They come and go, and none can hold up another."""

import asyncio
import os
from collections.abc import Callable
from functools import partial

from yuuki_runtime.config.credentials import credentials_of
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.daemon import Surroundings
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.environ import Variables
from yuuki_runtime.transports.lines import CommandLines

MAX_HOSTS = 256
LINES_PER_TURN = 16


class Guests:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.present: set[Guest] = set()
        # By device: those of the host that paired it.
        self.inherited: dict[str, Surroundings] = {}

    def admit(
        self,
        write: Callable[[bytes], None],
        on_close: Callable[[], None],
        *,
        admin: bool = True,
        device: str | None = None,
        cwd: str | None = None,
        variables: Variables | None = None,
    ) -> "Guest":
        """`on_close` is called once, after the last `write`. Raises `too_many` or `shutting_down`."""
        self.engine.refuse_if_stopping()
        if len(self.present) >= MAX_HOSTS:
            raise YuukiError("too_many", f"The daemon already serves {MAX_HOSTS} hosts. Close one of them.")
        # A keyring that was locked at login would otherwise stay so for as long as the daemon lives.
        credentials_of(self.engine.home).forget_failures()
        cwd, variables = self.inherited.get(device or "", (cwd, variables))
        connect = partial(Connection, self.engine, cwd or os.path.expanduser("~"), admin=admin, variables=variables)
        guest = Guest(self, write, on_close, connect, device)
        self.present.add(guest)
        return guest

    async def dismiss(self, seconds: float) -> None:
        """Each gets that long to read what is waiting for it."""
        for guest in self.present:
            guest.connection.end_input()
        if self.present:
            await asyncio.wait([guest.serving for guest in self.present], timeout=seconds)
        for guest in list(self.present):
            guest.close()


class Guest:
    def __init__(
        self,
        guests: Guests,
        write: Callable[[bytes], None],
        on_close: Callable[[], None],
        connect: Callable[..., Connection],
        device: str | None,
    ) -> None:
        self.device = device
        self.closed = False
        self.connection = connect(self._pass_on, self._throttle)
        self._guests, self._write, self._on_close = guests, write, on_close
        self._lines = CommandLines(self.connection.receive)
        self._reachable = True
        self._room = asyncio.Event()
        self._room.set()
        self.serving = asyncio.create_task(self._serve())

    async def feed(self, data: bytes) -> None:
        """Waits while too many of its commands are unanswered, and lets other hosts in between a flood's lines."""
        start = 0
        while start < len(data) and not self.closed:
            end = start
            for _ in range(LINES_PER_TURN):
                end = data.find(b"\n", end) + 1 or len(data)
            self._lines.feed(data[start:end])
            start = end
            await asyncio.sleep(0)
            await self._room.wait()

    def end_input(self) -> None:
        """It is closed once its commands are answered, and its runs have ended or wait for a person."""
        self._lines.feed(b"")
        self.connection.end_input()

    def set_full(self, full: bool) -> None:
        if self._reachable:
            self.connection.outbox.set_full(full)

    def lose(self) -> None:
        """It no longer reads. A prompt that it sent just before its window closed still runs."""
        self._reachable = False
        self.connection.stop_telling()

    def close(self) -> None:
        """It may not stay: only the command under way is finished. Its runs go on."""
        if not self.closed:
            self.closed = self.connection.leaving = True
            self.lose()
            self.connection.end_input()
            self._room.set()
            self._guests.present.discard(self)
            self._on_close()

    async def _serve(self) -> None:
        try:
            await self.connection.serve()
            await self.connection.settled()
            await self.connection.caught_up()
            await self.connection.outbox.drained()
        finally:
            self.close()
            self._guests.engine.remove(self.connection)

    def _pass_on(self, lines: bytes) -> None:
        if self._reachable:
            self._write(lines)

    def _throttle(self, full: bool) -> None:
        if full and not self.closed:
            self._room.clear()
        else:
            self._room.set()
