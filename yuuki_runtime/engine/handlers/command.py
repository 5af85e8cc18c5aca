from collections.abc import Callable

from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.listing import count_fitting
from yuuki_runtime.engine.settings import resolve_workspace
from yuuki_runtime.extensions.source import Site
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import CommandList, McpList, SessionOptions
from yuuki_runtime.protocol.records import Session
from yuuki_runtime.protocol.results import ListedCommand, Palette
from yuuki_runtime.store import options

MAX_PROBLEMS, MAX_PROBLEM_CHARACTERS = 50, 1000


@handles(CommandList, detached=True)
async def list_commands(connection: Connection, command: CommandList) -> Palette:
    problems: list[str] = []
    site = await site_for(connection, command, problems.append)
    prompts = await (await connection.engine.outfitter()).prompts(site)
    listed = [
        ListedCommand(name, each.kind, each.description, each.argument_hint, each.origin)
        for name, each in sorted(prompts.items())
        if not each.broken
    ]
    fitting = count_fitting(listed)
    return Palette(listed[:fitting], told(problems), more=fitting < len(listed))


def told(problems: list[str]) -> list[str]:
    return [codec.well_formed(text[:MAX_PROBLEM_CHARACTERS]) for text in dict.fromkeys(problems)][:MAX_PROBLEMS]


async def site_for(connection: Connection, command: CommandList | McpList, report: Callable[[str], None]) -> Site:
    session, chosen = await _session(connection, command)
    sessions, outfitter = await connection.engine.sessions(), await connection.engine.outfitter()
    given = sessions.unstored.of(session.id)
    return outfitter.site_without_run(session, chosen, report, given.env, given.mcp_servers)


async def _session(connection: Connection, command: CommandList | McpList) -> tuple[Session, SessionOptions]:
    """A host draws its palette before the first prompt has made a session, so a blank one may stand in."""
    if not command.session_id:
        workspace = resolve_workspace(connection.cwd, command.workspace)
        return Session(title="", workspace=workspace, model=None, mode="ask", activity="idle"), SessionOptions()
    sessions = await connection.engine.sessions()
    session = await sessions.stored(command.session_id)
    return session, await sessions.store.database.run(options.of_session, session.id)
