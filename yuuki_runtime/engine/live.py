"""A session that a host has open or that has work under way in this process."""

import asyncio
from typing import TYPE_CHECKING

from yuuki_runtime.agent.journal import Journal, Told
from yuuki_runtime.engine.subscription import Subscription
from yuuki_runtime.engine.unstored import Given
from yuuki_runtime.engine.view import OpenView
from yuuki_runtime.protocol.commands import SessionOptions
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Run, Session
from yuuki_runtime.store import options

if TYPE_CHECKING:
    from yuuki_runtime.agent.runner import Runner
    from yuuki_runtime.engine.sessions import Sessions
    from yuuki_runtime.system.sandbox.sandbox import Sandbox


class LiveSession:
    """Its journal outlasts ownership, as a cache that is checked whenever ownership is taken again."""

    def __init__(self, session_id: str, sessions: "Sessions") -> None:
        self.store = sessions.store
        self.sessions = sessions
        self.id = session_id
        self.subscriptions: set[Subscription] = set()
        self.view = OpenView()
        self.told_seq = 0
        self.journal: Journal | None = None
        self.runner: Runner | None = None
        self.seen_files: dict[str, str] = {}
        self.sandboxes: dict[object, Sandbox] = {}
        self._options: SessionOptions | None = None
        self.reported: set[str] = set()
        # Between a session and its sub-agents, while those work.
        self.parent: LiveSession | None = None
        self.children: set[LiveSession] = set()
        self.owned = False
        self.checked_in = 0
        self.holds = self.editors = 0
        self.taking = asyncio.Lock()

    @property
    def given(self) -> Given:
        return self.sessions.unstored.of((self.parent or self).id)

    async def options(self) -> SessionOptions:
        self._options = self._options or await self.store.database.run(options.of_session, self.id)
        return self._options

    def tell(self, events: list[Told]) -> None:
        for event in events:
            self.view.apply(event)
            if isinstance(event, tuple):
                self.told_seq = event[0].seq
                if isinstance(event[0], Session) and not event[0].parent_tool_id:
                    self.sessions.tell_watchers(self.id, event[1])
        for subscription in self.subscriptions:
            subscription.tell(events)

    def refuse_if_working(self, *, jobs: bool = True) -> None:
        if self.journal and (self.journal.open if jobs else any(self.journal.open_of(Run))):
            raise YuukiError("busy", "The session has a run or a job open. Wait for it to end, or stop it.")

    def refuse_if_subagent(self) -> None:
        """On its own it would no longer be held to its parent's mode and budget."""
        if self.journal and self.journal.session.parent_tool_id:
            parent = self.journal.session.parent_id
            raise YuukiError("invalid_command", f"That is a sub-agent's session. Use its parent {parent}, or fork it.")

    def lost(self, failure: YuukiError) -> None:
        if self.runner:
            self.runner.interrupt()
