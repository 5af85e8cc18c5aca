"""Which sessions this process has in memory, and which it owns. It owns one only while something holds it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import msgspec

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.engine.live import LiveSession
from yuuki_runtime.engine.unstored import Unstored
from yuuki_runtime.engine.view import OpenView
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Session, decode_record, locate
from yuuki_runtime.store import deletion, queries
from yuuki_runtime.store.errors import StoreError, unreadable
from yuuki_runtime.store.store import Store, new_session_id, no_such_session
from yuuki_runtime.system import environ

if TYPE_CHECKING:
    from yuuki_runtime.engine.connection import Connection
    from yuuki_runtime.engine.host_tools import Desk

# Another process holds a session briefly to rename or recover it, and for an instant after its run has ended.
OWNERSHIP_ATTEMPTS = 20
OWNERSHIP_PAUSE_SECONDS = 0.01
REMEMBERED_ENVIRONMENTS = 200
# What the store could not take is tried again, ever more rarely.
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1, 60


class Sessions:
    def __init__(self, store: Store, spawn: Callable[[Coroutine[Any, Any, None], bool], None]) -> None:
        self.store = store
        self.live: dict[str, LiveSession] = {}
        self.watchers: set[Connection] = set()
        self.unstored = Unstored(self.live)
        # Only of sessions that are live, or whose tools' host is connected.
        self.desks: dict[str, Desk] = {}
        self._last_variables: dict[str, environ.Variables] = {}
        self._spawn = spawn
        # Rises whenever another process may have written. A journal that was checked in this era is current.
        self._era = 1
        self._storage_faults: dict[str, YuukiError] = {}
        self._retry: asyncio.TimerHandle | None = None
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._closing = False

    def get(self, session_id: str) -> LiveSession:
        """The caller subscribes to it or holds it before it next awaits."""
        if session_id not in self.live:
            self.live[session_id] = LiveSession(session_id, self)
        return self.live[session_id]

    @asynccontextmanager
    async def create(self) -> AsyncIterator[tuple[LiveSession, Journal]]:
        live = self.get(new_session_id())
        live.owned = self.store.try_own(live.id)
        live.journal = Journal(self.store, live.id, live)
        async with self.edit(live.id) as created:
            yield created

    @asynccontextmanager
    async def edit(
        self, session_id: str, *, patient: bool = True, alone: bool = False, beside_jobs: bool = False
    ) -> AsyncIterator[tuple[LiveSession, Journal]]:
        """Own the session for a block, which ends only when what it wrote is stored.

        With `alone`, no run may be open and no other command can start on the session during the block.
        """
        live = self.get(session_id)
        live.holds += 1
        try:
            async with live.taking:
                if not (live.owned and live.journal):
                    await self._take(live, patient)
                journal = live.journal
                assert journal
                if journal.failure:
                    raise journal.failure
                if alone:
                    live.refuse_if_working(jobs=not beside_jobs)
                    if live.editors:
                        raise YuukiError("busy", "Another host is changing the session. Try again.")
                    await journal.stored()
                    yield live, journal
            if not alone:
                live.editors += 1
                try:
                    yield live, journal
                finally:
                    live.editors -= 1
            await journal.stored()
        finally:
            self._release(live)

    @asynccontextmanager
    async def edit_around(self, record_id: str, *, alone: bool = False) -> AsyncIterator[tuple[LiveSession, Journal]]:
        """Edit the session of a record. If there is none, the error names the id that the host gave."""
        async with AsyncExitStack() as stack:
            try:
                held = await stack.enter_async_context(self.edit(locate(record_id)[0], alone=alone))
            except YuukiError as error:
                if error.code == "not_found":
                    raise YuukiError("not_found", f"Nothing has the id {record_id!r}.") from None
                raise
            yield held

    @contextmanager
    def stopping(self, session_id: str) -> Iterator[None]:
        """Around a command that stops work. A failed commit stops all of a session's, and hosts are told of that."""
        try:
            yield
        except StoreError:
            live = self.live.get(session_id)
            if not (session_id in self._storage_faults or (live and live.journal and live.journal.failure)):
                raise

    def hold_during(self, live: LiveSession, work: Coroutine[Any, Any, None], *, background: bool = False) -> None:
        async def held() -> None:
            try:
                await work
                assert live.journal
                with suppress(YuukiError):
                    await live.journal.stored()
            finally:
                self._release(live)
            # The next search tries again, and reports the failure.
            with suppress(YuukiError):
                await self.update_index()

        live.holds += 1
        self._spawn(held(), background)

    async def recover(self, session_id: str) -> bool:
        """Settle the session if its owner is dead. False if another process still owns it."""
        try:
            async with self.edit(session_id, patient=False):
                return True
        except YuukiError as error:
            if error.code == "busy":
                return False
            raise

    async def recover_all(self) -> None:
        for session_id in await self.store.database.run(queries.owned_sessions):
            # Neither a full disk nor one damaged session may keep the others from being listed.
            try:
                await self.recover(session_id)
            except YuukiError:
                pass
            except Exception:
                logging.exception("The session %s could not be recovered", session_id)

    async def erase_deleted(self) -> StoreError | None:
        """Returns what kept it from finishing, in which case it is tried again."""
        database = self.store.database
        try:
            await database.run(deletion.erase, database, self.store.artifacts)
        except StoreError as error:
            self._retry_later()
            return error
        return None

    async def aclose(self) -> None:
        self._closing = True
        if self._retry:
            self._retry.cancel()
        await self.store.close()

    def share_environment(self, session_id: str) -> None:
        """A host that brought no environment, such as a phone, goes on in the one that the session last ran in."""
        last = self._last_variables.pop(session_id, None)
        if variables := environ.HOSTS.get() or last:
            environ.HOSTS.set(variables)
            self._last_variables[session_id] = variables
            if len(self._last_variables) > REMEMBERED_ENVIRONMENTS:
                del self._last_variables[next(iter(self._last_variables))]

    def tell_watchers(self, session_id: str, line: bytes) -> None:
        for watcher in self.watchers:
            if session_id not in watcher.subscriptions:
                watcher.outbox.send_newest(session_id, line)

    async def stored(self, session_id: str) -> Session:
        """Its record, read without owning it."""
        found = await self.store.database.run(queries.record, session_id, 1)
        if not found or not isinstance(session := decode_record(found[0]), Session):
            raise no_such_session(session_id)
        return session

    async def workspace_of(self, session_id: str | None) -> str | None:
        return session_id and await self.store.database.run(queries.workspace_of, session_id)

    def desk_of(self, live: LiveSession) -> "Desk | None":
        """A session goes on offering the tools of a host that has left, so that its requests begin as before."""
        if live.id not in self.desks and (declared := self.unstored.of(live.id).tools):
            from yuuki_runtime.engine.host_tools import Desk, HostTool

            self.desks.setdefault(live.id, Desk()).declare(None, [*map(HostTool, declared)])
        return self.desks.get(live.id)

    def abandon_calls(self, host: "Connection | None") -> None:
        for session_id, desk in list(self.desks.items()):
            desk.abandon(host)
            self._drop_desk_if_vacant(session_id)

    def _drop_desk_if_vacant(self, session_id: str) -> None:
        if session_id not in self.live and session_id in self.desks and self.desks[session_id].is_vacant:
            del self.desks[session_id]

    def forget_if_unused(self, live: LiveSession) -> None:
        if not (live.subscriptions or live.holds) and self.live.get(live.id) is live:
            del self.live[live.id]
            self._drop_desk_if_vacant(live.id)
            # Both refer back to it, and the collector does not run in an idle process.
            live.journal = live.runner = None

    async def update_index(self) -> None:
        from yuuki_runtime.store import search

        await self.store.database.run(search.update_index)

    async def _take(self, live: LiveSession, patient: bool) -> None:
        database = self.store.database
        attempts = OWNERSHIP_ATTEMPTS if patient else 1
        while not self.store.try_own(live.id):
            if (attempts := attempts - 1) == 0:
                head = await database.run(queries.head, live.id)
                owner = f"process {head.owner}" if head and head.owner else "another process"
                raise YuukiError("busy", f"The session is in use by {owner}. Wait for its run to end, or stop it.")
            await asyncio.sleep(OWNERSHIP_PAUSE_SECONDS)
        try:
            self._era += self.store.others_have_owned()
            era = self._era
            if live.journal is None or (
                live.checked_in != era and live.journal.seq != await database.run(queries.last_seq, live.id)
            ):
                await self._load(live)
            live.checked_in = era
        except BaseException as error:
            live.journal, live.owned = None, False
            self.store.disown(live.id)
            if isinstance(error, msgspec.DecodeError):
                raise unreadable(database.path, live.id) from error
            raise
        live.owned = True

    async def _load(self, live: LiveSession) -> None:
        head = await self.store.database.run(queries.head, live.id)
        if head is None:
            raise no_such_session(live.id)
        journal = live.journal = Journal(self.store, live.id, live, head)
        live.runner, live.view, live.told_seq = None, OpenView(), head.seq
        for subscription in live.subscriptions:
            if subscription.cursor < head.seq:
                subscription.fall_behind()
        if journal.open:
            from yuuki_runtime.agent.recovery import recover

            await recover(journal, self._storage_faults.get(live.id))
            await journal.stored()
        self._storage_faults.pop(live.id, None)

    def _release(self, live: LiveSession) -> None:
        if live.journal and live.owned:
            live.journal.after_commit(lambda: self._drop_hold(live))
        else:
            self._drop_hold(live)

    def _drop_hold(self, live: LiveSession) -> None:
        live.holds -= 1
        if live.holds == 0 and live.owned:
            live.owned = False
            self.store.disown(live.id)
            while live.sandboxes:
                self._spawn(live.sandboxes.popitem()[1].aclose(), False)
            if live.journal and (failure := live.journal.failure):
                live.journal = live.runner = None
                if live.view.has_open:
                    # Whoever recovers the session, perhaps another process, makes this view untrue.
                    live.view = OpenView()
                    self._storage_faults[live.id] = failure
                    self._spawn(self._recover_from(live, failure), False)
        self.forget_if_unused(live)

    async def _recover_from(self, live: LiveSession, failure: YuukiError) -> None:
        try:
            await self.recover(live.id)
        except YuukiError:
            stopped = YuukiError(failure.code, f"The session's work has stopped. {failure.message}")
            for subscription in live.subscriptions:
                subscription.report(stopped)
            self._retry_later()

    def _retry_later(self) -> None:
        if not (self._retry or self._closing):
            loop = asyncio.get_running_loop()
            self._retry = loop.call_later(self._retry_seconds, lambda: self._spawn(self._try_again(), False))

    async def _try_again(self) -> None:
        """So that hosts get a run's ending, and deleted text goes, as soon as there is space."""
        self._retry, self._retry_seconds = None, min(2 * self._retry_seconds, LAST_RETRY_SECONDS)
        await self.erase_deleted()
        for session_id in list(self._storage_faults):
            try:
                await self.recover(session_id)
            except StoreError:
                self._retry_later()
            except YuukiError:
                # Another process has deleted it.
                self._storage_faults.pop(session_id, None)
        if not self._retry:
            self._retry_seconds = FIRST_RETRY_SECONDS
