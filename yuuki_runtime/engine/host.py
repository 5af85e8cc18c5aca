"""A connected host as commands see it: who it is, what it follows, and where its output goes."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from yuuki_runtime.engine.outbox import HostOutbox
from yuuki_runtime.protocol.commands import RunCancel
from yuuki_runtime.protocol.records import locate
from yuuki_runtime.system.environ import Variables

if TYPE_CHECKING:
    from yuuki_runtime.engine.subscription import Subscription
    from yuuki_runtime.speech.dictation import Dictation


class Host(ABC):
    """`write` sends bytes to it. `variables` is the environment of a host of the daemon, if it passed one on."""

    def __init__(self, cwd: str, write: Callable[[bytes], None], admin: bool, variables: Variables | None) -> None:
        self.cwd = cwd
        self.admin = admin
        self.variables = variables
        self.outbox = HostOutbox(write)
        self.attended = True
        # What it asked for in `bootstrap`.
        self.language: str | None = None
        # False once no further command can come.
        self.listening = True
        # From then on its commands are refused.
        self.leaving = False
        # Nothing reaches it any more.
        self.unheard = False
        # It gets every session's own record.
        self.watching = False
        # The daemon stands in for a runtime of its own, so its runs and their jobs end when it leaves.
        self.tied = False
        self.tied_runs: set[str] = set()
        # Of a tied host. Its runs pause while that process is suspended.
        self.pid: int | None = None
        # It neither changes nor queues in a session that is working.
        self.exclusive = False
        self.last_session: str | None = None
        self.subscriptions: dict[str, Subscription] = {}
        self.dictation: Dictation | None = None
        # The last run that it started in each session, for as long as it follows that session.
        self._started: dict[str, str] = {}
        self._changed = asyncio.Event()

    @property
    @abstractmethod
    def ended(self) -> bool:
        """No further command will be taken."""

    @abstractmethod
    def end_input(self) -> None: ...

    def follow(self, subscription: "Subscription") -> None:
        session_id = self.last_session = subscription.session_id
        if earlier := self.subscriptions.get(session_id):
            earlier.close()
        self.subscriptions[session_id] = subscription
        self.outbox.forget_newest(session_id)

    def unsubscribe(self, session_id: str) -> None:
        if subscription := self.subscriptions.pop(session_id, None):
            subscription.close()
        self._started.pop(session_id, None)
        if self.last_session == session_id:
            self.last_session = None

    def note_started(self, run_id: str, *, joined: bool) -> None:
        # A run that it only steered or hurried may be another host's.
        if self.tied and not joined:
            self.tied_runs.add(run_id)
        if (session_id := locate(run_id)[0]) in self.subscriptions:
            self._started[session_id] = run_id

    def cancel_target(self, command: RunCancel) -> str | None:
        return locate(command.run_id)[0] if command.run_id else command.session_id or self.last_session

    def cancel_dictation(self) -> None:
        if self.dictation:
            self.dictation.cancel()

    def stop_telling(self) -> None:
        """Nothing reaches the host any more, so nothing waits for it. What it has sent is still done."""
        self.unheard = True
        self.cancel_dictation()
        self.outbox.set_full(False)
        self._changed.set()

    async def settled(self) -> None:
        """Returns when the runs that it started have ended, or their sessions wait for a person.

        If it is tied, when nothing of them is open any more.
        """
        for subscription in self.subscriptions.values():
            subscription.on_change = self._changed.set
        while not self.unheard and self._has_work_to_see():
            self._changed.clear()
            await self._changed.wait()

    def _has_work_to_see(self) -> bool:
        if self.tied:
            return any(each.has_work_of(self.tied_runs) for each in self.subscriptions.values())
        started = self._started.items()
        return not self.leaving and any(self.subscriptions[session].is_under_way(run) for session, run in started)

    async def caught_up(self) -> None:
        if self.outbox.overflowing:
            await self.outbox.drained()
        for subscription in [each for each in self.subscriptions.values() if each.catching_up]:
            await subscription.catching_up.wait()
