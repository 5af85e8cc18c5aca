"""The client that programs use: typed commands and a view, on a connection that comes back."""

import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, Self, TypeVar, cast, get_args

import msgspec

from yuuki_runtime.client.connection import RETRY_DELAYS, ReconnectingClient
from yuuki_runtime.client.events import Changed, Cleared, Feed, Lost, Restored, Trouble
from yuuki_runtime.client.links import to_child, to_daemon
from yuuki_runtime.client.mirror import OpenSession, reopen
from yuuki_runtime.client.requests import DisconnectedError, cut_artifacts
from yuuki_runtime.client.view import View, record_of, typed
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.commands import Command, SessionDiff, stated_fields
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Record, Run, RunStatus, Scope, Session
from yuuki_runtime.protocol.results import Changes, FileDiff, Result, RunRef, Sessions
from yuuki_runtime.protocol.status import is_open

AnyResult = TypeVar("AnyResult", bound=Result)
SomeRecord = TypeVar("SomeRecord", bound=Record)
Folder = str | os.PathLike[str]

# -P, or a folder named like one of our imports in the workspace would run in its place.
SERVE = (sys.executable, "-P", "-m", "yuuki_runtime", "serve")
_CUT_AS_JSON = {"input", "display", "shown", "words"}


class Client(ReconnectingClient):
    """Make one with `spawn` or `connect`, and use it in `async with`."""

    @classmethod
    def spawn(
        cls,
        *command: str,
        cwd: Folder = ".",
        env: Mapping[str, str] = os.environ,
        attended: bool = True,
        retry_delays: Sequence[float] = RETRY_DELAYS,
    ) -> Self:
        """Through any command that speaks the protocol on stdio. The default is this Python's `yuuki serve`."""
        # Ctrl-C is for the program to act on, so our own child leaves the terminal. ssh needs it for passwords.
        link = partial(to_child, command or SERVE, os.path.abspath(cwd), dict(env), not command)
        return cls(link, attended, retry_delays)

    @classmethod
    def connect(
        cls,
        *,
        cwd: Folder = ".",
        env: Mapping[str, str] = os.environ,
        start: bool = True,
        attended: bool = True,
        retry_delays: Sequence[float] = RETRY_DELAYS,
    ) -> Self:
        """To the daemon of the home that `env` names. With `start`, one is started whenever none is running."""
        return cls(partial(to_daemon, os.path.abspath(cwd), dict(env), start), attended, retry_delays)

    @property
    def view(self) -> View:
        return self._mirror.view

    @property
    def open_sessions(self) -> Mapping[str, OpenSession]:
        return MappingProxyType(self._mirror.open)

    def events(self) -> Feed:
        """From this call on, until the client is closed. Each feed gets every event."""
        return self._mirror.feed()

    async def call(self, command: Command, result: type[AnyResult]) -> AnyResult:
        """Any command, typed: `await client.call(SessionFork(session_id=...), SessionRef)`."""
        return typed(await self.request(str(command.__struct_config__.tag), **stated_fields(command)), result)

    async def new_session(self, **fields: Any) -> Session:
        """`fields` are those of `session.new`."""
        return cast(Session, self.view[(await self.request("session.new", **fields))["sessionId"]])

    async def open_session(self, session_id: str, limit: int | None = None) -> OpenSession:
        """Load the newest records and follow the session. For one that is open already, catch up."""
        if (session := self._mirror.open.get(session_id)) and session.before is not None:
            await reopen(self._mirror, self.request, session_id)
        else:
            await self.request("session.open", sessionId=session_id, limit=limit)
        return self._mirror.open[session_id]

    async def close_session(self, session_id: str) -> None:
        """Its runs go on, and only its own record stays in the view."""
        await self.request("session.close", sessionId=session_id)

    async def load_older(self, session_id: str, limit: int | None = None) -> bool:
        """Load the page before those in the view. Returns whether there is yet another."""
        session = self._mirror.open.get(session_id)
        if session is None:
            return (await self.open_session(session_id, limit)).more
        if session.more:
            await self.request("session.history", sessionId=session_id, before=session.before, limit=limit)
        return session.more

    async def list_sessions(self, **fields: Any) -> Sessions:
        """A page of `session.list`. Its `sessions` are `Session` records, and enter the view."""
        page = await self.request("session.list", **fields)
        for session in page["sessions"]:
            self._mirror.put(session)
        return typed(page | {"sessions": [self.view[session["id"]] for session in page["sessions"]]}, Sessions)

    async def watch_sessions(self, **fields: Any) -> Sessions:
        """As `list_sessions`, and from now on `view.sessions()` stays current."""
        await self.request("session.watch")
        return await self.list_sessions(**fields)

    async def diff(self, session_id: str, run_id: str | None = None, path: str | None = None) -> Changes:
        """Every page of `session.diff`, as one."""
        files: list[FileDiff] = []
        while True:
            after = files[-1].path if files else None
            page = await self.call(SessionDiff(session_id=session_id, run_id=run_id, path=path, after=after), Changes)
            files += page.files
            if not page.more:
                return Changes(files, more=False, unlisted=page.unlisted)

    async def start(self, text: str, session_id: str | None = None, **fields: Any) -> RunRef:
        """Start or queue a run, by default in a new session. `fields` are those of `run.start`."""
        session_id = session_id or (await self.new_session()).id
        return typed(await self.request("run.start", text=text, sessionId=session_id, **fields), RunRef)

    async def run(self, text: str, session_id: str | None = None, **fields: Any) -> AsyncIterator[Record]:
        """`start` and `follow`."""
        async for record in self.follow((await self.start(text, session_id, **fields)).run_id):
            yield record

    async def follow(self, run_id: str) -> AsyncIterator[Record]:
        """The records of a run in an open session, and each again as it changes. The last is the ended run."""
        if run_id not in self.view:
            raise YuukiError("not_found", f"The run {run_id!r} is not in the view. Open its session first.")
        session_id = self.view[run_id].session_id
        with self.events() as events:
            self._require_following()
            for record in sorted(self.view.records(session_id), key=lambda record: record.seq):
                events.changed(self.view.line(record.id))
            async for event in events:
                match event:
                    case Changed(Run() as run) if run.id == run_id:
                        yield run
                        if _has_ended(run):
                            return
                    case Changed(record) if self.view.line(record.id).get("runId") == run_id:
                        yield record
                    case Trouble(error=error) if event.session_id == session_id:
                        raise error
                    case Cleared() if event.session_id == session_id:
                        raise YuukiError("not_found", N_("The run's session was closed, deleted or replaced."))
                    case Lost() | Restored():
                        self._require_following()
        raise self._disconnected()

    async def approve(
        self, approval_id: str, allow: bool, scope: Scope = "once", note: str | None = None, *, wider: bool = False
    ) -> bool:
        """False if it was too late: another host has answered, or the run has ended."""
        answer = {"allow": allow, "scope": scope, "note": note, "wider": wider or None}
        return await self._respond("approval.respond", approvalId=approval_id, **answer)

    async def answer(self, question_id: str, answer: str | None) -> bool:
        """None dismisses the question. False if it was too late."""
        return await self._respond("question.respond", questionId=question_id, answer=answer)

    async def cancel(self, run_id: str) -> None:
        await self.request("run.cancel", runId=run_id)

    async def whole(self, record: SomeRecord) -> SomeRecord:
        """The record as it is now, with every cut field read back from its artifact."""
        line = self.view.line(record.id)
        for field in cut_artifacts(line):
            text = await self.whole_field(line, field)
            line = line | {field: msgspec.json.decode(text) if field in _CUT_AS_JSON else text}
        return cast(SomeRecord, record_of(line))

    async def _respond(self, op: str, **fields: Any) -> bool:
        try:
            await self.request(op, **fields)
        except YuukiError as error:
            if error.code != "already_settled":
                raise
            return False
        return True

    def _require_following(self) -> None:
        """Otherwise a program would wait for changes that will never be sent."""
        if self.state == "disconnected":
            raise DisconnectedError("disconnected", self.cause)


def _has_ended(run: Run) -> bool:
    return not is_open(run) if run.status in get_args(RunStatus) else run.usage is not None
