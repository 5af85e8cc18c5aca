"""An event's id: all that a new stream needs to go on from there, so that the daemon keeps nothing for it.

It is read from the connection's subscriptions at each write. The outbox hands over everything that it holds at once,
and a subscription's cursor never passes what it has sent, so the id is true once the write's last line has arrived.
That also holds in the middle of a snapshot, and pages of history do not touch it.
"""

import re
import time
from typing import Any, NamedTuple

import msgspec

from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SessionList, SessionOpen, SessionWatch
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.http.limits import RESUMED_SESSIONS

_WATCH = "watch"
_ENTRY = re.compile(r"([\w-]{1,64}):([0-9]{1,15})", re.ASCII)
_RESUME = "resume:"
_LISTING = f"{_RESUME}list"
_OWN_ANSWERS = tuple(f'{{"type":"{kind}","id":"{_RESUME}'.encode() for kind in ("reply", "error"))
_SESSION_LINE = b'{"type":"session",'
# A session's record is stamped before it is committed, so a watch goes back by at least this much.
_WATCH_MARGIN_SECONDS = 60


class Place(NamedTuple):
    cursors: dict[str, int]
    # In seconds since 1970. None without a watch.
    watched_until: int | None

    @classmethod
    def parse(cls, event_id: str) -> "Place":
        entries = [_ENTRY.fullmatch(entry) for entry in event_id.split(",")] if event_id else []
        cursors = {entry[1]: int(entry[2]) for entry in entries if entry}
        watched_until = cursors.pop(_WATCH, None)
        if not all(entries) or len(cursors) > RESUMED_SESSIONS:
            raise YuukiError(
                "bad_cursor",
                f"Last-Event-ID is not ours, or its stream had more than {RESUMED_SESSIONS} sessions open. "
                "Connect without it, and open each session with `after`.",
            )
        return cls(cursors, watched_until)

    def event_id(self) -> str:
        if len(self.cursors) > RESUMED_SESSIONS:
            return "overflow"
        watch = {} if self.watched_until is None else {_WATCH: self.watched_until}
        return ",".join(f"{name}:{number}" for name, number in (self.cursors | watch).items())


class Bookmark:
    """Resumes from a place, with the commands that a host would send, and then keeps the place."""

    def __init__(self, connection: Connection, start: Place) -> None:
        self._connection = connection
        # Until these are resumed, the place has to keep them as they were.
        self._unopened = dict(start.cursors)
        self._missed_since = start.watched_until
        self._resumed_watch = start.watched_until is not None
        self._told: dict[str, int] = {}
        for session_id, cursor in start.cursors.items():
            connection.receive(SessionOpen(id=_RESUME + session_id, session_id=session_id, after=cursor))
        if self._resumed_watch:
            connection.receive(SessionWatch(id=_RESUME + _WATCH))
            connection.receive(SessionList(id=_LISTING))

    def place(self) -> Place:
        connection = self._connection
        cursors = {session_id: subscription.cursor for session_id, subscription in connection.subscriptions.items()}
        if self._unopened:
            self._unopened = {name: cursor for name, cursor in self._unopened.items() if name not in cursors}
            cursors |= self._unopened
        if connection.last_session in cursors:
            # Opened last, it is the last session again.
            cursors[connection.last_session] = cursors.pop(connection.last_session)
        until = self._missed_since
        if until is None and (self._resumed_watch or connection.watching):
            until = (int(time.time()) // _WATCH_MARGIN_SECONDS - 1) * _WATCH_MARGIN_SECONDS
        return Place(cursors, until)

    def sift(self, lines: bytes) -> bytes:
        """The lines as the host is to get them."""
        if not self._unopened and self._missed_since is None:
            return lines
        return b"".join(map(self._sift, lines.splitlines(keepends=True)))

    def _sift(self, line: bytes) -> bytes:
        if line.startswith(_SESSION_LINE):
            session = msgspec.json.decode(line)
            self._told[session["id"]] = session["seq"]
        elif line.startswith(_OWN_ANSWERS):
            answer = msgspec.json.decode(line)
            # After any other failure, the next stream should try again.
            if answer.get("code") in ("not_found", "bad_cursor"):
                self._unopened.pop(answer["id"].removeprefix(_RESUME), None)
            elif answer["id"] == _LISTING and self._missed_since is not None and "cursor" in answer.get("result", ()):
                return self._missed(answer["result"], self._missed_since)
        return line

    def _missed(self, page: dict[str, Any], since: int) -> bytes:
        """A page of the list, newest first, as the lines that the watch would have brought."""
        changed = [session for session in page["sessions"] if session["times"]["updated"] >= since * 1000]
        if page["cursor"] and len(changed) == len(page["sessions"]):
            self._connection.receive(SessionList(id=_LISTING, cursor=page["cursor"]))
        else:
            self._missed_since = None
        return b"".join(
            codec.encode_line(session)
            for session in changed
            if session["id"] not in self._connection.subscriptions and session["seq"] > self._told.get(session["id"], 0)
        )
