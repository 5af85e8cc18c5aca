"""What the lines so far add up to, as the protocol's structs, also if a newer runtime adds to them. It does no I/O."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar, cast, get_args

import msgspec
from msgspec import inspect

from yuuki_runtime.client.requests import Event
from yuuki_runtime.protocol.records import AnyRecord, Record, Session

T = TypeVar("T")
_RECORD_TYPES: dict[str, type[Record]] = {kind.__struct_config__.tag: kind for kind in get_args(AnyRecord)}
_EMPTY = {inspect.StrType: str, inspect.ListType: list, inspect.DictType: dict}
_shape_of = cache(inspect.type_info)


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


def record_of(line: dict[str, Any]) -> Record:
    """One of an unknown type is a plain `Record`."""
    return typed(line, _RECORD_TYPES.get(line["type"], Record))


def typed(value: object, kind: type[T]) -> T:
    """An unknown word, such as a new status, stays as it came. A display of an unknown kind becomes None."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return cast(T, _unchecked(value, _shape_of(cast(type, kind))))


def _unchecked(value: object, shape: inspect.Type) -> object:
    match shape, value:
        case inspect.StructType(cls=struct, fields=fields), dict(given):
            stated = (field for field in fields if field.required or field.encode_name in given)
            return struct(**{field.name: _unchecked(given.get(field.encode_name), field.type) for field in stated})
        case inspect.UnionType(types=choices), dict(given):
            return next((_unchecked(given, choice) for choice in choices if _describes(choice, given)), None)
        case inspect.ListType(item_type=item_shape), list(items):
            return [_unchecked(item, item_shape) for item in items]
        case _, None if type(shape) in _EMPTY:
            return _EMPTY[type(shape)]()
    return value


def _describes(shape: inspect.Type, value: dict[str, Any]) -> bool:
    if isinstance(shape, inspect.StructType):
        return shape.tag_field is None or value.get(shape.tag_field) == shape.tag
    return isinstance(shape, inspect.DictType)
