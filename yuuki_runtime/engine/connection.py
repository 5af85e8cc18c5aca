"""One host: its commands are taken in order, and each is answered once."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import TYPE_CHECKING

from yuuki_runtime.config.redaction import HOLDER, KNOWN, Holder
from yuuki_runtime.engine.dispatch import is_detached
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.outbox import Outbox
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import Command, RunCancel, RunStart, SessionNew, SessionOpen
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.events import Error, Reply
from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES
from yuuki_runtime.protocol.records import locate
from yuuki_runtime.system import environ

if TYPE_CHECKING:
    from yuuki_runtime.engine.live import LiveSession
    from yuuki_runtime.engine.subscription import Subscription
    from yuuki_runtime.speech.dictation import Dictation

# How long a cancel waits for its turn before it takes effect ahead of its reply.
CANCEL_PATIENCE_SECONDS = 0.02
MAX_DETACHED = 32
# A host that has gone may leave this many to be done. More is a flood.
LAST_COMMANDS = 1000
_COMMAND_OVERHEAD_BYTES = 512
# They store nothing that the host sends, and should not wait for the settings to load.
_NOT_SCREENED = {
    "bootstrap",
    "shutdown",
    "run.cancel",
    "session.list",
    "session.open",
    "session.history",
    "speech.audio",
}


class Connection:
    """`write` sends bytes to the host. `on_full` asks the transport to stop or resume reading from it."""

    def __init__(
        self, engine: Engine, cwd: str, write: Callable[[bytes], None], on_full: Callable[[bool], None]
    ) -> None:
        self.engine = engine
        self.cwd = cwd
        self.outbox = Outbox(write)
        self.attended = True
        self.admin = True
        # The environment of a host of the daemon, if it passed one on.
        self.variables: environ.Variables | None = None
        self._secrets = Holder()
        # False once no further command can come.
        self.listening = True
        self.last_session: str | None = None
        self.subscriptions: dict[str, Subscription] = {}
        self.dictation: Dictation | None = None
        self._on_full = on_full
        self._inbox: deque[tuple[Command | Error, int]] = deque()
        self._inbox_bytes = 0
        self._arrived = asyncio.Event()
        self._detached: set[asyncio.Task[None]] = set()
        self._ended = False
        # The last run that it started in each session, for as long as it follows that session.
        self.started: dict[str, str] = {}
        # From then on its commands are refused.
        self.leaving = False
        self.unheard = False
        self._stirred = asyncio.Event()
        engine.connections.add(self)

    def receive(self, command: Command | Error, size: int = 0) -> None:
        """An `Error` stands for a line that was no command, and is answered in its turn."""
        if isinstance(command, RunCancel) and self._inbox:
            asyncio.get_running_loop().call_later(CANCEL_PATIENCE_SECONDS, self._cancel_early, command)
        self._inbox.append((command, size + _COMMAND_OVERHEAD_BYTES))
        self._inbox_bytes += size + _COMMAND_OVERHEAD_BYTES
        self._arrived.set()
        if self._inbox_bytes > INPUT_LINE_BYTES:
            self._on_full(True)

    @property
    def ended(self) -> bool:
        """No further command will be taken."""
        return self._ended and not self._inbox

    def end_input(self) -> None:
        self._ended = True
        self._arrived.set()

    def stop_telling(self) -> None:
        """Nothing reaches the host any more, so nothing waits for it. What it has sent is still done."""
        self.unheard = True
        self.cancel_dictation()
        self.outbox.set_full(False)
        self._stirred.set()

    def cancel_dictation(self) -> None:
        if self.dictation:
            self.dictation.cancel()

    async def settled(self) -> None:
        """Returns when the runs that it started have ended, or their sessions wait for a person."""
        for subscription in self.subscriptions.values():
            subscription.on_change = self._stirred.set
        while not (self.leaving or self.unheard) and any(
            self.subscriptions[session_id].live.view.is_under_way(run_id) for session_id, run_id in self.started.items()
        ):
            self._stirred.clear()
            await self._stirred.wait()

    def leave(self) -> None:
        for session_id in list(self.subscriptions):
            self.unsubscribe(session_id)
        self.engine.remove(self)

    async def serve(self) -> None:
        """Returns when the input has ended and every command is answered."""
        unheard = 0
        while (self._inbox or not self._ended) and unheard < LAST_COMMANDS:
            if not self._inbox:
                self._on_full(False)
                self._arrived.clear()
                await self._arrived.wait()
                continue
            command, size = self._inbox[0]
            if isinstance(command, Error):
                await self._send(command)
            elif is_detached(command):
                await self._detach(command)
            else:
                await self._send(await self._answer(command))
            self._inbox.popleft()
            self._inbox_bytes -= size
            unheard += self.unheard
            if self._inbox and self.engine.daemon:
                # A flood of commands that never wait would keep every other host out.
                await asyncio.sleep(0)
            elif self.last_session and not self._inbox and self.outbox.flowing:
                self.engine.warm()
        self.attended = self.listening = False
        self.engine.abandon_calls(self)
        self.engine.deny_if_unattended()
        if self.dictation:
            # Nobody is left to stop a recording.
            if self.dictation.is_recording:
                self.dictation.cancel()
            await self.dictation.ended.wait()
        if self._detached:
            await asyncio.wait(self._detached)

    def subscribe(self, live: "LiveSession", cursor: int) -> "Subscription":
        from yuuki_runtime.engine.subscription import Subscription

        subscription = Subscription(live, self.outbox, cursor)
        live.subscriptions.add(subscription)
        if earlier := self.subscriptions.get(live.id):
            earlier.close()
        self.subscriptions[live.id] = subscription
        self.outbox.forget_newest(live.id)
        self.last_session = live.id
        return subscription

    def unsubscribe(self, session_id: str) -> None:
        if subscription := self.subscriptions.pop(session_id, None):
            subscription.close()
        self.started.pop(session_id, None)
        if self.last_session == session_id:
            self.last_session = None

    async def rejoin(self, session_id: str, pos: int) -> None:
        """For a resent command: show what has become of the record that it made the first time."""
        sessions = await self.engine.sessions()
        await sessions.recover(session_id)
        if session_id not in self.subscriptions:
            await self.subscribe(sessions.get(session_id), pos - 1).catch_up(pos)
        self.last_session = session_id

    async def caught_up(self) -> None:
        if self.outbox.overflowing:
            await self.outbox.drained()
        if lagging := [task for subscription in self.subscriptions.values() if (task := subscription.lagging)]:
            await asyncio.wait(lagging)

    def cancel_target(self, command: RunCancel) -> str | None:
        return locate(command.run_id)[0] if command.run_id else command.session_id or self.last_session

    def _cancel_early(self, command: RunCancel) -> None:
        ahead = list(takewhile(lambda queued: queued is not command, (queued for queued, _ in self._inbox)))
        if len(ahead) in (0, len(self._inbox)):
            return
        # Without an id it means the last session, which the commands ahead of it may be about to change.
        if not (command.run_id or command.session_id) and any(map(self._may_switch_session, ahead)):
            return
        self.engine.cancel_early(self.cancel_target(command) or "", command.run_id)

    def _may_switch_session(self, command: Command | Error) -> bool:
        if isinstance(command, RunStart | SessionOpen):
            return command.session_id not in (None, self.last_session)
        return isinstance(command, SessionNew)

    async def _detach(self, command: Command) -> None:
        async def answer() -> None:
            await self._send(await self._answer(command))

        if len(self._detached) >= MAX_DETACHED:
            # Waiting for room would hold up a cancel.
            message = f"{MAX_DETACHED} slow commands are still unanswered. Send this one again after their replies."
            return await self._send(Error(command.id, "too_many", message))
        task = asyncio.create_task(answer())
        self._detached.add(task)
        task.add_done_callback(self._detached.discard)
        # Lets it start before the next command does.
        return await asyncio.sleep(0)

    async def _send(self, answer: Reply | Error) -> None:
        # Records come before the reply that mentions them. Waiting here also bounds the replies in memory.
        await self.caught_up()
        self.outbox.send(KNOWN.redact_bytes(codec.encode_line(answer)))

    def _without_keys(self, command: Command) -> Command:
        op = str(command.__struct_config__.tag)
        if op in _NOT_SCREENED or op.startswith(("key.", "settings.")):
            return command
        from yuuki_runtime.engine.secrets import without_keys

        return without_keys(self.engine.home, command)

    async def _answer(self, command: Command) -> Reply | Error:
        environ.HOSTS.set(self.variables)
        HOLDER.set(self._secrets)
        try:
            if self.leaving:
                raise YuukiError("shutting_down", "This connection is closing.")
            return Reply(command.id, await self.engine.handle(self, self._without_keys(command)))
        except YuukiError as error:
            return Error(command.id, error.code, codec.well_formed(error.message))
        except Exception as error:
            logging.exception("A command crashed")
            return Error(command.id, "internal", f"Yuuki has a bug: {error!a:.300}. See {self.engine.home.log_file}.")
