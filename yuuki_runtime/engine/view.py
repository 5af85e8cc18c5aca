"""A session's open records as hosts have been told of them, for a host that joins in the middle."""

from msgspec.structs import replace

from yuuki_runtime.agent.journal import Told
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.events import Delta
from yuuki_runtime.protocol.records import Record, Run
from yuuki_runtime.protocol.status import is_open
from yuuki_runtime.store.queries import Row


class OpenView:
    def __init__(self) -> None:
        self._records: dict[int, Record] = {}
        self._streamed: dict[str, dict[str, list[str]]] = {}

    @property
    def has_open(self) -> bool:
        return bool(self._records)

    def is_under_way(self, run_id: str) -> bool:
        """Whether it is open, and can go on without a person."""
        runs = {record.id: record.status for record in self._records.values() if isinstance(record, Run)}
        return run_id in runs and "waiting" not in runs.values()

    def apply(self, event: Told) -> None:
        if isinstance(event, Delta):
            self._streamed.setdefault(event.id, {}).setdefault(event.field, []).append(event.text)
            return
        record = event[0]
        self._streamed.pop(record.id, None)
        self._records.pop(record.pos, None)
        if is_open(record):
            self._records[record.pos] = record

    def line(self, row: Row) -> bytes:
        """The stored record with its text so far, which the store may not have yet."""
        record = self._records.get(row.pos)
        # A later state must wait for its turn: sent now, it would move the host's cursor past unsent records.
        return self._filled(record) if record and record.seq == row.seq else row.line

    def streaming(self, but: set[int]) -> list[bytes]:
        """The lines of the records that have had deltas, except those at the given places."""
        streamed = (record for record in self._records.values() if record.id in self._streamed)
        return [self._filled(record) for record in streamed if record.pos not in but]

    def _filled(self, record: Record) -> bytes:
        fields = self._streamed.get(record.id, {})
        return codec.encode_line(replace(record, **{f: getattr(record, f) + "".join(fields[f]) for f in fields}))
