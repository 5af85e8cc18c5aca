"""Accepts connections for uvicorn's protocol.

Uvicorn's own server is not used: it ticks ten times a second, takes over signals, and cannot count connections that
are still in their TLS handshake.
"""

import asyncio
import logging
import socket
import ssl
from contextlib import suppress

from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.server import ServerState

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.http.link import Link, Shared
from yuuki_runtime.transports.http.lobby import Lobby

_RETRY_SECONDS = 0.2
_LAST_WORDS_SECONDS = 0.5
# The kernel finds a vanished peer within two minutes, and wakes nobody to do it. macOS has its own name for the first.
_TCP_OPTIONS = {"TCP_KEEPIDLE": 45, "TCP_KEEPALIVE": 45, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 5, "TCP_NODELAY": 1}


class Listener:
    def __init__(self, app: ASGIApp, listening: socket.socket, tls: ssl.SSLContext | None) -> None:
        # Its warnings are about clients' mistakes, with which anybody could fill the log.
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
        config = Config(
            app, http=Link, ws="none", lifespan="off", interface="asgi3", log_config=None, access_log=False,
            proxy_headers=False,
        )  # fmt: skip
        crowded = YuukiError("too_many", "Too many connections have shown no token. Connect again.")
        # An idle connection is closed in silence: its client would take any words for the answer to its next request.
        self._shared = Shared(config, ServerState(), Lobby(lambda link: link.refuse(crowded)), Lobby(Link.abort))
        self.tls = tls
        self._listening = listening
        self._links: dict[Link, asyncio.Task[None]] = {}
        self._accepting = asyncio.create_task(self._accept())

    async def aclose(self) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        self._listening.close()
        if responding := self._shared.state.tasks:
            await asyncio.wait(responding, timeout=_LAST_WORDS_SECONDS)
        for link in list(self._links):
            link.refuse(YuukiError("shutting_down", "The daemon no longer listens here."))
        if self._links:
            await asyncio.wait(self._links.values(), timeout=_LAST_WORDS_SECONDS)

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
            link = Link(self._shared, accepted, address[0])
            self._links[link] = asyncio.create_task(self._serve(link, accepted))
            # An accept that need not wait does not yield, so a flood would hold the loop.
            await asyncio.sleep(0)

    async def _serve(self, link: Link, accepted: socket.socket) -> None:
        try:
            with suppress(OSError):
                _tune(accepted)
                await asyncio.get_running_loop().connect_accepted_socket(lambda: link, accepted, ssl=self.tls)
                await link.lost
        finally:
            link.forget()
            del self._links[link]


def _tune(accepted: socket.socket) -> None:
    # It fails if the peer has already gone, which the first read reports too.
    with suppress(OSError):
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                accepted.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
