"""JSON-RPC's lines and errors. The SDK's own stdio has no bounds, and misses a closed stdout."""

import asyncio
import re
from collections.abc import Callable
from contextvars import ContextVar

import msgspec

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES, MIB
from yuuki_runtime.system.pipes import PipeReader, PipeWriter
from yuuki_runtime.transports.acp.peers import Json
from yuuki_runtime.transports.lines import Lines

MAX_UNANSWERED = 128

# Set once the answer to the request being handled is on its way. The SDK's tasks inherit it from `receive`.
ANSWERED: ContextVar[asyncio.Event] = ContextVar("answered")

_JSON = msgspec.json.Decoder()
_LEADING_ID = re.compile(rb'\s*\{(?:\s*"\w+"\s*:\s*"[\w./]*"\s*,)*?\s*"id"\s*:\s*("[\w.:-]{1,256}"|[1-9]\d{0,14}|0)')
PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL = -32700, -32600, -32602, -32603
AUTH_REQUIRED, NOT_FOUND, QUOTA, OVERLOADED = -32000, -32002, -32003, -32004
# By the runtime's code. Any other is `INTERNAL`.
ERROR_CODES = {
    **dict.fromkeys(("missing_key", "auth", "no_model"), AUTH_REQUIRED),
    **dict.fromkeys(("invalid_command", "bad_attachment", "bad_cursor", "bad_prompt"), INVALID_PARAMS),
    **dict.fromkeys(("missing_workspace", "unknown_provider"), INVALID_PARAMS),
    **dict.fromkeys(("rate_limit", "too_many"), OVERLOADED),
    "line_too_long": INVALID_REQUEST,
    "not_found": NOT_FOUND,
    "quota": QUOTA,
}


class _Refusal(Exception):
    def __init__(self, request_id: object, code: int, message: str, data: Json | None = None) -> None:
        self.answer = {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message, "data": data}}


class JsonRpcStdio:
    """The SDK's `Transport`. `on_end` is called when stdin is used up or stdout has closed."""

    def __init__(self, stdin: int, stdout: int, on_full: Callable[[bool], None], on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._writer = PipeWriter(stdout, on_full, on_end)
        self._reader = PipeReader(stdin, self._read)
        # None ends it.
        self._inbox: asyncio.Queue[bytes | _Refusal | None] = asyncio.Queue()
        self._lines = Lines(self._inbox.put_nowait, lambda ends: self._inbox.put_nowait(_too_long(ends)))
        self._unanswered: set[asyncio.Event] = set()

    async def send(self, message: Json) -> None:
        await self._write(message)
        if "method" not in message:
            self._unanswered.discard(answered := ANSWERED.get())
            answered.set()

    async def handshake(self, result: Json) -> Json:
        """Answers `initialize` and returns its parameters. Any request before it is refused."""
        while True:
            match await self.receive():
                case {"method": "initialize", "params": {"protocolVersion": _} as params, "id": request_id}:
                    await self.send({"jsonrpc": "2.0", "id": request_id, "result": result})
                    return dict(params)
                case {"method": method, "id": request_id}:
                    code = INVALID_PARAMS if method == "initialize" else INVALID_REQUEST
                    await self.send(
                        _Refusal(request_id, code, "Send `initialize` first, with `protocolVersion`.").answer
                    )

    async def receive(self) -> Json:
        while line := await self._next_line():
            try:
                if isinstance(line, _Refusal):
                    raise line
                return self._admit(line)
            except _Refusal as refusal:
                await self._write(refusal.answer)
        self._on_end()
        # With None the SDK would refuse the updates that requests under way have yet to send.
        return await asyncio.Future[Json]()

    async def settled(self) -> None:
        while self._unanswered:
            await next(iter(self._unanswered)).wait()

    async def close(self) -> None:
        self._reader.pause()

    async def _write(self, message: Json) -> None:
        self._writer.write(codec.encode_line(message))
        await self._writer.drain()

    def _admit(self, line: bytes) -> Json:
        try:
            message = codec.decode(_JSON, line)
        except msgspec.DecodeError as error:
            raise _Refusal(None, PARSE_ERROR, "Parse error", {"details": str(error)}) from None
        if not isinstance(message, dict) or not _is_well_formed(message):
            raise _Refusal(None, INVALID_REQUEST, "Invalid request")
        if "method" in message and "id" in message:
            if len(self._unanswered) >= MAX_UNANSWERED:
                raise _Refusal(message["id"], OVERLOADED, f"{MAX_UNANSWERED} requests are unanswered. Wait for one.")
            ANSWERED.set(answered := asyncio.Event())
            self._unanswered.add(answered)
        return message

    def _read(self, data: bytes) -> None:
        self._lines.feed(data)
        if not data:
            self._inbox.put_nowait(None)
        if not self._inbox.empty():
            self._reader.pause()

    async def _next_line(self) -> bytes | _Refusal | None:
        if self._inbox.empty():
            self._reader.resume()
        else:
            # Buffered lines come without a wait, and the handlers of a flood would never get their turn.
            await asyncio.sleep(0)
        return await self._inbox.get()


def _too_long(ends: bytes) -> _Refusal:
    found = _LEADING_ID.match(ends)
    message = f"A message may be at most {INPUT_LINE_BYTES // MIB} MiB long."
    return _Refusal(found and _JSON.decode(found[1]), INVALID_REQUEST, message)


def _is_well_formed(message: Json) -> bool:
    if not isinstance(message.get("id"), str | int | None):
        return False
    if "method" in message:
        return isinstance(message["method"], str)
    return "id" in message and isinstance(message.get("error", {}), dict)


def invalid(message: str) -> YuukiError:
    return YuukiError("invalid_command", message)
