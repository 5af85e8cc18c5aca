"""The daemon as `yuuki acp` needs it: raw lines, read no faster than they are passed on."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress

from yuuki_runtime.client.lines import LineClient
from yuuki_runtime.client.requests import PendingCommand
from yuuki_runtime.config.home import Home
from yuuki_runtime.language import N_, message_of
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import OUTPUT_LINE_BYTES
from yuuki_runtime.system.daemon.dial import DialError, dial
from yuuki_runtime.system.tasks import Tasks

LOST = YuukiError("disconnected", N_("The daemon has stopped. Start the agent again, and load the session."))


class DaemonClient(LineClient):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__()
        self._reader, self._writer = reader, writer
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._tasks = Tasks()
        self.listening = self._tasks.start(self._listen())

    @classmethod
    async def connect(cls, home: Home, cwd: str, warn: Callable[[str], None]) -> "DaemonClient":
        try:
            link, note = dial(str(home.data), cwd, dict(os.environ))
        except DialError as error:
            raise YuukiError("disconnected", message_of(error)) from None
        if note:
            warn(note)
        connected = socket.socket(fileno=link.detach())
        return cls(*await asyncio.open_unix_connection(sock=connected, limit=OUTPUT_LINE_BYTES))

    async def aclose(self) -> None:
        self._writer.close()
        await self._tasks.aclose()

    def set_full(self, full: bool) -> None:
        (self._flowing.clear if full else self._flowing.set)()

    def _submit(self, request: PendingCommand) -> None:
        if self.listening.done():
            request.fail(LOST.code, LOST.message)
        else:
            self._unanswered[request.command["id"]] = request
            self._writer.write(request.line + b"\n")

    async def _listen(self) -> None:
        with suppress(OSError):
            while await self._flowing.wait() and (line := await self._reader.readline()).endswith(b"\n"):
                self._take(line)
        for request in self._unanswered.values():
            request.fail(LOST.code, LOST.message)
