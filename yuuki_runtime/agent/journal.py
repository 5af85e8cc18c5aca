"""Writes one session's records: commit, then tell.

`put` never waits. It numbers the record and queues it for the next transaction, and the listener hears of it only
after that commits. Deltas wait behind any record queued before them. Code that is about to have an effect awaits
`stored` first. After a failed commit the journal is dead, and the session is recovered as it would be after a crash.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from yuuki_runtime.agent.history import History
from yuuki_runtime.agent.truncation import Streams, fit
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.language import N_, current_language, using_language
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import Turn
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.events import Delta, StreamedField
from yuuki_runtime.protocol.limits import FIELD_BYTES, QUEUED_PROMPTS
from yuuki_runtime.protocol.presentation import presented
from yuuki_runtime.protocol.records import Job, Record, Run, Session, Steer, ToolCall, decode_record, locate, record_id
from yuuki_runtime.protocol.status import check_change, is_open, status_of
from yuuki_runtime.store import queries, turns
from yuuki_runtime.store.store import Store
from yuuki_runtime.store.writer import Batch

R = TypeVar("R", bound=Record)
W = TypeVar("W", Run, Steer)
Told = tuple[Record, bytes] | Delta

SAVE_STREAMS_SECONDS = 0.5


def now() -> int:
    return time.time_ns() // 1_000_000


class JournalListener(Protocol):
    def tell(self, events: list[Told]) -> None: ...

    def lost(self, failure: YuukiError) -> None:
        """What was not told by now has not been stored."""


class Journal:
    session: Session

    def __init__(
        self, store: Store, session_id: str, listener: JournalListener, head: queries.Head | None = None
    ) -> None:
        self.store = store
        self.session_id = session_id
        self.seq = 0
        self.open: dict[str, Record] = {}
        # The whole text of queued runs and pending steers, since a record's own may be cut.
        self.waiting_text: dict[str, str] = {}
        self.failure: YuukiError | None = None
        self._listener = listener
        self._history = None if head else History({})
        self._uncommitted: deque[tuple[Batch, list[Told], list[Callable[[], None]]]] = deque()
        self._streams: dict[str, Streams] = {}
        # An open record keeps the language of its birth, whichever host changes it.
        self._languages: dict[str, str] = {}
        self._turns_put = 0
        self._relay_due = False
        self._save_timer: asyncio.TimerHandle | None = None
        if head:
            self.seq = head.seq
            for row in (head.session, *head.open):
                self._track(decode_record(row.line))

    def put(self, record: R, private: Turn | None = None, *, sync: bool = False) -> R:
        """Add a record, or its next state. With `sync`, its transaction reaches the disk before it counts."""
        self.seq += 1
        before = self.open.get(record.id)
        if not record.id:
            born = record_id(self.session_id, self.seq)
            record = replace(record, id=born, session_id=self.session_id, pos=self.seq)
            language = self._languages[born] = current_language()
            if isinstance(record, Run) and language != "en":
                record = replace(record, language=language)
        elif before:
            check_change(before, record)
        record = replace(record, seq=self.seq, times=_times(record))
        if record.id not in self._languages:
            self._languages[record.id] = current_language()
        with using_language(self._languages[record.id]):
            record, line = self._encoded(record)
        private = private and KNOWN.redact_value(private)
        self._track(record)
        if private or record.removed:
            self._note_turn(record.pos, None if record.removed else private)
        if not self.failure:
            batch = self.batch()
            batch.save(record, line, private)
            batch.synced |= sync
            batch.ends_work |= _is_cancelling(record) or (isinstance(before, Run | Job) and not is_open(record))
            self._uncommitted[-1][1].append((record, line))
        return record

    def _encoded(self, record: R) -> tuple[R, bytes]:
        record = presented(record, record if isinstance(record, Session) else self.session, KNOWN.redact)
        line = codec.encode_line(record)
        if KNOWN.found_in(line):
            line = codec.encode_line(record := KNOWN.redact_value(record))
        if len(line) > FIELD_BYTES:
            record = fit(record, self.store.artifacts)
            line = codec.encode_line(record)
        return record, line

    def amend(self, record: Record, private: Turn) -> None:
        """Change only what the model gets of a record that has ended. Hosts hear nothing."""
        self._note_turn(record.pos, private)
        if not self.failure:
            self.batch().save(record, codec.encode_line(record), private)

    def put_waiting(self, record: W) -> W:
        """Accept text that the model will get later."""
        if len(self.waiting_text) >= QUEUED_PROMPTS:
            raise YuukiError(
                "too_many",
                N_("{queued_prompts} prompts are already waiting in this session.").format(
                    queued_prompts=QUEUED_PROMPTS
                ),
            )
        stored = self.put(record, sync=True)
        self.waiting_text[stored.id] = record.text
        return stored

    def change(self, record: R, private: Turn | None = None, *, sync: bool = False, **fields: Any) -> R:
        ending = record.id in self._streams and not is_open(replace(record, **fields))
        record = replace(self.current(record, last=ending), **fields)
        if not is_open(record) and (streams := self._streams.pop(record.id, None)):
            streams.close()
        return self.put(record, private, sync=sync)

    def current(self, record: R, *, last: bool = False) -> R:
        """The newest state of a record that may be open, with its streamed text. With `last`, none is held back."""
        newest: Any = self.session if record.pos == 1 else self.open.get(record.id, record)
        if streams := self._streams.get(record.id):
            self._tell(streams.take_deltas(last=last))
            newest = streams.fill(newest)
        return newest  # type: ignore[no-any-return]

    def open_of(self, kind: type[R]) -> Iterator[R]:
        """In the order of their birth."""
        return iter(sorted((r for r in self.open.values() if isinstance(r, kind)), key=lambda r: r.pos))

    def acting_call(self) -> ToolCall:
        """For a call with effects. Those never run together, but one may run within the loading of a skill."""
        return [call for call in self.open_of(ToolCall) if call.status == "running"][-1]

    def stream(self, record: Record, field: StreamedField, text: str) -> None:
        """All that arrives in one turn of the event loop becomes one delta."""
        self._streams_of(record).add(field, text)
        if not self._relay_due:
            self._relay_due = True
            asyncio.get_running_loop().call_soon(self._relay)

    def append(self, record: R, field: StreamedField, text: str) -> R:
        """Add text that needs no delta, because the record's next line is about to carry it."""
        streams = self._streams_of(record)
        self._tell(streams.take_deltas())
        streams.add(field, text)
        streams.take_deltas(last=True)
        return self.current(record)

    def batch(self) -> Batch:
        """The transaction that this session's next change goes into."""
        batch = self.store.writer.batch()
        if not self._uncommitted or self._uncommitted[-1][0] is not batch:
            self._uncommitted.append((batch, [], []))
            batch.listeners.append(self._committed)
            batch.ends_work |= any(map(_is_cancelling, self.open.values()))
        return batch

    def after_commit(self, callback: Callable[[], None]) -> None:
        """Once all that was put so far is stored and told, or lost."""
        if self._uncommitted:
            self._uncommitted[-1][2].append(callback)
        else:
            callback()

    async def stored(self) -> None:
        if self._uncommitted:
            settled = asyncio.Event()
            self.after_commit(settled.set)
            await settled.wait()
        if self.failure:
            raise self.failure

    async def answer_stored(self) -> None:
        """After an answer has woken a call: the answer, and the result that the call makes of it, are on disk."""
        # The call records that result before it next waits.
        await asyncio.sleep(0)
        await self.stored()
        await self.store.database.sync()

    async def find(self, kind: type[R], wanted: str) -> tuple[R, Turn | None]:
        """Any record of this session as it is stored, with its private part."""
        await self.stored()
        found = await self.store.database.run(queries.record, self.session_id, locate(wanted)[1])
        if found and isinstance(record := decode_record(found[0]), kind):
            return record, turns.decode_turn(found[1]) if found[1] else None
        raise YuukiError(
            "not_found",
            N_("There is no {kind} {wanted!r}.").format(
                wanted=wanted, kind="record" if kind is Record else kind.__struct_config__.tag
            ),
        )

    async def still_open(self, kind: type[R], wanted: str) -> R:
        if isinstance(record := self.open.get(wanted), kind):
            return record
        settled, _ = await self.find(kind, wanted)
        raise YuukiError(
            "already_settled",
            N_("The {kind} is already {status}.").format(kind=kind.__struct_config__.tag, status=status_of(settled)),
        )

    async def history(self) -> History:
        while self._history is None:
            turns_put = self._turns_put
            await self.stored()
            stored, rests_on = await self.store.database.run(turns.uncovered, self.session_id)
            if turns_put == self._turns_put:
                self._history = History(stored, rests_on)
        return self._history

    def _note_turn(self, pos: int, turn: Turn | None) -> None:
        self._turns_put += 1
        if self._history and self._history.rests_on == pos:
            self._history = None
        elif self._history:
            self._history.note(pos, turn)

    def _track(self, record: Record) -> None:
        if isinstance(record, Session):
            self.session = record
        elif is_open(record):
            self.open[record.id] = record
        else:
            self.open.pop(record.id, None)
            self.waiting_text.pop(record.id, None)
            self._languages.pop(record.id, None)

    def _streams_of(self, record: Record) -> Streams:
        if record.id not in self._streams:
            self._streams[record.id] = Streams(record, self.store.artifacts)
        return self._streams[record.id]

    def _relay(self) -> None:
        self._relay_due = False
        for streams in self._streams.values():
            self._tell(streams.take_deltas())
        if self._streams and self._save_timer is None:
            self._save_timer = asyncio.get_running_loop().call_later(SAVE_STREAMS_SECONDS, self._save_streams)

    def _save_streams(self) -> None:
        self._save_timer = None
        for streamed, streams in self._streams.items():
            if streams.untold:
                self.change(self.open[streamed])
            elif streams.unsaved and not self.failure:
                record = self.current(self.open[streamed])
                self.batch().save(record, codec.encode_line(record))

    def _tell(self, deltas: list[Delta]) -> None:
        waiting = next((events for _, events, _ in reversed(self._uncommitted) if events), None)
        if waiting:
            waiting += deltas
        elif deltas and not self.failure:
            self._listener.tell([*deltas])

    def _committed(self, failure: YuukiError | None) -> None:
        _, events, callbacks = self._uncommitted.popleft()
        if failure and not self.failure:
            self.failure = failure
            self._listener.lost(failure)
        elif events and not failure:
            self._listener.tell(events)
        for callback in callbacks:
            callback()


def _is_cancelling(record: Record) -> bool:
    return isinstance(record, Run) and record.status == "cancelling"


def _times(record: Record) -> dict[str, int]:
    if isinstance(record, Session):
        return {"created": record.times.get("created") or now(), "updated": now()}
    moment = status_of(record) or "created"
    return record.times if moment in record.times else {**record.times, moment: now()}
