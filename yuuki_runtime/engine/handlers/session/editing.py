from pathlib import PurePath
from typing import TYPE_CHECKING, Any, get_args

from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.creation import choose_model, create_session, narrowed_to
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.sessions import Sessions
from yuuki_runtime.engine.settings import resolve_workspace, settings_in
from yuuki_runtime.protocol.commands import SessionNew, SessionUpdate, ToolList
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Mode
from yuuki_runtime.protocol.results import Accepted, SessionRef

if TYPE_CHECKING:
    from yuuki_runtime.engine.host_tools import HostTool


@handles(SessionNew)
async def new_session(connection: Connection, command: SessionNew) -> SessionRef:
    declared = _declared(command.tools or [], narrowed_to(command.tools))
    session_id = await create_session(connection, command)
    sessions = await connection.engine.sessions()
    if declared:
        _declare(connection, sessions, session_id, declared)
    sessions.unstored.give(session_id, connection, env=command.env or None, mcp_servers=command.mcp_servers or None)
    return SessionRef(session_id)


@handles(SessionUpdate)
async def update(connection: Connection, command: SessionUpdate) -> Accepted:
    home, sessions = connection.engine.home, await connection.engine.sessions()
    async with sessions.edit(command.session_id) as (live, journal):
        live.refuse_if_subagent()
        declared = None
        if command.tools is not None:
            fixed, names = (await live.options()).tools, narrowed_to(command.tools)
            if names and set(names) != set(fixed or ()):
                raise YuukiError("invalid_command", "The names in `tools` are fixed by session.new. Give declarations.")
            declared = _declared(command.tools, fixed)
        session = journal.session
        fields: dict[str, Any] = {} if command.title is None else {"title": command.title}
        if command.workspace:
            live.refuse_if_working()
        if command.model or command.mode or command.workspace:
            workspace = resolve_workspace(connection.cwd, command.workspace or session.workspace)
            worktree = session.worktree
            if worktree and not PurePath(workspace).is_relative_to(worktree.path):
                worktree = fields["worktree"] = None
            effective = settings_in(home, workspace, worktree.origin if worktree else "")
            fields |= {"workspace": workspace, "mode": effective.mode(command.mode or session.mode)}
            if command.model:
                fields["model"] = choose_model(home, effective.settings, command.model)[0]
        sessions.unstored.give(live.id, connection, env=command.env, mcp_servers=command.mcp_servers)
        if declared is not None:
            _declare(connection, sessions, live.id, declared)
        mode = journal.change(session, **fields).mode
        for child in filter(None, (child.journal for child in live.children)):
            child.change(child.session, mode=min(mode, child.session.mode, key=get_args(Mode).index))
    if declared and command.session_id not in connection.subscriptions:
        # A host can answer only the calls that it sees.
        await connection.rejoin(command.session_id, journal.seq)
    return Accepted()


def _declared(tools: ToolList, built_in: list[str] | None) -> list["HostTool"]:
    if not (declarations := [tool for tool in tools if not isinstance(tool, str)]):
        return []
    from yuuki_runtime.engine.host_tools import checked

    return checked(declarations, built_in)


def _declare(connection: Connection, sessions: Sessions, session_id: str, tools: list["HostTool"]) -> None:
    from yuuki_runtime.engine.host_tools import Desk

    sessions.desks.setdefault(session_id, Desk()).declare(connection, tools)
    sessions.unstored.give(session_id, connection, tools=[tool.declared for tool in tools])
