"""How a server is reached: over stdio, or over HTTP through the same proxies and authorities as a model's requests."""

import asyncio
import codecs
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import httpx
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.oauth import AuthorizationHandler
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import ca_file
from yuuki_runtime.config.redaction import StreamRedactor
from yuuki_runtime.extensions.mcp.config import ServerConfig, ServerError
from yuuki_runtime.extensions.mcp.oauth import authorization
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.system.processes import READ_BYTES, Child, SupervisorLostError
from yuuki_runtime.system.routes import route_to

MAX_MESSAGE_BYTES = 32 * MIB
EXIT_SECONDS = 0.5

# A call's own clock limits the wait for its answer.
_TIMEOUT = httpx2.Timeout(30, read=None)

MAX_LOG_BYTES = 256 * 1024
TAIL_CHARACTERS = 600


class ServerLog:
    """What a server writes besides the protocol."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tail = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._redactor = StreamRedactor()

    def write(self, data: bytes) -> None:
        text = self._redactor.feed(self._decoder.decode(data))
        self.tail = (self.tail + text)[-TAIL_CHARACTERS:]
        kept = text.encode()[-MAX_LOG_BYTES:]
        with suppress(OSError):
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                if file.tell() + len(kept) > MAX_LOG_BYTES:
                    file.truncate(0)
                file.write(kept)


# Like `Launcher.start`.
StartServer = Callable[..., AbstractAsyncContextManager[Child]]


@asynccontextmanager
async def stdio_transport(
    config: ServerConfig,
    environment: Mapping[str, str],
    start: StartServer,
    log: ServerLog,
    ended: Callable[[str], None],
) -> AsyncIterator[Any]:
    """Unlike the SDK's, its server runs under a supervisor, and so cannot outlive the runtime."""
    cwd, env = config.cwd, {**environment, **config.variables}
    if not os.path.isdir(cwd):
        raise ServerError(N_("cannot start in {cwd}, which is not a folder.").format(cwd=cwd))
    command = os.path.expanduser(config.command)
    program = shutil.which(os.path.join(cwd, command) if os.sep in command else command, path=env.get("PATH"))
    if program is None:
        raise ServerError(N_("cannot start: there is no program {command!r}.").format(command=config.command))
    received, reader = anyio.create_memory_object_stream[SessionMessage | Exception]()
    writer, unsent = anyio.create_memory_object_stream[SessionMessage]()
    with received, reader, writer, unsent, _pipe_to(log) as stderr:
        async with (
            start([os.path.abspath(program), *config.args], cwd, env, stdin=True, stderr=stderr) as child,
            _asked_to_exit(child),
            anyio.create_task_group() as pumps,
        ):
            pumps.start_soon(_receive, child, received, log, ended)
            pumps.start_soon(_send, child, unsent)
            yield reader, writer
            pumps.cancel_scope.cancel()


@asynccontextmanager
async def _asked_to_exit(child: Child) -> AsyncIterator[None]:
    """MCP tells a server to exit by closing its input, so that it can save its work before any signal."""
    try:
        yield
    finally:
        child.end_input()
        with anyio.move_on_after(EXIT_SECONDS, shield=True):
            while await child.read():
                pass


@contextmanager
def _pipe_to(log: ServerLog) -> Iterator[int]:
    loop, (ours, theirs) = asyncio.get_running_loop(), os.pipe()

    def drain() -> None:
        with suppress(BlockingIOError):
            log.write(os.read(ours, READ_BYTES))

    os.set_blocking(ours, False)
    loop.add_reader(ours, drain)
    try:
        yield theirs
    finally:
        loop.remove_reader(ours)
        drain()
        os.close(ours)
        os.close(theirs)


async def _receive(
    child: Child,
    received: MemoryObjectSendStream[SessionMessage | Exception],
    log: ServerLog,
    ended: Callable[[str], None],
) -> None:
    unfinished = bytearray()
    with received, suppress(anyio.BrokenResourceError):
        while data := await child.read():
            *ends, rest = data.split(b"\n")
            for end in ends:
                line = bytes(unfinished + end)
                unfinished.clear()
                try:
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                except ValueError:
                    log.write(line + b"\n")
                else:
                    await received.send(SessionMessage(message))
            unfinished += rest
            if len(unfinished) > MAX_MESSAGE_BYTES:
                ended(N_("sent a message of more than {size} MiB.").format(size=MAX_MESSAGE_BYTES // MIB))
                return
        try:
            ended(N_("exited with status {exit_code}.").format(exit_code=(await child.wait()).exit_code))
        except OSError as error:
            ended(N_("cannot start: {reason}.").format(reason=error.strerror))
        except SupervisorLostError:
            ended(N_("was killed."))


async def _send(child: Child, unsent: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for item in unsent:
        # The reader finds out why.
        with suppress(BrokenPipeError):
            await child.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


class _BoundedBody(httpx2.AsyncByteStream):
    """Decoded, so that the bound holds for a compressed body too."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(self._response.aiter_bytes()) as parts:
            async for part in parts:
                if (size := size + len(part)) > MAX_MESSAGE_BYTES:
                    raise httpx2.StreamError(f"The server sent more than {MAX_MESSAGE_BYTES // MIB} MiB.")
                yield part

    async def aclose(self) -> None:
        await self._response.aclose()


def _bounded(response: httpx2.Response) -> httpx2.Response:
    """The SDK bounds each event of a stream, but reads any other body whole."""
    if response.is_success and response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        return response
    headers = [pair for pair in response.headers.raw if pair[0].lower() not in (b"content-encoding", b"content-length")]
    return httpx2.Response(
        response.status_code, headers=headers, stream=_BoundedBody(response), extensions=response.extensions
    )


class _Routed(httpx2.AsyncBaseTransport):
    """Signing in reaches other hosts than the server's, each perhaps by another route."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._by_origin: dict[tuple[str, bytes], httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = request.url.scheme, request.url.netloc
        if origin not in self._by_origin:
            via, tls = await route_to(httpx.URL(str(request.url)), partial(ca_file, self._home))
            proxy = None
            if via:
                proxy = httpx2.Proxy(
                    str(via.url), auth=via.login, ssl_context=tls if via.url.scheme == "https" else None
                )
            # Without a context nothing on the route speaks TLS, and loading certificates would be wasted.
            self._by_origin.setdefault(origin, httpx2.AsyncHTTPTransport(verify=tls or False, proxy=proxy))
        return _bounded(await self._by_origin[origin].handle_async_request(request))

    async def aclose(self) -> None:
        for transport in self._by_origin.values():
            await transport.aclose()


def _client(home: Home, headers: Any = None, timeout: Any = _TIMEOUT, auth: Any = None) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_Routed(home), trust_env=False, headers=headers, timeout=timeout, auth=auth)


@asynccontextmanager
async def remote_transport(config: ServerConfig, home: Home, sign_in: AuthorizationHandler) -> AsyncIterator[Any]:
    client = partial(_client, home)
    has_own = any(name.lower() == "authorization" for name in config.headers)
    auth = None if has_own else await authorization(config, home, client, sign_in)
    if config.transport == "sse":
        async with sse_client(
            config.url, config.headers, httpx_client_factory=client, auth=auth, max_sse_event_size=MAX_MESSAGE_BYTES
        ) as streams:
            yield streams
        return
    async with (
        client(config.headers, auth=auth) as http,
        streamable_http_client(
            config.url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams
