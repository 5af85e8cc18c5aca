"""One TCP connection: uvicorn's HTTP, with the bounds that it lacks and a direct way to write.

A connection is a stranger, with a deadline, until a request on it shows a token. After that it has no timer while it
streams or waits for its next request, so an idle daemon never wakes.

Raising is the only way for a callback to stop the parser. It ends in `send_400_response`.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.server import ServerState

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.transports.http.limits import HEAD_BYTES, HEAD_SECONDS, HEADERS
from yuuki_runtime.transports.http.lobby import Lobby
from yuuki_runtime.transports.http.refusals import line_of, status_of

# What one connection can have parsed in one turn of the event loop.
_READ_BYTES = 16 * KIB
_DROPPED_CHUNKS_PER_READ = 64
_HEAD_TOO_LARGE = YuukiError("head_too_large", f"A request may have {HEADERS} headers, of {HEAD_BYTES // KIB} KiB.")


class Shared(NamedTuple):
    config: Config
    state: ServerState
    strangers: Lobby
    idle: Lobby


class Link(HttpToolsProtocol, asyncio.BufferedProtocol):
    """The application finds it as `request.state.link`."""

    def __init__(self, shared: Shared, accepted: socket.socket, peer: str) -> None:
        super().__init__(shared.config, shared.state, {"link": self})
        self.peer = peer
        self.on_full: Callable[[bool], None] | None = None
        self.lost: asyncio.Future[None] = self.loop.create_future()
        self._shared = shared
        self._socket = accepted
        self._trusted = False
        self._deadline: asyncio.TimerHandle | None = None
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._head_bytes = self._dropped_chunks = 0
        self._suspect()

    def trust(self) -> None:
        """The current request has shown a token."""
        self._trusted = True
        self._stop_waiting()

    def write_chunk(self, data: bytes) -> None:
        """Part of a chunked response. ASGI's `send` would cost each line a turn of the event loop."""
        if data and not self.transport.is_closing():
            self.transport.write(b"%x\r\n%b\r\n" % (len(data), data))

    def refuse(self, error: YuukiError) -> None:
        """End the connection now, saying why if no response is under way."""
        if self.transport is None:
            # That fails the TLS handshake.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            return
        responding = self.cycle and self.cycle.response_started and not self.cycle.response_complete
        if not (responding or self.transport.is_closing()):
            body = line_of(error)
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
            self.transport.write(STATUS_LINE[status_of(error)] + head + body)
        self.abort()

    def abort(self) -> None:
        """An orderly close would wait for a client that may never read."""
        if self.cycle:
            self.cycle.disconnected = True
        self.transport.abort()

    def forget(self) -> None:
        self._stop_waiting()
        # The link is part of a cycle, so under a flood the buffers would pile up until a full collection.
        self._buffer = memoryview(bytearray())
        if not self.lost.done():
            self.lost.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.forget()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        if self.transport.is_closing():
            return
        self._head_bytes += nbytes
        self._dropped_chunks = 0
        self.data_received(bytes(self._buffer[:nbytes]))
        # The parser would keep any amount of headers or trailers.
        if self._head_bytes > HEAD_BYTES:
            self.refuse(_HEAD_TOO_LARGE)

    def on_message_begin(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            # Uvicorn would queue any number of them.
            raise ValueError("pipelined")
        self._trusted = False
        self._start_deadline()
        super().on_message_begin()

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= HEADERS:
            self.refuse(_HEAD_TOO_LARGE)
            raise ValueError("too many headers")
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            # The parser would skip the body, and its commands would be lost without a word.
            raise ValueError("upgrade")
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self.cycle.response_complete:
            self._dropped_chunks += 1
            if self._dropped_chunks > _DROPPED_CHUNKS_PER_READ:
                raise ValueError("dropping the body costs too much")
        super().on_body(body)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._unset_keepalive_if_required()
        if self.lost.done():
            return
        # After a refusal the rest of the body is read and dropped: a reset would destroy the answer on its way.
        if self._trusted and not self.cycle.more_body:
            self._shared.idle.enter(self)
        else:
            self._suspect()

    def send_400_response(self, msg: str) -> None:
        self.refuse(YuukiError("bad_request", "Send HTTP/1.1 with no upgrade, each request after the last answer."))

    def pause_writing(self) -> None:
        super().pause_writing()
        if self.on_full:
            self.on_full(True)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self.on_full:
            self.on_full(False)

    def _suspect(self) -> None:
        self._start_deadline()
        self._shared.idle.leave(self)
        self._shared.strangers.enter(self)

    def _start_deadline(self) -> None:
        if self._deadline is None:
            late = YuukiError("too_slow", f"No whole request with a token came within {HEAD_SECONDS} s.")
            self._deadline = self.loop.call_later(HEAD_SECONDS, self.refuse, late)

    def _stop_waiting(self) -> None:
        self._shared.strangers.leave(self)
        self._shared.idle.leave(self)
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
