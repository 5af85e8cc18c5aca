"""A command's only way out: HTTP, CONNECT and SOCKS5 on one port. It decrypts nothing, and decides nothing."""

import logging
import os
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from http import HTTPStatus

import anyio
import h11
import httpx
from anyio.abc import ByteStream, SocketStream
from anyio.streams.buffered import BufferedByteStream
from socksio import SOCKSError, socks5

from yuuki_runtime.sandbox.network import SandboxNetwork
from yuuki_runtime.system.addresses import authority, canonical_host, tunnel_url
from yuuki_runtime.system.background import StartTask, in_background
from yuuki_runtime.system.git import with_git_setting
from yuuki_runtime.system.own_ports import holding_port
from yuuki_runtime.system.processes import Child
from yuuki_runtime.system.routes import NotConnectedError
from yuuki_runtime.system.supervisor import HAS_PROC
from yuuki_runtime.system.tunnels import BROKEN, CHUNK_BYTES, ToHttpProxy, read_socks_message, splice

# Of one command. Further ones wait. Each takes two descriptors, of which macOS gives a process 256.
MAX_CONNECTIONS = 96
MAX_HEAD_BYTES = 64 * 1024
BYPASSED = (
    "A program tried to reach the network without the proxy in $HTTPS_PROXY, which is the sandbox's only way out. "
    "Make it use that proxy, which also speaks SOCKS5, and the user is asked about each host."
)
_ACCEPT_AGAIN_SECONDS = 0.1
_LOOPBACK = "localhost,127.0.0.1,::1"
# Lower-case names win in most programs. npm and cargo would prefer a proxy in their settings files to these.
_PROXY_VARIABLES = (
    *("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"),
    *("npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY"),
)
# Not a project's own variables, such as TRUST_PROXY.
_NAMES_A_PROXY = re.compile(r"(?i)(.*_)?(https?|all|ftp|no|socks5?|rsync|wss?|grpc|pip|yarn|config)[_-]proxy")
_FOR_ONE_HOP = {
    *(b"connection", b"keep-alive", b"upgrade"),
    *(b"proxy-connection", b"proxy-authorization", b"proxy-authenticate"),
}

# Judges, perhaps asks, and then dials, or raises `NotConnectedError`. The URL starts with http:// only for one plain
# request. For anything else it is `tunnel_url`. The caller closes the stream.
Connect = Callable[[str, int, str], Awaitable[ByteStream]]


def with_proxy(env: Mapping[str, str], port: int | None) -> dict[str, str]:
    """The user's own proxy, whose address may hold a password, gives way to this one, or to none."""
    env = {name: value for name, value in env.items() if not _NAMES_A_PROXY.fullmatch(name)}
    if port is None:
        return env
    # Not socks5:// for ALL_PROXY, at which httpx fails unless an extra is installed.
    url = f"http://127.0.0.1:{port}"
    env |= dict.fromkeys(_PROXY_VARIABLES, url) | dict.fromkeys(("no_proxy", "NO_PROXY"), _LOOPBACK)
    # Git prefers `http.proxy` in the user's settings to the variables.
    return with_git_setting(env, "http.proxy", url) | {"NODE_USE_ENV_PROXY": "1"}


class CommandProxy:
    """Without a `port`, the command has no way out."""

    def __init__(self) -> None:
        self.port: int | None = None
        self.child: Child | None = None
        # Whether another command has run on the same loopback, and could have borrowed this one's approvals.
        self.had_company = False
        self._room = anyio.Semaphore(MAX_CONNECTIONS)

    async def accept(self, listener: socket.socket, connect: Connect, start: StartTask) -> None:
        while True:
            await anyio.wait_readable(listener)
            await self._room.acquire()
            try:
                start(self._serve, listener.accept()[0], connect)
            except OSError:
                # Such as too many open files.
                self._room.release()
                await anyio.sleep(_ACCEPT_AGAIN_SECONDS)

    async def _serve(self, accepted: socket.socket, connect: Connect) -> None:
        try:
            with suppress(*BROKEN, h11.ProtocolError, SOCKSError):
                with accepted:
                    if not await self._admits(accepted):
                        return
                    stream = await SocketStream.from_socket(accepted.dup())
                async with BufferedByteStream(stream) as client:
                    first = await client.receive_exactly(1)
                    await (_socks(client, connect) if first == b"\5" else _http(client, first, connect))
        except Exception:
            logging.exception("A command's connection crashed")
        finally:
            self._room.release()

    async def _admits(self, client: socket.socket) -> bool:
        if not (self.had_company and HAS_PROC):
            return True
        return bool(self.child and await anyio.to_thread.run_sync(belongs_to, client, await self.child.tree()))


class Proxies:
    """Those of one sandbox's running commands. `data_folder` is Yuuki's."""

    def __init__(self, network: SandboxNetwork, data_folder: str) -> None:
        self._network, self._data_folder = network, data_folder
        self._running: set[CommandProxy] = set()
        self._unrouted: int | None = None

    def were_bypassed(self) -> bool:
        """Since the latest command with a proxy began. Only a network namespace can tell."""
        before, self._unrouted = self._unrouted, None
        return before is not None and (self._network.unrouted() or 0) > before

    @asynccontextmanager
    async def for_command(self, connect: Connect | None) -> AsyncIterator[CommandProxy]:
        """Leaving the block ends every connection."""
        async with AsyncExitStack() as stack:
            self._running.add(proxy := CommandProxy())
            stack.callback(self._running.remove, proxy)
            for each in self._running:
                each.had_company |= len(self._running) > 1
            if connect:
                listener = stack.enter_context(await self._network.listen())
                proxy.port = port = listener.getsockname()[1]
                self._unrouted = self._network.unrouted()
                if not await self._network.namespaces():
                    stack.enter_context(holding_port(self._data_folder, port))
                start = await stack.enter_async_context(in_background())
                start(proxy.accept, listener, connect, start)
            yield proxy


def belongs_to(client: socket.socket, pids: list[int]) -> bool:
    """Whether one of these processes has the other end. It needs Linux's /proc, and blocks."""
    ends = [f":{port:04X}" for _, port in (client.getpeername(), client.getsockname())]
    sockets: set[str] = set()
    # The last process is in the session's network, as the first ones may not be.
    for table in (f"/proc/{pid}/net/{kind}" for pid in reversed(pids) for kind in ("tcp", "tcp6")):
        with suppress(OSError), open(table) as file:
            sockets |= {f"socket:[{row[9]}]" for row in map(str.split, file) if [row[1][-5:], row[2][-5:]] == ends}
        if sockets:
            break
    for pid in reversed(pids):
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if os.readlink(descriptor) in sockets:
                        return True
    return False


def _checked(host: str, port: int | None) -> tuple[str, int]:
    if not ((name := canonical_host(host)) and port and 0 < port < 2**16):
        raise NotConnectedError("That is no host and port.")
    return name, port


async def _socks(client: BufferedByteStream, connect: Connect) -> None:
    codes = socks5.SOCKS5ReplyCode

    async def reply(code: bytes) -> None:
        await client.send(b"\5" + code + b"\0\1" + bytes(6))

    methods = await client.receive_exactly((await client.receive_exactly(1))[0])
    if socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED[0] not in methods:
        await client.send(b"\5" + socks5.SOCKS5AuthMethod.NO_ACCEPTABLE_METHODS)
        return
    await client.send(b"\5\0")
    request = await read_socks_message(client)
    if request[1:2] != socks5.SOCKS5Command.CONNECT:
        await reply(codes.COMMAND_NOT_SUPPORTED)
        return
    family = {1: socket.AF_INET, 4: socket.AF_INET6}.get(request[3])
    name = socket.inet_ntop(family, request[4:-2]) if family else request[5:-2].decode(errors="replace")
    try:
        host, port = _checked(name, int.from_bytes(request[-2:]))
        server = await connect(host, port, tunnel_url(host, port))
    except NotConnectedError as error:
        await reply(codes.CONNECTION_NOT_ALLOWED_BY_RULESET if error.refused else codes.HOST_UNREACHABLE)
        return
    async with server:
        await reply(codes.SUCCEEDED)
        await splice(client, server)


class _Peer:
    """One side of an HTTP exchange."""

    def __init__(self, stream: ByteStream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream = stream
        self.http = h11.Connection(role, max_incomplete_event_size=MAX_HEAD_BYTES)

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            try:
                self.http.receive_data(await self.stream.receive(CHUNK_BYTES))
            except anyio.EndOfStream:
                self.http.receive_data(b"")
        return event

    async def send(self, *events: h11.Event) -> None:
        for event in events:
            if data := self.http.send(event):
                await self.stream.send(data)

    async def pass_body(self, target: "_Peer") -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await target.send(event)
        await target.send(h11.EndOfMessage())

    async def refuse(self, status: HTTPStatus, text: str, *, with_body: bool = True) -> None:
        body = f"Yuuki's sandbox: {text}\n".encode(errors="replace")
        headers = {"Content-Type": "text/plain; charset=utf-8", "Content-Length": str(len(body)), "Connection": "close"}
        await self.send(h11.Response(status_code=status, reason=status.phrase, headers=[*headers.items()]))
        await self.send(h11.Data(body if with_body else b""))


async def _http(stream: ByteStream, first: bytes, connect: Connect) -> None:
    client, request = _Peer(stream, h11.SERVER), None
    client.http.receive_data(first)
    try:
        while isinstance(request := await client.receive(), h11.Request):
            if request.method == b"CONNECT":
                await _tunnel(client, request, connect)
                return
            await _forward(client, request, connect)
            if (client.http.our_state, client.http.their_state) != (h11.DONE, h11.DONE):
                return
            client.http.start_next_cycle()
    except NotConnectedError as error:
        # Clients retry after a 502, and mostly not after a 403.
        status = HTTPStatus.FORBIDDEN if error.refused else HTTPStatus.BAD_GATEWAY
        await client.refuse(status, str(error), with_body=getattr(request, "method", b"") != b"HEAD")
    except (h11.RemoteProtocolError, httpx.InvalidURL, UnicodeError):
        await client.refuse(HTTPStatus.BAD_REQUEST, "That is no request for a proxy.")


async def _tunnel(client: _Peer, request: h11.Request, connect: Connect) -> None:
    target = httpx.URL(f"tcp://{request.target.decode()}")
    host, port = _checked(target.raw_host.decode(), target.port)
    await client.receive()
    async with await connect(host, port, tunnel_url(host, port)) as server:
        await client.send(h11.Response(status_code=HTTPStatus.OK, reason="Connection established", headers=[]))
        if early := client.http.trailing_data[0]:
            await server.send(early)
        await splice(client.stream, server)


def _passed_on(message: h11.Request | h11.Response | h11.InformationalResponse) -> list[tuple[bytes, bytes]]:
    # With both lengths, the next server might see a second request where this one saw a body.
    chunked = any(name == b"transfer-encoding" for name, _ in message.headers)
    dropped = {*_FOR_ONE_HOP, b"host", *[b"content-length"] * chunked}
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]


async def _forward(client: _Peer, request: h11.Request, connect: Connect) -> None:
    """One request, on a connection of its own. The URL alone says where it goes, and its Host header is made anew."""
    url = httpx.URL(request.target.decode())
    if url.scheme != "http":
        raise NotConnectedError("The proxy takes a whole http:// address, or CONNECT for anything else.")
    host, port = _checked(url.raw_host.decode(), 80 if url.port is None else url.port)
    site, path = authority(host, url.port), url.raw_path.decode()
    async with await connect(host, port, f"http://{site}{path}") as stream:
        server, headers = _Peer(stream, h11.CLIENT), [(b"Host", site.encode()), *_passed_on(request)]
        if isinstance(stream, ToHttpProxy):
            path, headers = f"http://{site}{path}", headers + stream.headers

        async def upload() -> None:
            try:
                await client.pass_body(server)
            except h11.ProtocolError:
                exchange.cancel_scope.cancel()
            except BROKEN:
                # A server may answer and close without reading the body.
                pass

        await server.send(
            h11.Request(method=request.method, target=path, headers=[*headers, (b"Connection", b"close")])
        )
        async with anyio.create_task_group() as exchange:
            exchange.start_soon(upload)
            with suppress(*BROKEN, h11.ProtocolError):
                while isinstance(head := await server.receive(), h11.InformationalResponse | h11.Response):
                    await client.send(
                        type(head)(status_code=head.status_code, reason=head.reason, headers=_passed_on(head))
                    )
                    if isinstance(head, h11.Response):
                        await server.pass_body(client)
                        break
            exchange.cancel_scope.cancel()
    if client.http.our_state is h11.SEND_RESPONSE:
        raise NotConnectedError(f"{site} gave no HTTP answer.", refused=False)
