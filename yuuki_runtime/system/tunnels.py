"""Byte streams to a server, directly or through the user's proxy, and copying between two streams."""

import base64
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
import h11
import httpx
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteStream
from anyio.streams.stapled import StapledByteStream
from anyio.streams.tls import TLSStream
from socksio import SOCKSError, socks5

from yuuki_runtime.system.addresses import authority
from yuuki_runtime.system.http_connections import MAX_HEAD_BYTES, NEXT_ADDRESS_SECONDS
from yuuki_runtime.system.routes import Proxy, Route

CHUNK_BYTES = 256 * 1024
# How a stream says that the other side is gone.
BROKEN = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream, anyio.IncompleteRead)


@dataclass(eq=False)
class ToHttpProxy(StapledByteStream):
    """It leads to the user's proxy, so a request has to name its whole URL and carry these headers."""

    headers: list[tuple[bytes, bytes]] = field(repr=False)


async def connect_to_any(addresses: Sequence[str], port: int) -> ByteStream:
    """The first address that answers. One that stays silent holds up the next only briefly."""
    streams: list[ByteStream] = []
    failures: list[OSError] = []

    async def attempt(address: str, failed: anyio.Event) -> None:
        try:
            streams.append(await anyio.connect_tcp(address, port))
            attempts.cancel_scope.cancel()
        except OSError as error:
            failures.append(error.__cause__ if isinstance(error.__cause__, OSError) else error)
            failed.set()

    try:
        async with anyio.create_task_group() as attempts:
            for address in addresses:
                attempts.start_soon(attempt, address, failed := anyio.Event())
                with anyio.move_on_after(NEXT_ADDRESS_SECONDS):
                    await failed.wait()
        if not streams:
            raise failures[0]
        return streams.pop(0)
    finally:
        for spare in streams:
            await anyio.aclose_forcefully(spare)


async def connect_through(route: Route, host: str, port: int, *, tunnel: bool) -> ByteStream:
    """Raises `RouteError`. Many proxies allow no tunnel to port 80, so plain HTTP goes without one."""
    proxy = route.proxy
    assert proxy
    stream: ByteStream | None = None
    try:
        try:
            name, secure = proxy.url.raw_host.decode(), proxy.url.scheme == "https"
            stream = await anyio.connect_tcp(name, proxy.url.port or (443 if secure else 80))
            if secure:
                stream = await TLSStream.wrap(stream, hostname=name, ssl_context=route.tls, standard_compatible=False)
            if proxy.url.scheme != "socks5" and not tunnel:
                return ToHttpProxy(stream, stream, _login_headers(proxy))
            buffered = BufferedByteStream(stream)
            await (_socks_tunnel if proxy.url.scheme == "socks5" else _http_tunnel)(buffered, proxy, host, port)
            return buffered
        except BaseException:
            if stream:
                await anyio.aclose_forcefully(stream)
            raise
    except (*BROKEN, ssl.SSLError, httpx.ProxyError, SOCKSError, h11.ProtocolError, anyio.DelimiterNotFound) as error:
        raise route.blame(error, host) or error from None


def _login_headers(proxy: Proxy) -> list[tuple[bytes, bytes]]:
    if not proxy.login:
        return []
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(":".join(proxy.login).encode()))]


async def _http_tunnel(stream: BufferedByteStream, proxy: Proxy, host: str, port: int) -> None:
    http, target = h11.Connection(h11.CLIENT), authority(host, port).encode()
    request = h11.Request(method="CONNECT", target=target, headers=[(b"Host", target), *_login_headers(proxy)])
    await stream.send(http.send(request))
    http.receive_data(await stream.receive_until(b"\r\n\r\n", MAX_HEAD_BYTES) + b"\r\n\r\n")
    status = getattr(http.next_event(), "status_code", 0)
    if not httpx.codes.is_success(status):
        raise httpx.ProxyError(f"{status} {httpx.codes.get_reason_phrase(status)}")


async def _socks_tunnel(stream: BufferedByteStream, proxy: Proxy, host: str, port: int) -> None:
    methods = socks5.SOCKS5AuthMethod
    method = methods.USERNAME_PASSWORD if proxy.login else methods.NO_AUTH_REQUIRED
    await stream.send(socks5.SOCKS5AuthMethodsRequest([method]).dumps())
    accepted = socks5.SOCKS5AuthReply.loads(await stream.receive_exactly(2)).method == method
    if accepted and proxy.login:
        await stream.send(socks5.SOCKS5UsernamePasswordRequest(*(part.encode() for part in proxy.login)).dumps())
        accepted = socks5.SOCKS5UsernamePasswordReply.loads(await stream.receive_exactly(2)).success
    if not accepted:
        raise httpx.ProxyError("407")
    await stream.send(socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, (host, port)).dumps())
    reply = socks5.SOCKS5Reply.loads(await read_socks_message(stream))
    if reply.reply_code != socks5.SOCKS5ReplyCode.SUCCEEDED:
        raise httpx.ProxyError(reply.reply_code.name.lower().replace("_", " "))


async def read_socks_message(stream: BufferedByteStream) -> bytes:
    """A request or a reply, and nothing of what follows it. Its fourth byte says how long its address is."""
    start = await stream.receive_exactly(5)
    return start + await stream.receive_exactly({1: 3, 4: 15}.get(start[3], start[4]) + 2)


async def splice(one: ByteStream, other: ByteStream) -> None:
    """Copies both ways until both sides have finished or one breaks. The caller closes the streams."""

    async def copy(source: ByteStream, target: ByteStream) -> None:
        try:
            with suppress(anyio.EndOfStream):
                while True:
                    await target.send(await source.receive(CHUNK_BYTES))
            # TLS to the user's proxy cannot be closed in one direction.
            with suppress(NotImplementedError):
                await target.send_eof()
        except BROKEN:
            both.cancel_scope.cancel()

    async with anyio.create_task_group() as both:
        both.start_soon(copy, one, other)
        both.start_soon(copy, other, one)
