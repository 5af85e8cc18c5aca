"""One session in memory: its journal, its runs, who follows it, and what hosts have given it.

It is in memory while a host follows it or something holds it, and this process owns it only while something holds it.
The journal outlasts ownership, as a cache that is checked whenever ownership is taken again.
"""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, Protocol, get_args

import msgspec
from msgspec.structs import replace

from yuuki_runtime.agent.journal import Journal, Told, now
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.other_processes import OtherProcesses
from yuuki_runtime.engine.subscription import OpenView, Subscription
from yuuki_runtime.language import N_, edited
from yuuki_runtime.protocol import codec, records
from yuuki_runtime.protocol.commands import SessionOptions, ToolDeclaration
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Mode, Notice, Run
from yuuki_runtime.store import changes, options, queries
from yuuki_runtime.store.errors import StoreError, unreadable
from yuuki_runtime.store.store import Store, no_such_session
from yuuki_runtime.system import environ
from yuuki_runtime.system.exports import Exports
from yuuki_runtime.system.tasks import Tasks

if TYPE_CHECKING:
    from yuuki_runtime.agent.runner import Runner, Task
    from yuuki_runtime.engine.host_tools import HostTool, HostToolBroker
    from yuuki_runtime.sandbox.sandbox import Sandbox
    from yuuki_runtime.tools.base import AnyTool, ToolResult

# Another process holds a session briefly to rename or recover it, and for an instant after its run has ended.
OWNERSHIP_ATTEMPTS = 20
OWNERSHIP_PAUSE_SECONDS = 0.01
MAX_REPORT_CHARACTERS = 8000
_IN_USE = N_(
    "The session is in use by process {pid}, another Yuuki. Its work can be answered or stopped only there, "
    "until it ends."
)
_BEING_CHANGED = N_("The session is in use by another process. Try again.")
_DROPPED = N_(
    "The variables, MCP servers and tools that a program gave this session were dropped, because that program"
    " left and many other sessions have had theirs since. Open the session in that program to have them again."
)


class Given(msgspec.Struct, frozen=True, omit_defaults=True):
    env: dict[str, str] = {}
    mcp_servers: dict[str, dict[str, Any]] = {}
    tools: list[ToolDeclaration] = []


class HostSetup(msgspec.Struct):
    """What a session has from hosts. It may be secret, so it is never stored, and it is all that outlasts a close."""

    # A `Given`, compressed, since a daemon outlives many thousands of sessions.
    packed: bytes = b""
    # While they are connected: who last changed it, and who answers its tools.
    giver: Host | None = None
    tool_host: Host | None = None
    # The environment that the session last ran in, under the daemon.
    variables: environ.Variables | None = None
    last_used: int = 0

    def mark_used(self) -> None:
        self.last_used = time.monotonic_ns()

    def unpack(self) -> Given:
        return msgspec.json.decode(zlib.decompress(self.packed), type=Given) if self.packed else Given()

    def host_left(self, host: Host) -> None:
        if self.giver is host:
            self.giver = None
            if host.tied:
                self.packed = b""
        if self.tool_host is host:
            self.tool_host = None


class Registry(Protocol):
    """What a session needs of the sessions as a whole."""

    store: Store
    tasks: Tasks
    jobs: Tasks
    others: OtherProcesses
    # The sessions whose set-up was dropped to save memory, until their hosts are told.
    dropped_setups: set[str]

    def create(self, parent: "Session") -> "AbstractAsyncContextManager[tuple[Session, Journal]]": ...

    def current_era(self) -> int: ...

    async def update_index(self) -> None: ...

    def retry_later(self) -> None: ...

    def closed(self, session: "Session", setup: HostSetup) -> None: ...


class Session:
    def __init__(self, session_id: str, registry: Registry, setup: HostSetup, parent: "Session | None" = None) -> None:
        self._id = session_id
        self._registry = registry
        self._store = registry.store
        self._setup = setup
        self._subscriptions: set[Subscription] = set()
        self._view = OpenView()
        self._told_seq = 0
        # A digest of the open records as another process last stored them.
        self._open_elsewhere = 0

        self._journal: Journal | None = None
        self._owned = False
        self._checked_in_era = 0
        self._holds = self._editors = 0
        self._taking = asyncio.Lock()
        # The failed commit that stopped its work, until that work's ending is stored.
        self._fault: YuukiError | None = None

        self._runner: Runner | None = None
        self._broker: HostToolBroker | None = None
        self._sandboxes: dict[Hashable, Sandbox] = {}
        self._seen_files: dict[str, str] = {}
        self._reported: set[str] = set()
        self._exports: Exports = parent._exports if parent else Exports()
        self._on_end: Callable[[str, Mode], None] | None = None
        self._follows_clear = False
        # Between a session and its sub-agents, while those work.
        self._parent = parent
        self._children: set[Session] = set()
        if parent:
            parent._children.add(self)

    @property
    def id(self) -> str:
        return self._id

    @property
    def journal(self) -> Journal | None:
        """Only what holds the session may write to it."""
        return self._journal

    @property
    def runner(self) -> "Runner | None":
        return self._runner

    @property
    def parent(self) -> "Session | None":
        return self._parent

    @property
    def seen_files(self) -> dict[str, str]:
        """The file tools' digests of what the model last saw, by path."""
        return self._seen_files

    async def options(self) -> SessionOptions:
        """Read anew each time, since another process may have added rules."""
        return await self._store.database.run(options.of_session, self._id)

    # Its start and its end, as hooks know them

    @property
    def exports(self) -> Exports:
        return self._exports

    @property
    def follows_clear(self) -> bool:
        return self._follows_clear

    def take_place_of(self, earlier: "Session | None") -> None:
        self._follows_clear = True
        if earlier and not earlier._holds:
            earlier.end("clear")

    def when_ended(self, tell: Callable[[str, Mode], None]) -> None:
        self._on_end = tell

    def end(self, reason: str = "other") -> None:
        """A later run begins it again."""
        if tell := self._on_end:
            self._on_end, self._exports = None, Exports()
            tell(reason, self._journal.session.mode if self._journal else "ask")

    # Hosts that follow it

    def subscribe(self, host: Host, cursor: int) -> Subscription:
        subscription = Subscription(self._id, self._store.database, self._view, host.outbox, cursor, self._unsubscribe)
        self._subscriptions.add(subscription)
        host.follow(subscription)
        self._registry.others.listen()
        return subscription

    def subscribe_from_now(self, host: Host) -> None:
        """The host gets what is open, and no history."""
        subscription = self.subscribe(host, self._told_seq)
        if self._view.has_open:
            subscription.fall_behind()

    async def refresh(self) -> bool:
        """Tells its hosts what another process has done to it. False if that has deleted it."""
        if self._owned or not self._subscriptions:
            return True
        try:
            head = await self._store.database.run(queries.head, self._id)
        except StoreError:
            # One damaged session must not keep the others from being followed.
            return True
        if self._owned or self._fault or not self._subscriptions:
            return True
        if head is None:
            line = changes.last_record(self._id, max(each.cursor for each in self._subscriptions) + 1, now()).line
            for subscription in self._subscriptions:
                subscription.fall_silent()
            self._end_with(line)
            return False
        # Streamed text is stored twice a second, under the same `seq`.
        before, self._open_elsewhere = self._open_elsewhere, hash(tuple(head.open))
        for subscription in self._subscriptions:
            if subscription.cursor < head.seq or (head.open and before != self._open_elsewhere):
                subscription.fall_behind()
        return True

    def line(self, row: queries.Row) -> bytes:
        """An open record's stored text may lag behind the deltas that hosts have had."""
        return self._view.line(row)

    def tell(self, events: list[Told]) -> None:
        for event in events:
            self._view.apply(event)
            if isinstance(event, tuple):
                self._told_seq = event[0].seq
                if isinstance(event[0], records.Session) and not event[0].parent_tool_id:
                    self._registry.others.tell_watchers(self._id, event[1])
        for subscription in self._subscriptions:
            subscription.tell(events)

    def report(self, journal: Journal, text: str) -> None:
        """Tells once of a broken extension, and only while `journal` may be written to."""
        if self._owned and self._journal is journal and text not in self._reported:
            self._reported.add(text)
            run = self._runner and self._runner.active
            text = codec.well_formed(edited(text, lambda whole: whole[:MAX_REPORT_CHARACTERS]))
            journal.put(Notice(kind="extension", text=text, run_id=run.id if run else None))

    def _unsubscribe(self, subscription: Subscription) -> None:
        self._subscriptions.discard(subscription)
        self._close_if_unused()

    # What hosts have given it

    @property
    def given(self) -> Given:
        return (self._parent or self)._setup.unpack()

    def give(self, host: Host, **fields: Any) -> None:
        """Fields of `Given`. One that is None stays as it is."""
        if changes := {name: value for name, value in fields.items() if value is not None}:
            setup, given = self._setup, replace(self._setup.unpack(), **changes)
            setup.packed = zlib.compress(msgspec.json.encode(given)) if given != Given() else b""
            setup.giver = host
            setup.mark_used()
            self._registry.dropped_setups.discard(self._id)

    def use_setup(self, journal: Journal) -> Given:
        """For a run. It counts as a use, and the hosts are told if what they gave has been dropped."""
        (self._parent or self)._setup.mark_used()
        if self._id in self._registry.dropped_setups:
            self._registry.dropped_setups.remove(self._id)
            self.report(journal, _DROPPED)
        return self.given

    def share_environment(self) -> None:
        """A host that brought no environment, such as a phone, goes on in the one that the session last ran in."""
        if variables := environ.HOSTS.get() or self._setup.variables:
            environ.HOSTS.set(variables)
            self._setup.variables = variables
            self._setup.mark_used()

    def declare_tools(self, host: Host, tools: "list[HostTool]") -> None:
        self.give(host, tools=[tool.declared for tool in tools])
        self._setup.tool_host = host
        self._open_broker().declare(tools)

    def host_tools(self, journal: Journal, declared: list[ToolDeclaration]) -> "list[AnyTool]":
        """It goes on offering the tools of a host that has left, so that its requests begin as before."""
        if self._broker is None and declared:
            self._open_broker().declare_again(declared)
        return self._broker.tools(journal) if self._broker else []

    def answer_call(self, result: "ToolResult") -> bool:
        """False if the call of a host's tool already has its outcome."""
        return self._broker is not None and self._broker.answer(result)

    def abandon_calls(self, host: Host | None) -> None:
        if self._broker:
            self._broker.abandon(host)

    def host_left(self, host: Host) -> None:
        self._setup.host_left(host)

    def _open_broker(self) -> "HostToolBroker":
        from yuuki_runtime.engine.host_tools import HostToolBroker

        setup = self._setup
        self._broker = self._broker or HostToolBroker(lambda: setup.tool_host)
        return self._broker

    # Its work. The caller of each is editing the session.

    def submit(self, task: "Task", new_runner: "Callable[[Session], Runner]") -> Run:
        runner = self._runner = self._runner or new_runner(self)
        run = runner.submit(task)
        if run.status == "running":
            self._hold_during(runner.work(), self._registry.tasks)
        return run

    def run_job(self, work: Coroutine[Any, Any, None]) -> None:
        self._hold_during(work, self._registry.jobs)

    def create_child(self) -> "AbstractAsyncContextManager[tuple[Session, Journal]]":
        return self._registry.create(self)

    def limit_children(self, mode: Mode) -> None:
        for journal in filter(None, (child._journal for child in self._children)):
            journal.change(journal.session, mode=min(mode, journal.session.mode, key=get_args(Mode).index))

    def sandbox(self, confinement: Hashable, create: "Callable[[], Sandbox]") -> "Sandbox":
        """It lasts until nothing holds the session."""
        if confinement not in self._sandboxes:
            self._sandboxes[confinement] = create()
        return self._sandboxes[confinement]

    def rewind_seen_files(self, digests: Mapping[str, str]) -> None:
        self._seen_files.update({path: digests[path] for path in digests.keys() & self._seen_files.keys()})

    def forget_seen_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._seen_files.pop(path, None)

    def refuse_if_working(self, *, jobs: bool = True) -> None:
        if self._journal and (self._journal.open if jobs else any(self._journal.open_of(Run))):
            raise YuukiError("busy", N_("The session has a run or a job open. Wait for it to end, or stop it."))

    def refuse_if_subagent(self) -> None:
        """On its own it would no longer be held to its parent's mode and budget."""
        if self._journal and self._journal.session.parent_tool_id:
            parent = self._journal.session.parent_id
            raise YuukiError(
                "invalid_command",
                N_("That is a sub-agent's session. Use its parent {parent}, or fork it.").format(parent=parent),
            )

    def mark_deleted(self) -> None:
        """The store no longer has it. Hosts get its last record."""
        assert self._journal
        farewell = replace(self._journal.session, seq=self._journal.seq + 1, removed="deleted")
        self.tell([(farewell, line := codec.encode_line(farewell))])
        self._store.bell.ring()
        self._end_with(line)

    def _end_with(self, line: bytes) -> None:
        self.end()
        for subscription in self._subscriptions:
            subscription.end_with(line)
        self._journal = self._runner = self._broker = None
        self._setup = HostSetup()

    # Ownership

    def begin(self) -> None:
        """For a session that is not in the store yet."""
        self._owned = self._store.try_own(self._id)
        self._journal = Journal(self._store, self._id, self)

    @asynccontextmanager
    async def edit(
        self, *, patient: bool = True, alone: bool = False, beside_jobs: bool = False
    ) -> AsyncIterator[Journal]:
        """Own the session for a block, which ends only when what it wrote is stored.

        With `alone`, no run may be open and no other command can start on the session during the block.
        """
        self._holds += 1
        try:
            async with self._taking:
                journal = self._journal if self._owned and self._journal else await self._take(patient)
                if journal.failure:
                    raise journal.failure
                if alone:
                    self.refuse_if_working(jobs=not beside_jobs)
                    if self._editors:
                        raise YuukiError("busy", N_("Another window or program is changing the session. Try again."))
                    await journal.stored()
                    yield journal
            if not alone:
                self._editors += 1
                try:
                    yield journal
                finally:
                    self._editors -= 1
            await journal.stored()
        finally:
            self._release()

    async def recover(self) -> bool:
        """Settle it if its owner is dead. False if another process still owns it."""
        try:
            async with self.edit(patient=False):
                return True
        except YuukiError as error:
            if error.code == "busy":
                return False
            raise

    def lost(self, failure: YuukiError) -> None:
        if self._runner:
            self._runner.interrupt()

    @property
    def has_failed(self) -> bool:
        """A commit has failed, which stops all its work."""
        return bool(self._fault or (self._journal and self._journal.failure))

    async def recover_from_fault(self, *, first_try: bool = False) -> None:
        """If it cannot be done at once, the hosts are told. The store's own errors are tried again later."""
        if not (fault := self._fault):
            return
        try:
            await self.recover()
        except YuukiError as error:
            if first_try:
                stopped = YuukiError(
                    fault.code, N_("The session's work has stopped. {message}").format(message=fault.message)
                )
                for subscription in self._subscriptions:
                    subscription.report(stopped)
            if isinstance(error, StoreError):
                self._registry.retry_later()
                return
        # It is recovered, or another process has taken or deleted it.
        self._fault = None
        self._close_if_unused()

    def _hold_during(self, work: Coroutine[Any, Any, None], owner: Tasks) -> None:
        async def held() -> None:
            try:
                await work
                assert self._journal
                with suppress(YuukiError):
                    await self._journal.stored()
            finally:
                self._release()
            # The next search tries again, and reports the failure.
            with suppress(YuukiError):
                await self._registry.update_index()

        self._holds += 1
        owner.spawn(held())

    async def _take(self, patient: bool) -> Journal:
        database = self._store.database
        attempts = OWNERSHIP_ATTEMPTS if patient else 1
        while not self._store.try_own(self._id):
            if (attempts := attempts - 1) == 0:
                head = await database.run(queries.head, self._id)
                raise YuukiError("busy", _IN_USE.format(pid=head.owner) if head and head.owner else _BEING_CHANGED)
            await asyncio.sleep(OWNERSHIP_PAUSE_SECONDS)
        try:
            journal, era = self._journal, self._registry.current_era()
            if journal is None or (
                self._checked_in_era != era and journal.seq != await database.run(queries.last_seq, self._id)
            ):
                journal = await self._load()
        except BaseException as error:
            self._journal, self._owned = None, False
            self._store.disown(self._id)
            if isinstance(error, msgspec.DecodeError):
                raise unreadable(database.path, self._id) from error
            raise
        self._checked_in_era, self._owned = era, True
        return journal

    async def _load(self) -> Journal:
        head = await self._store.database.run(queries.head, self._id)
        if head is None:
            raise no_such_session(self._id)
        journal = self._journal = Journal(self._store, self._id, self, head)
        self._runner, self._told_seq = None, head.seq
        self._view.clear()
        for subscription in self._subscriptions:
            if subscription.cursor < head.seq:
                subscription.fall_behind()
        if journal.open:
            from yuuki_runtime.engine.recovery import recover

            await recover(journal, self._fault)
            await journal.stored()
        self._fault = None
        return journal

    def _release(self) -> None:
        if self._journal and self._owned:
            self._journal.after_commit(self._drop_hold)
        else:
            self._drop_hold()

    def _drop_hold(self) -> None:
        self._holds -= 1
        if self._holds == 0:
            if self._parent:
                self._parent._children.discard(self)
                self._parent = None
            if self._owned:
                self._disown()
        self._close_if_unused()

    def _disown(self) -> None:
        self._owned = False
        self._store.disown(self._id)
        while self._sandboxes:
            self._registry.tasks.spawn(self._sandboxes.popitem()[1].aclose())
        if self._journal and (failure := self._journal.failure):
            self._journal = self._runner = None
            if self._view.has_open:
                # Whoever recovers the session, perhaps another process, makes this view untrue.
                self._view.clear()
                self._fault = failure
                self._registry.tasks.spawn(self.recover_from_fault(first_try=True))

    def _close_if_unused(self) -> None:
        if not (self._subscriptions or self._holds or self._fault):
            self.end()
            # Both refer back to it, and the collector does not run in an idle process.
            self._journal = self._runner = None
            self._registry.closed(self, self._setup)
