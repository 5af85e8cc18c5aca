"""Commands about what a workspace holds: paths, definitions to trust, prompts and MCP servers."""

import asyncio
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import PurePath

from msgspec.structs import replace

from yuuki_runtime.agent.history import History
from yuuki_runtime.engine import rights
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.policy import places_of
from yuuki_runtime.engine.settings import require_workspace, resolve_workspace
from yuuki_runtime.extensions.context import ExtensionContext
from yuuki_runtime.extensions.definition_files import DefinitionReader
from yuuki_runtime.extensions.definitions import Scope, scope_of
from yuuki_runtime.extensions.trust import ledger
from yuuki_runtime.extensions.trust.check import Examined, accepted_among, of_project, owner_of, track_guards
from yuuki_runtime.language import N_, translated
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.codec import count_fitting
from yuuki_runtime.protocol.commands import (
    CommandList,
    McpList,
    PathFind,
    PathList,
    SessionContext,
    SessionOptions,
    SetupList,
    TrustAccept,
    TrustList,
    TrustRevoke,
)
from yuuki_runtime.protocol.conversation import ToolSpec
from yuuki_runtime.protocol.errors import YuukiError, os_error_text
from yuuki_runtime.protocol.presentation import spelled_out
from yuuki_runtime.protocol.records import Session
from yuuki_runtime.protocol.results import (
    Accepted,
    ContextReport,
    Folder,
    FoundPaths,
    ListedCommand,
    ListedDefinition,
    McpListing,
    Palette,
    SetupFiles,
    ShownDefinition,
    TrustListing,
)
from yuuki_runtime.store import options, turns
from yuuki_runtime.system.places import within
from yuuki_runtime.tools.search.fuzzy import FRESH_SECONDS, best_paths, forget_listing

PAGE_BYTES = 256 * 1024
LISTED_FILES = LISTED_PROBLEMS = 40

MAX_PROBLEMS, MAX_PROBLEM_CHARACTERS = 50, 1000


_forgetting: asyncio.TimerHandle | None = None


async def find_paths(engine: Engine, host: Host, command: PathFind) -> FoundPaths:
    if command.session_id:
        workspace = (await (await engine.sessions()).stored(command.session_id)).workspace
    else:
        workspace = resolve_workspace(host.cwd, command.workspace)
    require_workspace(workspace)
    paths, more = await asyncio.to_thread(best_paths, workspace, command.query, command.limit)
    _forget_listing_later()
    fitting = count_fitting(paths)
    return FoundPaths(paths[:fitting], more or fitting < len(paths))


def _forget_listing_later() -> None:
    """A large workspace's takes tens of megabytes."""
    global _forgetting
    if _forgetting:
        _forgetting.cancel()
    _forgetting = asyncio.get_running_loop().call_later(FRESH_SECONDS, forget_listing)


async def list_folders(engine: Engine, host: Host, command: PathList) -> Folder:
    path = resolve_workspace(host.cwd, command.path)
    leading = None if host.admin else await _ways_to_workspaces(engine, path)
    try:
        names = await asyncio.to_thread(_folders_in, path) if leading is None else leading
    except OSError as error:
        raise YuukiError(
            "missing_workspace", N_("The folder cannot be listed. {error}").format(error=os_error_text(error))
        ) from None
    fitting = count_fitting(names)
    return Folder(path, None if path == "/" else os.path.dirname(path), names[:fitting], fitting < len(names))


async def _ways_to_workspaces(engine: Engine, path: str) -> list[str] | None:
    """The only names that a device may see in `path`, or None inside one of its workspaces."""
    reachable = await rights.reachable_workspaces(engine)
    if any(within(path, folder) for folder in reachable):
        return None
    if leading := {PurePath(folder).relative_to(path).parts[0] for folder in reachable if within(folder, path)}:
        return sorted(leading, key=str.casefold)
    raise await rights.unreachable(engine, path)


def _folders_in(path: str) -> list[str]:
    with os.scandir(path) as entries:
        names = [x.name for x in entries if os.path.isdir(x) and codec.well_formed(x.name) == x.name]
    return sorted(names, key=lambda name: (name.startswith("."), name.casefold()))


async def list_definitions(engine: Engine, host: Host, command: TrustList) -> TrustListing:
    scope = await _scope(engine, host, command)
    require_workspace(scope.workspace)
    return await asyncio.to_thread(_listing, scope, command.cursor or 0)


async def accept_trust(engine: Engine, host: Host, command: TrustAccept) -> Accepted:
    scope = await _scope(engine, host, command)
    always = await asyncio.to_thread(of_project, scope, reader := DefinitionReader())
    found = await asyncio.to_thread(_with_front_matter, always, scope, DefinitionReader())
    if not {each.digest for each in found}.issuperset(command.digests):
        raise YuukiError(
            "conflict", N_("A definition has changed since it was listed. Nothing was accepted. List again.")
        )
    for owner, digests in _by_owner([each for each in found if each.digest in command.digests], scope).items():
        await _change(owner, partial(_with, digests))
    await asyncio.to_thread(track_guards, always, reader, scope)
    return Accepted()


async def revoke_trust(engine: Engine, host: Host, command: TrustRevoke) -> Accepted:
    scope, named = await _scope(engine, host, command), command.digests
    found = await asyncio.to_thread(of_project, scope, DefinitionReader())
    for owner, digests in _by_owner([x for x in found if named is None or x.digest in named], scope).items():
        if owner != scope:
            await _change(owner, partial(_without, digests))
    return await _change(scope, lambda accepted: [] if named is None else _without(named, accepted))


def _with_front_matter(found: list[Examined], scope: Scope, reader: DefinitionReader) -> list[Examined]:
    """A run looks at the hooks of skills, commands and sub-agents only when it can use them."""
    from yuuki_runtime.extensions.hooks.front_matter import to_accept

    places = places_of(scope.home, scope.workspace, "", SessionOptions(), scope.project)
    plugins = [plugin for each in found for plugin in each.candidate.brings.plugins]
    return [*found, *to_accept(scope, places, plugins, reader)]


def _by_owner(found: list[Examined], scope: Scope) -> dict[Scope, list[str]]:
    digests: dict[Scope, list[str]] = {}
    for each in found:
        digests.setdefault(owner_of(each.candidate, scope), []).append(each.digest)
    return digests


def _with(digests: list[str], accepted: list[str]) -> list[str]:
    return [*accepted, *digests]


def _without(digests: list[str], accepted: list[str]) -> list[str]:
    return [digest for digest in accepted if digest not in digests]


async def _scope(engine: Engine, host: Host, command: TrustList | TrustAccept | TrustRevoke) -> Scope:
    if not command.session_id:
        return scope_of(engine.home, resolve_workspace(host.cwd, command.workspace))
    session = await (await engine.sessions()).stored(command.session_id)
    return scope_of(engine.home, session.workspace, session.project)


async def _change(scope: Scope, edit: Callable[[list[str]], list[str]]) -> Accepted:
    try:
        await asyncio.to_thread(ledger.change, scope.home, scope.project, edit)
    except OSError as error:
        why = error.strerror or N_("another process holds its lock")
        raise YuukiError(
            "store_error", N_("What is trusted cannot be saved in {data}: {why}.").format(data=scope.home.data, why=why)
        ) from None
    return Accepted()


def _listing(scope: Scope, start: int) -> TrustListing:
    reader, page, size = DefinitionReader(), [], 0
    found = _with_front_matter(of_project(scope, reader), scope, reader)
    accepted = accepted_among(found, scope)
    for examined in found[start:]:
        page.append(_listed(examined, trusted=examined.digest in accepted))
        if (size := size + len(codec.encode(page[-1]))) > PAGE_BYTES:
            break
    problems = [translated(problem)[:1000] for problem in reader.problems[:LISTED_PROBLEMS]]
    return TrustListing(scope.project, page, problems, end if (end := start + len(page)) < len(found) else None)


def _listed(examined: Examined, *, trusted: bool) -> ListedDefinition:
    candidate, contents, digest = examined
    files = [codec.well_formed(name) for name, _ in contents[:LISTED_FILES]]
    text = json.dumps(candidate.shown, ensure_ascii=False, indent=2)
    exact = ListedDefinition(
        candidate.kind, candidate.name, candidate.file, text, files, len(contents), digest, trusted
    )
    return replace(exact, shown=spelled_out(exact, ShownDefinition))


async def list_commands(engine: Engine, host: Host, command: CommandList) -> Palette:
    problems: list[str] = []
    context = await _context_for(engine, host, command, problems.append)
    prompts = await (await engine.run_factory()).prompts(context)
    if command.name is not None:
        from yuuki_runtime.extensions.prompts import called_for

        meant = called_for(command.name, prompts)
        if not meant or meant.broken:
            remedy = meant.description if meant else N_("/ lists them. To send it as text, put a space before it.")
            text = N_("There is no command /{name}. {remedy}").format(name=command.name, remedy=remedy)
            raise YuukiError("not_found", text)
        prompts = {meant.name: meant}
    listed = [
        ListedCommand(name, each.kind, each.description, each.argument_hint, each.origin)
        for name, each in sorted(prompts.items())
        if not each.broken
    ]
    fitting = count_fitting(listed)
    return Palette(listed[:fitting], _problems(problems), more=fitting < len(listed))


def _problems(problems: list[str]) -> list[str]:
    return [codec.well_formed(translated(text)[:MAX_PROBLEM_CHARACTERS]) for text in dict.fromkeys(problems)][
        :MAX_PROBLEMS
    ]


async def _context_for(
    engine: Engine, host: Host, command: CommandList | McpList | SessionContext, report: Callable[[str], None]
) -> ExtensionContext:
    session, chosen = await _session(engine, host, command)
    sessions, run_factory = await engine.sessions(), await engine.run_factory()
    given = sessions.given_to(session.id)
    return run_factory.context_without_run(session, chosen, report, given.env, given.mcp_servers)


async def _session(
    engine: Engine, host: Host, command: CommandList | McpList | SessionContext | SetupList
) -> tuple[Session, SessionOptions]:
    """A host draws its palette before the first prompt has made a session, so a blank one may stand in."""
    if not command.session_id:
        workspace = resolve_workspace(host.cwd, command.workspace)
        return Session(title="", workspace=workspace, model=None, mode="ask", activity="idle"), SessionOptions()
    sessions = await engine.sessions()
    session = await sessions.stored(command.session_id)
    return session, await sessions.store.database.run(options.of_session, session.id)


async def list_servers(engine: Engine, host: Host, command: McpList) -> McpListing:
    problems: list[str] = []
    context = await _context_for(engine, host, command, problems.append)
    servers = await (await engine.run_factory()).mcp.listed(context)
    fitting = count_fitting(servers)
    return McpListing(servers[:fitting], _problems(problems), more=fitting < len(servers))


async def list_setup(engine: Engine, host: Host, command: SetupList) -> SetupFiles:
    from yuuki_runtime.engine.survey import listed_file, survey

    session, _options = await _session(engine, host, command)
    require_workspace(session.workspace)
    scope = scope_of(engine.home, session.workspace, session.project, command.session_id)
    found = await asyncio.to_thread(survey, scope, session.worktree)
    # What is left out comes first, so that it is not what a long list loses.
    files = [listed_file(x) for x in sorted(found, key=lambda finding: finding.state in ("in_force", "on_demand"))]
    fitting = count_fitting(files)
    return SetupFiles(files[:fitting], more=fitting < len(files))


async def report_context(engine: Engine, host: Host, command: SessionContext) -> ContextReport:
    context = await _context_for(engine, host, command, lambda problem: None)
    sessions, session_id = await engine.sessions(), context.session.id
    history = History(*await sessions.store.database.run(turns.uncovered, session_id))
    given = sessions.given_to(session_id)
    of_host = [ToolSpec(tool.name, tool.description, tool.parameters) for tool in given.tools]
    return await (await engine.run_factory()).context_report(context, command.model, history, given.env, of_host)
