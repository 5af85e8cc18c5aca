"""JSON-RPC lines on a pair of descriptors. The SDK's own stdio has no bounds, and misses a closed stdout."""

import asyncio
import re
from collections.abc import Callable
from contextvars import ContextVar

import msgspec
from acp import RequestError

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES, MIB
from yuuki_runtime.system.pipes import PipeReader, PipeWriter
from yuuki_runtime.transports.acp.errors import INVALID_REQUEST, OVERLOADED
from yuuki_runtime.transports.acp.runtime import Json

MAX_UNANSWERED = 128

# Set once the answer to the request being handled is on its way. The SDK's tasks inherit it from `receive`.
ANSWERED: ContextVar[asyncio.Event] = ContextVar("answered")

_JSON = msgspec.json.Decoder()
_LEADING_ID = re.compile(rb'\s*\{(?:\s*"\w+"\s*:\s*"[\w./]*"\s*,)*?\s*"id"\s*:\s*("[\w.:-]{1,256}"|[1-9]\d{0,14}|0)')


class _Refusal(Exception):
    def __init__(self, request_id: object, error: RequestError) -> None:
        self.answer = {"jsonrpc": "2.0", "id": request_id, "error": error.to_error_obj()}


class _Valve(asyncio.ReadTransport):
    """How a `StreamReader` whose buffer is full holds back its source."""

    def __init__(self, reader: PipeReader) -> None:
        super().__init__()
        self._reader = reader

    def pause_reading(self) -> None:
        self._reader.pause()

    def resume_reading(self) -> None:
        self._reader.resume()


class Wire:
    """The SDK's `Transport`. `on_end` is called when stdin is used up or stdout has closed."""

    def __init__(self, stdin: int, stdout: int, on_full: Callable[[bool], None], on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._writer = PipeWriter(stdout, on_full, on_end)
        self._reader = PipeReader(stdin, lambda data: self._lines.feed_data(data) if data else self._lines.feed_eof())
        self._lines = asyncio.StreamReader(INPUT_LINE_BYTES)
        self._lines.set_transport(_Valve(self._reader))
        self._unanswered: set[asyncio.Event] = set()
        self._reader.resume()

    async def send(self, message: Json) -> None:
        await self._write(message)
        if "method" not in message:
            self._unanswered.discard(answered := ANSWERED.get())
            answered.set()

    async def receive(self) -> Json | None:
        while not self._lines.at_eof():
            # Buffered lines come without a wait, and the handlers of a flood would never get their turn.
            await asyncio.sleep(0)
            try:
                if (line := await self._next_line()).strip():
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
            raise _Refusal(None, RequestError.parse_error({"details": str(error)})) from None
        if not isinstance(message, dict) or not _is_well_formed(message):
            raise _Refusal(None, RequestError.invalid_request())
        if "method" in message and "id" in message:
            if len(self._unanswered) >= MAX_UNANSWERED:
                crowded = RequestError(OVERLOADED, f"{MAX_UNANSWERED} requests are unanswered. Wait for one.")
                raise _Refusal(message["id"], crowded)
            ANSWERED.set(answered := asyncio.Event())
            self._unanswered.add(answered)
        return message

    async def _next_line(self) -> bytes:
        start = b""
        while True:
            try:
                line = await self._lines.readuntil()
            except asyncio.IncompleteReadError as last:
                line = last.partial
            except asyncio.LimitOverrunError as overrun:
                skipped = await self._lines.readexactly(overrun.consumed)
                start = start or skipped[:1024]
                continue
            if not start:
                return line
            found = _LEADING_ID.match(start)
            too_long = RequestError(INVALID_REQUEST, f"A message may be at most {INPUT_LINE_BYTES // MIB} MiB long.")
            raise _Refusal(found and _JSON.decode(found[1]), too_long)


def _is_well_formed(message: Json) -> bool:
    if not isinstance(message.get("id"), str | int | None):
        return False
    if "method" in message:
        return isinstance(message["method"], str)
    return "id" in message and isinstance(message.get("error", {}), dict)
