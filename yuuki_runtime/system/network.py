"""Yuuki's HTTP client: httpx's, over connections that are made only when needed and then kept."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar, cast

import anyio
import httpx

from yuuki_runtime.system import environ
from yuuki_runtime.system.http_connections import CONNECT_SECONDS, HttpConnection, Stale, connection_along
from yuuki_runtime.system.routes import CaFile, Route, route_to
from yuuki_runtime.system.tasks import Tasks

IDLE_CONNECTIONS = 32

T = TypeVar("T")


class Network:
    """A request goes exactly as it was built: it gains no header, cookie or login, and follows no redirect."""

    def __init__(self, ca_file: CaFile = lambda: None) -> None:
        self._ca_file = ca_file
        self._unfinished = Tasks()
        self._client = _CookielessClient(
            transport=_Transport(ca_file),
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            trust_env=False,
            # Otherwise a login in the address would replace the request's own authorization.
            auth=httpx.Auth(),
        )

    async def route(self, url: httpx.URL) -> Route:
        return await route_to(url, self._ca_file)

    @asynccontextmanager
    async def stream(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        """If a kept connection turns out to be dead, the request is sent again on a new one."""
        response = await self._client.send(request, stream=True)
        if "redirect_headers" in response.extensions:
            response.headers = response.extensions.pop("redirect_headers")
        try:
            yield response
        finally:
            await response.aclose()
            # The client's stream refers back to the response. That cycle would keep the request's body in memory.
            response.stream = httpx.ByteStream(b"")

    async def fetch(
        self, request: httpx.Request, max_bytes: int, route: Route | None = None
    ) -> tuple[httpx.Response, bytes]:
        """Sends the request at most once, on a connection of its own. The body is read as by `read_body`."""
        request.extensions["route"] = route or await self.route(request.url)
        async with self.stream(request) as response:
            return response, await read_body(response, max_bytes)

    async def run_to_completion(self, exchange: Coroutine[Any, Any, T]) -> T:
        """For an exchange whose answer must not be lost. A cancel frees the caller at once, and `aclose` waits."""
        return await asyncio.shield(self._unfinished.start(exchange))

    async def aclose(self) -> None:
        try:
            await self._unfinished.wait()
        finally:
            # A process that is told to stop hurries its closing along with a cancel.
            await self._unfinished.wait()
        await self._client.aclose()


async def read_body(response: httpx.Response, max_bytes: int) -> bytes:
    """A body above `max_bytes` is not read to its end."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > max_bytes:
            break
    return bytes(body)


class _Transport(httpx.AsyncBaseTransport):
    """Keeps idle connections by server. A request with a `route` extension gets one that is not kept."""

    def __init__(self, ca_file: CaFile) -> None:
        self._ca_file = ca_file
        self._idle: defaultdict[object, list[HttpConnection]] = defaultdict(list)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, route = request.url, request.extensions.get("route")
        idle = None if route else self._idle[url.raw_scheme, url.netloc, environ.cache_key(_chooses_route)]
        if idle:
            with suppress(Stale):
                return await _send(request, idle.pop(), idle)
        return await _send(request, connection_along(route or await route_to(url, self._ca_file)), idle)

    async def aclose(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                await idle.pop().aclose()


def _chooses_route(variable: str) -> bool:
    return variable.lower().endswith("_proxy") or variable == "SSL_CERT_FILE"


async def _send(
    request: httpx.Request, connection: HttpConnection, idle: list[HttpConnection] | None
) -> httpx.Response:
    try:
        response = await connection.send(request)
    except BaseException:
        await connection.aclose()
        raise
    response.stream = _Body(cast(httpx.AsyncByteStream, response.stream), connection, idle)
    if response.has_redirect_location:
        # The client prepares even a redirect that it will not follow, and fails on a target such as `mailto:`.
        # So it does not see the headers, which `Network.stream` puts back.
        response.extensions["redirect_headers"], response.headers = response.headers, httpx.Headers()
    return response


class _Body(httpx.AsyncByteStream):
    """Closing it puts its connection among the `idle` ones, or closes that too."""

    def __init__(
        self, stream: httpx.AsyncByteStream, connection: HttpConnection, idle: list[HttpConnection] | None
    ) -> None:
        self._stream, self._connection, self._idle = stream, connection, idle

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._stream.aclose()
        if self._idle is not None and len(self._idle) < IDLE_CONNECTIONS:
            self._idle.append(self._connection)
        else:
            await self._connection.aclose()


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class _CookielessClient(httpx.AsyncClient):
    # Given a jar that refuses every cookie, httpx would still convert each request and response for it.
    cookies: Any = _NoCookies()
