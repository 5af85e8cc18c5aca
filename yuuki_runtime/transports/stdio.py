"""The protocol on a pair of descriptors, for one host that owns this process."""

import asyncio
import signal
from contextlib import suppress
from typing import Any

from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.system.pipes import PipeReader, PipeWriter
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.transports.lines import CommandLines

STOP_SECONDS = 3.5
LAST_WORDS_SECONDS = 1


class StdioServer:
    def __init__(self, engine: Engine, cwd: str, stdin: int, stdout: int) -> None:
        self._engine = engine
        self._tasks = Tasks()
        self._stopped: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._writer = PipeWriter(stdout, lambda full: self._connection.outbox.set_full(full), lambda: self._stop(0))
        self._reader = PipeReader(stdin, self._receive)
        self._connection: Connection = Connection(engine, cwd, self._writer.write, self._throttle)
        self._lines = CommandLines(self._connection.receive)

    async def serve(self) -> int:
        """Returns the exit status."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._stop, 128 + number)
        working = self._tasks.spawn(self._work())
        either: list[asyncio.Future[Any]] = [working, self._stopped]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._engine.idle(), STOP_SECONDS)
            await asyncio.wait([working], timeout=LAST_WORDS_SECONDS)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._engine.aclose(), LAST_WORDS_SECONDS if self._stopped.done() else None)
        self._tasks.cancel()
        return self._stopped.result() if self._stopped.done() else 0

    async def _work(self) -> None:
        await self._connection.serve()
        self._reader.pause()
        await self._engine.idle()
        await self._connection.caught_up()
        await self._writer.drain()

    def _receive(self, data: bytes) -> None:
        self._lines.feed(data)
        if not data:
            # When a host dies, both pipes close, and that means "stop", not "finish".
            self._writer.check_reader()
            self._connection.end_input()

    def _throttle(self, full: bool) -> None:
        if full:
            self._reader.pause()
        else:
            self._reader.resume()

    def _stop(self, status: int) -> None:
        if not self._stopped.done():
            self._stopped.set_result(status)
            # Not at once, since a write that finds the pipe closed is in the middle of telling records.
            asyncio.get_running_loop().call_soon(self._engine.interrupt)
            self._engine.stopping = True
            self._connection.end_input()
