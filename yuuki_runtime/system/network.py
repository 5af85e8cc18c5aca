"""HTTP requests, over connections that are made only when needed and then kept."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio
import httpx

from yuuki_runtime.system import environ
from yuuki_runtime.system.connection import Connection, Stale
from yuuki_runtime.system.direct import DirectConnection
from yuuki_runtime.system.routes import CaFile, Route, route_to

IDLE_CONNECTIONS = 32

T = TypeVar("T")


def _connect(route: Route) -> Connection:
    if route.proxy is None:
        return DirectConnection(route)
    from yuuki_runtime.system.proxied import ProxiedConnection

    return ProxiedConnection(route)


def _chooses_route(variable: str) -> bool:
    return variable.lower().endswith("_proxy") or variable == "SSL_CERT_FILE"


class Network:
    def __init__(self, ca_file: CaFile = lambda: None) -> None:
        self._ca_file = ca_file
        self._idle: defaultdict[object, list[Connection]] = defaultdict(list)
        self._unfinished: set[asyncio.Task[Any]] = set()

    async def route(self, url: httpx.URL) -> Route:
        return await route_to(url, self._ca_file)

    @asynccontextmanager
    async def send(
        self, method: str, url: httpx.URL, headers: dict[str, str], body: bytes
    ) -> AsyncIterator[httpx.Response]:
        """If a kept connection turns out to be dead, the request is sent again on a new one."""
        idle = self._idle[url.raw_scheme, url.netloc, environ.cache_key(_chooses_route)]
        request = httpx.Request(method, url, headers=headers, content=body)
        connection = response = None
        try:
            if idle:
                connection = idle.pop()
                with suppress(Stale):
                    response = await connection.send(request)
            if response is None:
                if connection:
                    await connection.aclose()
                connection = _connect(await self.route(url))
                response = await connection.send(request)
            yield response
        finally:
            if response:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
            if connection and response and len(idle) < IDLE_CONNECTIONS:
                idle.append(connection)
            elif connection:
                await connection.aclose()

    async def see_through(self, exchange: Coroutine[Any, Any, T]) -> T:
        """For an exchange whose answer must not be lost. A cancel frees the caller at once, and `aclose` waits."""
        task = asyncio.create_task(exchange)
        self._unfinished.add(task)
        task.add_done_callback(self._unfinished.discard)
        return await asyncio.shield(task)

    async def aclose(self) -> None:
        if self._unfinished:
            try:
                await asyncio.wait(self._unfinished)
            finally:
                # A process that is told to stop hurries its closing along with a cancel.
                await asyncio.gather(*self._unfinished, return_exceptions=True)
        for idle in list(self._idle.values()):
            while idle:
                await idle.pop().aclose()


async def fetch(route: Route, request: httpx.Request, max_bytes: int) -> tuple[httpx.Response, bytes]:
    """Sends the request at most once, on a connection of its own. A body above `max_bytes` is not read to its end."""
    async with aclosing(_connect(route)) as connection:
        response, body = await connection.send(request), bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > max_bytes:
                break
    return response, bytes(body)
