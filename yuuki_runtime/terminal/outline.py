"""The order in which a session's records are drawn, and which of them are open."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from yuuki_runtime.client.view import View
from yuuki_runtime.protocol.records import Approval, Question, Record, Run, Session, Steer, locate
from yuuki_runtime.protocol.status import is_open

SomeRecord = TypeVar("SomeRecord", bound=Record)


class OutlineEntry(NamedTuple):
    """Entries sort by `pos`, which some take from the record that they follow.

    A run is drawn as its ending, so it follows its last record. An approval or a question follows its call, which may
    be the first of several that the model made at once.
    """

    pos: int
    is_ending: bool
    own_pos: int
    record_id: str


class Outline:
    def __init__(self, view: View) -> None:
        self.entries: list[OutlineEntry] = []
        self._view = view
        self._placed: dict[str, OutlineEntry] = {}
        self._last_of_run: dict[str, int] = {}
        self.open_ids: set[str] = set()
        self._last_sent: dict[tuple[str, ...], int] = {}

    def put(self, record: Record) -> None:
        if isinstance(record, Session):
            return
        (self.open_ids.add if is_open(record) and not record.removed else self.open_ids.discard)(record.id)
        self._place(record)
        if isinstance(record, Run | Steer):
            content = _content(record)
            self._last_sent[content] = max(record.pos, self._last_sent.get(content, 0))
        run_id = getattr(record, "run_id", None)
        if run_id and record.pos > self._last_of_run.get(run_id, 0):
            self._last_of_run[run_id] = record.pos
            if run_id in self._placed:
                self._place(self._view[run_id])

    def newest_first(self, kind: type[SomeRecord]) -> Iterator[SomeRecord]:
        return (record for entry in self.entries[::-1] if isinstance(record := self._view[entry.record_id], kind))

    def was_sent_again(self, record: Record) -> bool:
        """Whether it is a prompt that never reached the model, and a later one is the same."""
        if not isinstance(record, Run | Steer):
            return False
        how = record.reason if isinstance(record, Run) else record.status
        return how in ("withdrawn", "handed_back") and self._last_sent.get(_content(record), 0) > record.pos

    def open_records(self) -> list[Record]:
        records = (self._view[record_id] for record_id in self.open_ids if record_id in self._view)
        return sorted(filter(is_open, records), key=lambda record: record.pos)

    def active_run(self) -> Run | None:
        return next((run for run in self.open_records() if isinstance(run, Run) and run.status != "queued"), None)

    def asking(self) -> Approval | Question | None:
        return next((record for record in self.open_records() if isinstance(record, Approval | Question)), None)

    def unsent(self) -> list[Run | Steer]:
        """Queued prompts and pending steers."""
        waiting = (record for record in self.open_records() if isinstance(record, Run | Steer))
        return [record for record in waiting if record.status in ("queued", "pending")]

    def awaits_steer(self) -> bool:
        """By what it has been given, since the view can be some records ahead."""
        return any(isinstance(self._view[each], Steer) for each in self.open_ids if each in self._view)

    def _place(self, record: Record) -> None:
        pos = self._last_of_run.get(record.id, record.pos)
        if isinstance(record, Approval | Question) and record.tool_id:
            pos = locate(record.tool_id)[1] or pos
        entry = OutlineEntry(pos, isinstance(record, Run), record.pos, record.id)
        if old := self._placed.pop(record.id, None):
            del self.entries[bisect_left(self.entries, old)]
        if not record.removed:
            self._placed[record.id] = entry
            insort(self.entries, entry)


def _content(record: Run | Steer) -> tuple[str, ...]:
    return record.text, *(file.name for file in (record.attachments if isinstance(record, Run) else ()))
