"""What a device that is no admin may do: neither change settings, keys or trust, nor have that done for it."""

import os
from pathlib import PurePath
from typing import TYPE_CHECKING

from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.settings import resolve_workspace
from yuuki_runtime.protocol import commands as c
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Approval, locate
from yuuki_runtime.system.places import GUARDED, within

if TYPE_CHECKING:
    from yuuki_runtime.engine.connection import Connection

# A command that is added later is an admin's until it is named here.
OPEN_TO_ALL = frozenset(
    """bootstrap shutdown daemon.status artifact.read record.drop steer.withdraw job.stop
    session.new session.open session.history session.list session.update session.watch session.close session.fork
    session.rewind session.export session.import session.delete session.prune session.compact
    run.start run.steer run.cancel approval.respond question.respond tool.call tool.respond tool.resolve
    path.find path.list model.list command.list mcp.list usage.query
    grant.list grant.revoke trust.list key.list settings.get
    speech.start speech.audio speech.stop speech.cancel update.check
    """.split()  # noqa: SIM905
)


async def check(connection: "Connection", command: c.Command) -> None:
    op = str(command.__struct_config__.tag)
    deed = f"use {op}" if op not in OPEN_TO_ALL else _stated(connection, command) or await _implied(connection, command)
    if deed:
        remedy = "Do it on the daemon's machine, or pair this device with `yuuki daemon pair --admin`."
        raise YuukiError("forbidden", f"Only an admin may {deed}. {remedy}")


def _stated(connection: "Connection", command: c.Command) -> str | None:
    folders = [getattr(command, "workspace", None), *getattr(command, "extra_dirs", ())]
    if any(_is_own(connection.engine.home, resolve_workspace(connection.cwd, x)) for x in filter(None, folders)):
        return "work in Yuuki's own folders"
    match command:
        case c.SessionNew(mode="full") | c.SessionUpdate(mode="full"):
            return "choose full mode"
        case c.SessionNew() | c.SessionUpdate() if command.env or command.mcp_servers:
            return "give a session variables or MCP servers"
        case c.SessionNew() if command.rules.allow != c.Patterns():
            return "add rules that allow"
        case c.SessionImport() if command.path or not command.workspace:
            return "import from a `path`, or without a `workspace`"
        case c.RunStart() if any(isinstance(each, str) or each.path for each in command.attachments):
            return "attach by `path`"
        case c.SpeechStart() if command.source != "host":
            return "transcribe the daemon's microphone or files"
    return None


async def _implied(connection: "Connection", command: c.Command) -> str | None:
    match command:
        case c.RunStart() | c.HostCall():
            session_id = command.session_id or connection.last_session
        case c.SessionUpdate() | c.SessionFork() | c.SessionRewind() | c.SessionCompact():
            session_id = command.session_id
        case (
            c.RunSteer(run_id=record_id)
            | c.QuestionRespond(question_id=record_id)
            | c.ToolRespond(tool_id=record_id)
            | c.ToolResolve(tool_id=record_id)
            | c.RecordDrop(record_id=record_id)
            | c.ApprovalRespond(approval_id=record_id)
        ):
            session_id = locate(record_id)[0]
        case _:
            return None
    if not session_id:
        return None
    sessions = await connection.engine.sessions()
    session = await sessions.stored(session_id)
    if session.mode == "full":
        return "direct a session in full mode"
    if isinstance(command, c.ApprovalRespond) and command.allow:
        async with sessions.edit_around(command.approval_id) as (_, journal):
            approval = await journal.still_open(Approval, command.approval_id)
        return _approved(connection.engine.home, session.workspace, approval)
    return None


def _approved(home: Home, workspace: str, approval: Approval) -> str | None:
    if approval.command is not None and not approval.sandboxed:
        return "approve a command that runs outside the sandbox"
    if approval.path:
        path = resolve_workspace(workspace, approval.path)
        if _is_own(home, path) or set(GUARDED) & set(PurePath(os.path.relpath(path, workspace).casefold()).parts):
            return "approve a call on Yuuki's own files"
    return None


def _is_own(home: Home, path: str) -> bool:
    folded = path.casefold()
    return any(within(folded, str(x).casefold()) for x in home) and not within(path, str(home.worktrees))
