"""What a program is told, and the feed that holds it until the program looks."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from typing import Self
from weakref import WeakSet

from msgspec import Struct

from yuuki_runtime.client.requests import Event
from yuuki_runtime.client.view import View
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Record


class Changed(Struct, frozen=True):
    """A record is new or has changed. `record` is all of it, as it is now."""

    record: Record


class Appended(Struct, frozen=True):
    """A field has grown by `text` since the record's last event."""

    record_id: str
    session_id: str
    field: str
    text: str


class Cleared(Struct, frozen=True):
    """The session's records have left the view: it was closed or deleted, or is being loaded afresh."""

    session_id: str


class Trouble(Struct, frozen=True):
    """Something went wrong with a session that no command of the program's asked about."""

    session_id: str
    error: YuukiError


class Lost(Struct, frozen=True):
    """The connection has ended, or an attempt to restore it has failed. Without `retrying` the client has given up."""

    cause: str
    retrying: bool


class Restored(Struct, frozen=True):
    """The connection is back, and the view has caught up."""


class Speech(Struct, frozen=True, rename="camel"):
    """One of a dictation's events. `type` is the protocol's, such as `speech.final`, and says which fields are set."""

    type: str
    speech_id: str
    state: str | None = None
    text: str | None = None
    language: str | None = None
    code: str | None = None
    message: str | None = None


Notice = Cleared | Trouble | Lost | Restored | Speech
News = Changed | Appended | Notice


class _Growth(Struct):
    """What has happened to a record since its last event. Without `parts`, more than deltas."""

    record_id: str
    session_id: str
    parts: dict[str, list[str]] | None


class Feed:
    """Events from now on. Unread ones about the same thing merge, so a feed never outgrows the view."""

    def __init__(self, view: View, feeds: "Feeds") -> None:
        self._view = view
        self._feeds = feeds
        self._unread: OrderedDict[Hashable, _Growth | News] = OrderedDict()
        self._arrived = asyncio.Event()
        self._ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._feeds.discard(self)
        self._unread.clear()
        self.end()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> News:
        while self._unread or not self._ended:
            if not self._unread:
                self._arrived.clear()
                await self._arrived.wait()
            else:
                return self._take()
        raise StopAsyncIteration

    def changed(self, line: Event) -> None:
        self._put(line["id"], _Growth(line["id"], line["sessionId"], None))

    def appended(self, delta: Event) -> None:
        growth = self._unread.setdefault(delta["id"], _Growth(delta["id"], delta["sessionId"], {}))
        if isinstance(growth, _Growth) and growth.parts is not None:
            growth.parts.setdefault(delta["field"], []).append(delta["text"])
        self._arrived.set()

    def tell(self, event: Notice) -> None:
        if isinstance(event, Cleared):
            gone = [key for key in self._unread if isinstance(key, str) and key not in self._view]
            for record_id in gone:
                del self._unread[record_id]
        about = (event.speech_id, event.type) if isinstance(event, Speech) else getattr(event, "session_id", None)
        self._put((type(event), about), event)

    def end(self) -> None:
        self._ended = True
        self._arrived.set()

    def _put(self, key: Hashable, news: _Growth | News) -> None:
        self._unread[key] = news
        # In the order of their last change, or a run's ending would overtake its last message.
        self._unread.move_to_end(key)
        self._arrived.set()

    def _take(self) -> News:
        key, news = next(iter(self._unread.items()))
        if isinstance(news, _Growth) and news.parts:
            field = next(iter(news.parts))
            text = "".join(news.parts.pop(field))
            if not news.parts:
                del self._unread[key]
            return Appended(news.record_id, news.session_id, field, text)
        del self._unread[key]
        return Changed(self._view[news.record_id]) if isinstance(news, _Growth) else news


# Weak, so that a feed which a program has walked away from stops filling.
Feeds = WeakSet[Feed]
