"""The daemon's hosts, on any transport. They come and go, and none can hold up another."""

import asyncio
import os
from collections.abc import Callable
from functools import partial

from yuuki_runtime.config.credentials import credentials_of
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.daemon import Surroundings
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.environ import Variables
from yuuki_runtime.system.spare_memory import SpareMemory
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.transports.lines import CommandLines

MAX_HOSTS = 256
LINES_PER_TURN = 16


class DaemonHosts:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.connected: set[DaemonHost] = set()
        # Whatever reads from a host or serves one. It may outlast its host, to finish the command under way.
        self.tasks = Tasks()
        # By device: those of the host that paired it.
        self.inherited: dict[str, Surroundings] = {}
        # Clear while the keys for hosts that bring no variables are being looked for.
        self.ready_for_devices = asyncio.Event()
        self.ready_for_devices.set()
        self.memory = SpareMemory()

    def add(
        self,
        write: Callable[[bytes], None],
        on_close: Callable[[], None],
        *,
        admin: bool = True,
        device: str | None = None,
        cwd: str | None = None,
        variables: Variables | None = None,
    ) -> "DaemonHost":
        """`on_close` is called once, after the last `write`. Raises `too_many` or `shutting_down`."""
        self.engine.refuse_if_stopping()
        if len(self.connected) >= MAX_HOSTS:
            raise YuukiError(
                "too_many",
                N_("The daemon already serves {max_hosts} hosts. Close one of them.").format(max_hosts=MAX_HOSTS),
            )
        # A keyring that was locked at login would otherwise stay so for as long as the daemon lives.
        credentials_of(self.engine.home).forget_failures()
        cwd, variables = self.inherited.get(device or "", (cwd, variables))
        connect = partial(Connection, self.engine, cwd or os.path.expanduser("~"), admin=admin, variables=variables)
        host = DaemonHost(self, write, on_close, connect, device)
        self.connected.add(host)
        return host

    async def close_all(self, seconds: float) -> None:
        """Each gets that long to read what is waiting for it."""
        for host in self.connected:
            host.connection.end_input()
        if self.connected:
            await asyncio.wait([host.serving for host in self.connected], timeout=seconds)
        for host in list(self.connected):
            host.close()


class DaemonHost:
    def __init__(
        self,
        hosts: DaemonHosts,
        write: Callable[[bytes], None],
        on_close: Callable[[], None],
        connect: Callable[..., Connection],
        device: str | None,
    ) -> None:
        self.device = device
        self.closed = False
        self.connection = connect(self._pass_on, self._throttle)
        self._hosts, self._write, self._on_close = hosts, write, on_close
        self._lines = CommandLines(self.connection.receive)
        self._reachable = True
        self._may_send = asyncio.Event()
        self._may_send.set()
        self.serving = hosts.tasks.spawn(self._serve())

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
            await self._may_send.wait()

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
            self._may_send.set()
            self._hosts.connected.discard(self)
            self._on_close()

    async def _serve(self) -> None:
        try:
            await self.connection.serve()
            await self.connection.settled()
            await self.connection.caught_up()
            await self.connection.outbox.drained()
        finally:
            self.close()
            self._hosts.engine.remove(self.connection)

    def _pass_on(self, lines: bytes) -> None:
        self._hosts.memory.note_work()
        if self._reachable:
            self._write(lines)

    def _throttle(self, full: bool) -> None:
        if full and not self.closed:
            self._may_send.clear()
        else:
            self._may_send.set()
