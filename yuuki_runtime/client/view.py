"""What the lines so far add up to. It does no I/O."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from yuuki_runtime.client.decoding import record_of
from yuuki_runtime.client.requests import Event
from yuuki_runtime.protocol.records import Record, Session


class _Entry:
    """Deltas are joined, and the struct is built, only when somebody looks."""

    __slots__ = ("_appended", "_line", "_record", "pos", "seq")

    def __init__(self, line: Event) -> None:
        self.pos: int = line["pos"]
        self.replace(line)

    def replace(self, line: Event) -> None:
        self.seq: int = line["seq"]
        self._line = line
        self._appended: dict[str, list[str]] = {}
        self._record: Record | None = None

    def append(self, field: str, text: str) -> None:
        self._appended.setdefault(field, []).append(text)
        self._record = None

    @property
    def line(self) -> Event:
        if self._appended:
            joined = {name: "".join([self._line.get(name) or "", *parts]) for name, parts in self._appended.items()}
            self._line, self._appended = self._line | joined, {}
        return self._line

    @property
    def record(self) -> Record:
        self._record = self._record or record_of(self.line)
        return self._record


class View:
    """Records by id. What it returns never changes afterwards; ask again for the newest state."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._transcripts: defaultdict[str, list[_Entry]] = defaultdict(list)

    def __contains__(self, record_id: str) -> bool:
        return record_id in self._entries

    def __getitem__(self, record_id: str) -> Record:
        return self._entries[record_id].record

    def line(self, record_id: str) -> Event:
        """The record as JSON values, with the fields and displays that the structs do not know."""
        return self._entries[record_id].line

    def records(self, session_id: str) -> list[Record]:
        """What to draw: in `pos` order, from the session's own record on, without the removed ones."""
        return [record for entry in self._transcripts.get(session_id, ()) if not (record := entry.record).removed]

    def sessions(self) -> list[Session]:
        """Those that were listed, watched or opened, the last changed first. Sub-agents are left out."""
        shown = (session for session in self._sessions() if not session.removed and not session.parent_tool_id)
        return sorted(shown, key=lambda session: session.times.get("updated", 0), reverse=True)

    def put(self, line: Event) -> bool:
        """Take a record. False if it is no news."""
        entry = self._entries.get(line["id"])
        if entry is None:
            entry = self._entries[line["id"]] = _Entry(line)
            insort(self._transcripts[line["sessionId"]], entry, key=lambda each: each.pos)
        elif line["seq"] < entry.seq or (line["seq"] == entry.seq and line == entry.line):
            return False
        else:
            entry.replace(line)
        return True

    def append(self, delta: Event) -> bool:
        """Take a delta. False if its record is not here."""
        if entry := self._entries.get(delta["id"]):
            entry.append(delta["field"], delta["text"])
        return entry is not None

    def clear(self, session_id: str, *, keep_session: bool) -> None:
        kept = self._entries.get(session_id) if keep_session else None
        for entry in self._transcripts.pop(session_id, ()):
            del self._entries[entry.line["id"]]
        if kept:
            self.put(kept.line)

    def _sessions(self) -> Iterator[Session]:
        return (cast(Session, self[session_id]) for session_id in self._transcripts if session_id in self)
