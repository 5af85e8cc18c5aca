"""Accepts TCP connections and speaks HTTP/1.1 on them, within the limits of `limits.py`.

Uvicorn's own server is not used: it ticks ten times a second, takes over signals, and cannot count connections that
are still in their TLS handshake.
"""

import asyncio
import logging
import socket
import ssl
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.server import ServerState

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.events import Error
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.transports.http.limits import HEAD_BYTES, HEAD_SECONDS, HEADERS, WAITING_CONNECTIONS

_RETRY_SECONDS = 0.2
_LAST_WORDS_SECONDS = 0.5
# The kernel finds a vanished peer within two minutes, and wakes nobody to do it. macOS has its own name for the first.
_TCP_OPTIONS = {"TCP_KEEPIDLE": 45, "TCP_KEEPALIVE": 45, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 5, "TCP_NODELAY": 1}
# What one connection can have parsed in one turn of the event loop.
_READ_BYTES = 16 * KIB
_DROPPED_CHUNKS_PER_READ = 64
_HEAD_TOO_LARGE = YuukiError("head_too_large", f"A request may have {HEADERS} headers, of {HEAD_BYTES // KIB} KiB.")
_STATUSES = {
    "bad_request": 400,
    "bad_cursor": 400,
    "unauthorized": 401,
    "bad_code": 401,
    "bad_host": 403,
    "bad_origin": 403,
    "not_found": 404,
    "too_slow": 408,
    "body_too_large": 413,
    "too_many": 429,
    "head_too_large": 431,
    "shutting_down": 503,
}


class HttpServer:
    def __init__(self, app: ASGIApp, listening: socket.socket, tls: ssl.SSLContext | None) -> None:
        # Its warnings are about clients' mistakes, with which anybody could fill the log.
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
        config = Config(
            app, http=HttpConnection, ws="none", lifespan="off", interface="asgi3", log_config=None, access_log=False,
            proxy_headers=False,
        )  # fmt: skip
        crowded = YuukiError("too_many", "Too many connections have shown no token. Connect again.")
        # An idle connection is closed in silence: its client would take any words for the answer to its next request.
        self._shared = _Shared(
            config,
            ServerState(),
            _WaitingConnections(lambda connection: connection.refuse(crowded)),
            _WaitingConnections(HttpConnection.abort),
        )
        self.tls = tls
        self._listening = listening
        self._connections: set[HttpConnection] = set()
        self._tasks = Tasks()
        self._accepting = self._tasks.spawn(self._accept())

    async def aclose(self) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        self._listening.close()
        if responding := self._shared.state.tasks:
            await asyncio.wait(responding, timeout=_LAST_WORDS_SECONDS)
        for connection in list(self._connections):
            connection.refuse(YuukiError("shutting_down", "The daemon no longer listens here."))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tasks.wait(), _LAST_WORDS_SECONDS)
        self._tasks.cancel()

    async def _accept(self) -> None:
        while True:
            try:
                accepted, address = await asyncio.get_running_loop().sock_accept(self._listening)
            except ConnectionError:
                continue
            except OSError:
                # Out of descriptors: the connection waits in the kernel's queue.
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            connection = HttpConnection(self._shared, accepted, address[0])
            self._connections.add(connection)
            self._tasks.spawn(self._serve(connection, accepted))
            # An accept that need not wait does not yield, so a flood would hold the loop.
            await asyncio.sleep(0)

    async def _serve(self, connection: "HttpConnection", accepted: socket.socket) -> None:
        try:
            with suppress(OSError):
                _tune(accepted)
                await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, accepted, ssl=self.tls)
                await connection.lost
        finally:
            connection.forget()
            self._connections.remove(connection)


def _tune(accepted: socket.socket) -> None:
    # It fails if the peer has already gone, which the first read reports too.
    with suppress(OSError):
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                accepted.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


class _Shared(NamedTuple):
    config: Config
    state: ServerState
    unauthenticated: "_WaitingConnections"
    idle: "_WaitingConnections"


class HttpConnection(HttpToolsProtocol, asyncio.BufferedProtocol):
    """Uvicorn's HTTP, with the limits that it lacks and a direct way to write. It is `request.state.connection`.

    A connection has a deadline until a request on it shows a token. After that it has no timer while it streams or
    waits for its next request, so an idle daemon never wakes.

    Raising is the only way for a callback to stop the parser. It ends in `send_400_response`.
    """

    def __init__(self, shared: _Shared, accepted: socket.socket, peer: str) -> None:
        super().__init__(shared.config, shared.state, {"connection": self})
        self.peer = peer
        self.on_full: Callable[[bool], None] | None = None
        self.lost: asyncio.Future[None] = self.loop.create_future()
        self._shared = shared
        self._socket = accepted
        self._trusted = False
        self._deadline: asyncio.TimerHandle | None = None
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._head_bytes = self._dropped_chunks = 0
        self._await_token()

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
            body = error_line(error)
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
        # The connection is part of a cycle, so under a flood the buffers would pile up until a full collection.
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
            self._shared.idle.add(self)
        else:
            self._await_token()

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

    def _await_token(self) -> None:
        self._start_deadline()
        self._shared.idle.discard(self)
        self._shared.unauthenticated.add(self)

    def _start_deadline(self) -> None:
        if self._deadline is None:
            late = YuukiError("too_slow", f"No whole request with a token came within {HEAD_SECONDS} s.")
            self._deadline = self.loop.call_later(HEAD_SECONDS, self.refuse, late)

    def _stop_waiting(self) -> None:
        self._shared.unauthenticated.discard(self)
        self._shared.idle.discard(self)
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None


class _WaitingConnections:
    """Those that are not being served. When there are too many, one gives way to the newcomer."""

    def __init__(self, evict: "Callable[[HttpConnection], None]") -> None:
        self._evict = evict
        self._connections: dict[HttpConnection, None] = {}

    def add(self, connection: "HttpConnection") -> None:
        self._connections[connection] = None
        if len(self._connections) > WAITING_CONNECTIONS:
            # The oldest of the busiest address, so that a flood pushes out only its own.
            [(busiest, _)] = Counter(waiting.peer for waiting in self._connections).most_common(1)
            oldest = next(waiting for waiting in self._connections if waiting.peer == busiest)
            self.discard(oldest)
            self._evict(oldest)

    def discard(self, connection: "HttpConnection") -> None:
        self._connections.pop(connection, None)


def status_of(error: YuukiError) -> int:
    return _STATUSES.get(error.code, 500)


def error_line(error: YuukiError) -> bytes:
    return codec.encode_line(Error(None, error.code, codec.well_formed(error.message)))
