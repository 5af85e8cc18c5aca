"""The protocol on a Unix socket that only its user can open."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress

from yuuki_runtime.language import N_, translated
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.events import Error
from yuuki_runtime.system.daemon.dial import (
    EXCLUSIVE,
    FAREWELL,
    GREETING_MARK,
    MAX_GREETING_BYTES,
    REFUSED,
    TIE,
    WELCOME,
    decode_greeting,
)
from yuuki_runtime.system.suspension import peer_pid
from yuuki_runtime.transports.hosts import MAX_HOSTS, DaemonHost, DaemonHosts

READ_BYTES = 64 * 1024
MAX_SILENT = 256

# Given a host's version, its likeness if it asks for a stand-in, and its variables: the answer to its greeting.
Welcome = Callable[[str, str, dict[str, str]], bytes]


class UnixListener:
    def __init__(self, path: str, hosts: DaemonHosts, welcome: Welcome) -> None:
        self.path, self.hosts, self.welcome = path, hosts, welcome
        # Those that have not spoken yet, oldest first. They cost no timer, and keep no host out.
        self.silent: dict[_UnixConnection, None] = {}
        self._server: asyncio.Server | None = None

    async def open(self) -> None:
        """Only the holder of the daemon's lock may call this, so whatever is at the path is stale."""
        self.close()
        listening = socket.socket(socket.AF_UNIX)
        listening.bind(self.path)
        # Nobody can connect before it listens.
        os.chmod(self.path, 0o600)
        loop = asyncio.get_running_loop()
        self._server = await loop.create_unix_server(lambda: _UnixConnection(self), sock=listening, backlog=MAX_HOSTS)

    def close(self) -> None:
        if self._server:
            self._server.close()
        with suppress(FileNotFoundError):
            os.unlink(self.path)


class _UnixConnection(asyncio.Protocol):
    def __init__(self, listener: UnixListener) -> None:
        self._listener = listener
        self._reader = asyncio.StreamReader(READ_BYTES)
        self._host: DaemonHost | None = None
        self._greeted = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport, listener = transport, self._listener
        # What waits in the outbox can still be merged, and what waits here cannot.
        transport.set_write_buffer_limits(0)
        self._reader.set_transport(transport)
        if len(listener.silent) >= MAX_SILENT:
            next(iter(listener.silent)).refuse("too_many", "This connection said nothing, and its place was needed.")
        listener.silent[self] = None
        listener.hosts.tasks.spawn(self._read())

    def data_received(self, data: bytes) -> None:
        self._reader.feed_data(data)

    def eof_received(self) -> bool:
        self._reader.feed_eof()
        # A host that has only ended its commands is still reading.
        return True

    def connection_lost(self, error: Exception | None) -> None:
        self._reader.feed_eof()
        self._listener.silent.pop(self, None)
        if self._host:
            self._host.lose()
            # Its input may be held up behind commands that are not answered yet.
            self._listener.hosts.engine.end_work_of(self._host.connection, "interrupted")

    def pause_writing(self) -> None:
        if self._host:
            self._host.set_full(True)

    def resume_writing(self) -> None:
        if self._host:
            self._host.set_full(False)

    async def _read(self) -> None:
        try:
            self._host = host = await self._admit()
        except YuukiError as error:
            return self.refuse(error.code, error.message)
        except (ValueError, EOFError):
            return self.refuse("invalid_json", "That is neither a command nor a greeting.")
        if host is None:
            return self._transport.close()
        await host.feed(self._first)
        while data := await self._reader.read(READ_BYTES):
            await host.feed(data)
        host.end_input()
        if self._has_left():
            host.lose()
        return None

    async def _admit(self) -> DaemonHost | None:
        listener, self._first = self._listener, await self._reader.read(1)
        cwd = variables = None
        answer, tie = b"", ""
        if self._first == GREETING_MARK:
            self._greeted, self._first = True, b""
            if (size := int(await self._reader.readline())) > MAX_GREETING_BYTES:
                raise YuukiError("line_too_long", N_("This program's environment is too large to pass to the daemon."))
            version, cwd, variables = decode_greeting(await self._reader.readexactly(size))
            tie, _, likeness = variables.pop(TIE, "").partition(" ")
            answer = listener.welcome(version, likeness, variables)
        listener.silent.pop(self, None)
        if not (self._first or answer.startswith(WELCOME)):
            self._write(answer)
            return None
        host = listener.hosts.add(self._write, self._close, cwd=cwd, variables=variables)
        host.connection.tied, host.connection.exclusive = bool(tie), tie == EXCLUSIVE
        if tie:
            host.connection.pid = peer_pid(self._transport.get_extra_info("socket"))
        self._write(answer)
        return host

    def _has_left(self) -> bool:
        """Writing nothing tells a closed socket from one that is half shut."""
        if not self._transport.is_closing():
            with suppress(ConnectionError), self._transport.get_extra_info("socket").dup() as same:
                with suppress(BlockingIOError):
                    same.send(b"")
                return False
        return True

    def _write(self, lines: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(lines)

    def refuse(self, code: str, message: str) -> None:
        self._listener.silent.pop(self, None)
        refusal = REFUSED + translated(message).encode() + b"\n"
        self._write(refusal if self._greeted else codec.encode_line(Error(None, code, message)))
        self._transport.close()

    def _close(self) -> None:
        if self._greeted and not self._listener.hosts.engine.stopping:
            self._write(FAREWELL)
        self._transport.close()
