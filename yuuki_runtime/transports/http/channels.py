"""One engine connection, whose lines are the body of one response."""

import asyncio
import secrets
from contextlib import suppress

from starlette.types import Receive, Scope, Send

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.protocol.results import Device
from yuuki_runtime.transports.guests import Guests
from yuuki_runtime.transports.http.bookmark import Bookmark, Place
from yuuki_runtime.transports.http.link import Link
from yuuki_runtime.transports.http.refusals import line_of

# What waits in the outbox can still be merged, and what waits in the transport cannot.
_BUFFER_BYTES = 16 * KIB
# The second asks a proxy such as nginx to pass each line on at once.
_HEADERS = {"cache-control": "no-store", "x-accel-buffering": "no", "x-content-type-options": "nosniff"}


class Channel:
    """As an ASGI response it lasts until the connection is closed or the client has gone."""

    def __init__(self, guests: Guests, device: Device, link: Link, headers: dict[str, str]) -> None:
        self.device = device
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._link = link
        self._headers = [(name.encode(), value.encode()) for name, value in (_HEADERS | headers).items()]
        self._turn = asyncio.Lock()
        self._input_ended = False
        self._guest = guests.admit(
            self._write, lambda: self.closed.set_result(None), admin=device.admin, device=device.id
        )
        # Nothing may be written before the response's head.
        self._guest.set_full(True)

    async def take(self, body: list[bytes], *, last: bool) -> None:
        """Bodies take turns, so that their lines do not mix."""
        async with self._turn:
            if self._input_ended or self._guest.closed:
                raise no_such_stream()
            await self._feed(body)
            if last:
                self._input_ended = True
                self._guest.end_input()

    def expel(self, why: YuukiError) -> None:
        if not self._guest.closed and self._guest.connection.outbox.flowing and self._link.on_full:
            self._write(line_of(why))
        self._guest.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        link, guest = self._link, self._guest
        await send({"type": "http.response.start", "status": 200, "headers": self._headers})
        if not link.transport.is_closing():
            link.transport.set_write_buffer_limits(_BUFFER_BYTES)
            link.on_full = guest.set_full
            self._greet()
            guest.set_full(link.flow.write_paused)
            await asyncio.wait([self.closed, link.lost], return_when=asyncio.FIRST_COMPLETED)
        link.on_full = None
        guest.lose()
        if link.flow.write_paused or link.transport.is_closing():
            link.abort()
        await send({"type": "http.response.body"})

    def _greet(self) -> None:
        pass

    def _write(self, lines: bytes) -> None:
        self._link.write_chunk(lines)

    async def _feed(self, body: list[bytes]) -> None:
        for part in body:
            await self._guest.feed(part)
        if body and not body[-1].endswith(b"\n"):
            await self._guest.feed(b"\n")


class EventStream(Channel):
    """Each line is one event. Commands come in requests of their own."""

    def __init__(self, guests: Guests, device: Device, link: Link, start: Place) -> None:
        self.path = f"/v1/stream/{secrets.token_urlsafe(12)}"
        super().__init__(guests, device, link, {"content-type": "text/event-stream", "location": self.path})
        self._bookmark = Bookmark(self._guest.connection, start)
        self._event_id = start.event_id().encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await super().__call__(scope, receive, send)
        # Commands that were accepted still take effect.
        with suppress(YuukiError):
            await self.take([], last=True)

    def _greet(self) -> None:
        greeting = codec.encode({"type": "stream", "path": self.path})
        self._link.write_chunk(b"event: stream\ndata: %b\nid: %b\n\n" % (greeting, self._event_id))

    def _write(self, lines: bytes) -> None:
        lines = self._bookmark.sift(lines)
        events = b"data: %b\n" % lines[:-1].replace(b"\n", b"\n\ndata: ") if lines else b""
        if (event_id := self._bookmark.place().event_id().encode()) != self._event_id:
            self._event_id = event_id
            events += b"id: %b\n" % event_id
        if events:
            self._link.write_chunk(events + b"\n")


def no_such_stream() -> YuukiError:
    return YuukiError("not_found", "That stream takes no more commands. Open a new one, with Last-Event-ID.")
