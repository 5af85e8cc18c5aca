"""What every connection shares. Each part is made when it is first needed."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from importlib import import_module
from typing import TYPE_CHECKING, Any

from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.dispatch import handler_for
from yuuki_runtime.protocol.commands import Command
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.results import Result

if TYPE_CHECKING:
    from yuuki_runtime.agent.runner import Runner
    from yuuki_runtime.engine.connection import Connection
    from yuuki_runtime.engine.hosting import Daemon
    from yuuki_runtime.engine.outfitter import Outfitter
    from yuuki_runtime.engine.sessions import Sessions

# The first request would otherwise import the last one while the loop waits.
_RUN_MODULES = ("yuuki_runtime.engine.outfitter", "anyio._backends._asyncio")


class Engine:
    """`outfit` replaces what gives runs their model and tools, as a recording or a replay does."""

    def __init__(self, home: Home, outfit: "Callable[[Home], Outfitter] | None" = None) -> None:
        self.home = home
        self._outfit = outfit
        self.connections: set[Connection] = set()
        self.daemon: Daemon | None = None
        self.stopping = False
        self._tasks: set[asyncio.Task[None]] = set()
        # Jobs are not waited for: they are stopped when the runs are done.
        self._background: set[asyncio.Task[None]] = set()
        self._opening = asyncio.Lock()
        self._sessions: Sessions | None = None
        self._warming: asyncio.Future[object] | None = None
        self._outfitter: Outfitter | None = None

    async def handle(self, connection: "Connection", command: Command) -> Result:
        """Every command of every host passes here, where a recording or a replay can step in."""
        self.refuse_if_stopping()
        if not connection.admin:
            from yuuki_runtime.engine import rights

            await rights.check(connection, command)
        return await handler_for(command)(connection, command)

    def offers(self, op: str) -> bool:
        return self.daemon is not None or not op.startswith(("daemon.", "device."))

    async def sessions(self) -> "Sessions":
        """If the store cannot be opened, the next command tries again."""
        async with self._opening:
            if self._sessions is None:
                from yuuki_runtime.engine.sessions import Sessions
                from yuuki_runtime.store.store import Store

                self._sessions = Sessions(await Store.open(self.home.data), self.spawn)
                await self._sessions.recover_all()
                await self._sessions.erase_deleted()
                if self.home.audio.is_dir() and any(self.home.audio.iterdir()):
                    from yuuki_runtime.system.sandbox.scratch import sweep

                    # A killed runtime may have left a recording.
                    sweep(str(self.home.audio))
        return self._sessions

    def warm(self) -> "asyncio.Future[object]":
        """Import what a run needs, on a thread, so that commands are answered meanwhile."""
        if self._warming is None:
            loop = asyncio.get_running_loop()
            self._warming = loop.run_in_executor(None, lambda: [import_module(name) for name in _RUN_MODULES])
        return self._warming

    async def outfitter(self) -> "Outfitter":
        if self._outfitter is None:
            await asyncio.shield(self.warm())
            from yuuki_runtime.engine.outfitter import Outfitter

            self._outfitter = self._outfitter or (self._outfit or Outfitter)(self.home)
        return self._outfitter

    def forget(self, session_id: str) -> None:
        """Ends what was kept running for a session that is deleted."""
        if self._outfitter:
            self._outfitter.mcp.release(session_id)

    def spawn(self, work: Coroutine[Any, Any, None], background: bool = False) -> None:
        task = asyncio.create_task(work)
        (self._background if background else self._tasks).add(task)
        task.add_done_callback(self._finished)

    def runner(self, session_id: str) -> "Runner | None":
        live = self._sessions and self._sessions.live.get(session_id)
        return live.runner if live else None

    def cancel_early(self, session_id: str, run_id: str | None) -> None:
        """For a cancel that is stuck behind other commands. It is still handled in its turn."""
        if runner := self.runner(session_id):
            runner.cancel(run_id)

    def runners(self) -> list["Runner"]:
        return [live.runner for live in (self._sessions.live.values() if self._sessions else ()) if live.runner]

    def attended(self) -> bool:
        """Under the daemon, somebody may always come."""
        return self.daemon is not None or any(connection.attended for connection in self.connections)

    def remove(self, connection: "Connection") -> None:
        self.connections.discard(connection)
        if self._sessions:
            self._sessions.watchers.discard(connection)
            self._sessions.unstored.host_left(connection)

    def deny_if_unattended(self) -> None:
        if not (self.attended() or self.stopping):
            for runner in self.runners():
                runner.approvals.deny_unattended()

    def abandon_calls(self, host: "Connection | None") -> None:
        """Calls that wait for this host, or with None for any, will get no answer."""
        if self._sessions:
            self._sessions.abandon_calls(host)

    def refuse_if_stopping(self) -> None:
        if self.stopping:
            raise YuukiError("shutting_down", "The runtime is shutting down.")

    def interrupt(self) -> None:
        self.stopping = True
        self.abandon_calls(None)
        for connection in self.connections:
            connection.cancel_dictation()
        for runner in self.runners():
            runner.interrupt()

    async def idle(self) -> None:
        """Let every run end, then stop the jobs."""
        while self._tasks or self._background:
            for runner in () if self._tasks else self.runners():
                runner.jobs.stop_all("stopped")
            await asyncio.wait(self._tasks or self._background)

    async def aclose(self) -> None:
        if self._outfitter:
            await self._outfitter.aclose()
        if self._sessions:
            await self._sessions.aclose()

    def _finished(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        self._background.discard(task)
        if not task.cancelled() and task.exception():
            logging.error("A task crashed", exc_info=task.exception())
