"""What a device that is no admin may do: work where an admin has, and change no settings, keys or trust."""

import asyncio
import os
from collections.abc import Iterable

from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.policy import session_places
from yuuki_runtime.engine.settings import resolve_workspace
from yuuki_runtime.language import N_, joined
from yuuki_runtime.protocol import commands as c
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Approval, Session, locate
from yuuki_runtime.store import grants, options
from yuuki_runtime.system.places import Places, within

# A command that is added later is an admin's until it is named here.
OPEN_TO_ALL = frozenset(
    """bootstrap shutdown daemon.status artifact.read record.drop prompt.recall steer.withdraw job.stop
    session.new session.open session.history session.list session.update session.watch session.close session.fork
    session.diff session.rewind session.export session.import session.delete session.prune session.compact
    run.start run.retry run.steer run.cancel approval.respond question.respond tool.call tool.respond tool.resolve
    path.find path.list model.list command.list mcp.list session.context setup.list usage.query
    grant.list grant.revoke trust.list key.list settings.get
    speech.start speech.audio speech.stop speech.cancel update.check
    """.split()  # noqa: SIM905
)
NAMED_WORKSPACES = 5
_PAIR = N_("pair this device with `yuuki daemon pair --admin`")


async def check(engine: Engine, host: Host, command: c.Command) -> None:
    op = str(command.__struct_config__.tag)
    if deed := N_("use {op}").format(op=op) if op not in OPEN_TO_ALL else _stated(command):
        raise _refusal(deed)
    if isinstance(command, c.RunStart | c.HostCall | c.PathList) or hasattr(command, "workspace"):
        await _check_folders(engine, host, command)
    if session_id := _session_used(host, command):
        await _check_session(engine, command, await (await engine.sessions()).stored(session_id))


async def reachable_workspaces(engine: Engine) -> list[str]:
    """The last used first."""
    used = await (await engine.sessions()).store.database.run(grants.used_workspaces)
    return [folder for folder in used if _may_be_shared(engine.home, folder)]


def check_rewind(paths: Iterable[str], places: Places) -> None:
    """An admin may have let the session change files elsewhere."""
    from yuuki_runtime.policy.devices import path_beyond_a_device

    for why in filter(None, (path_beyond_a_device("write", path, places) for path in paths)):
        raise _refusal(N_("rewind these files"), why)


def may_read(path: str, places: Places) -> bool:
    from yuuki_runtime.policy.devices import path_beyond_a_device

    return not path_beyond_a_device("read", path, places)


async def unreachable(engine: Engine, folder: str) -> YuukiError:
    named = ", ".join((await reachable_workspaces(engine))[:NAMED_WORKSPACES])
    if _may_be_shared(engine.home, folder):
        remedy = N_("Start a session there on the daemon's machine first, or {pair}.").format(pair=_PAIR)
    else:
        remedy = N_("Start a session in a project's own folder on the daemon's machine, or {pair}.").format(pair=_PAIR)
    choices = N_(" This device can choose: {named}.").format(named=named) if named else ""
    return YuukiError(
        "forbidden",
        N_("Only an admin may work in {folder}. {remedy}{choices}").format(
            folder=folder, remedy=remedy, choices=choices
        ),
    )


def _refusal(deed: str, why: str = "") -> YuukiError:
    sentences = (
        N_("Only an admin may {deed}.").format(deed=deed),
        why,
        N_("Do it on the daemon's machine, or {pair}.").format(pair=_PAIR),
    )
    return YuukiError("forbidden", joined(" ", filter(None, sentences)))


def _stated(command: c.Command) -> str | None:
    match command:
        case c.SessionNew(mode="full") | c.SessionUpdate(mode="full"):
            return N_("choose full mode")
        case c.SessionNew() | c.SessionUpdate() if command.env or command.mcp_servers:
            return N_("give a session variables or MCP servers")
        case c.SessionNew() if command.rules.allow != c.Patterns():
            return N_("add rules that allow")
        case c.SessionUpdate() if command.rules:
            return N_("add rules to a session")
        case c.ApprovalRespond(allow=True, scope="user"):
            return N_("allow something in every workspace")
        case c.SessionImport() if command.path or not command.workspace:
            return N_("import from a path, or without naming a workspace")
        case c.RunStart() if any(isinstance(each, str) or each.path for each in command.attachments):
            return N_("attach a file by its path")
        case c.ModelList(is_trial=True):
            return N_("try another address or key")
        case c.SpeechStart() if command.source != "host":
            return N_("transcribe the daemon's microphone or files")
    return None


def _folders_named(host: Host, command: c.Command) -> list[str]:
    """Those that the command would work or look in. None stands for the host's own."""
    named: list[str | None] = []
    match command:
        case c.SessionNew():
            named = [command.workspace, *command.extra_dirs]
        case c.RunStart() | c.HostCall() if not (command.session_id or host.last_session):
            named = [None]
        case c.PathFind() | c.McpList() | c.TrustList() | c.SessionContext() | c.SetupList() if not command.session_id:
            named = [command.workspace]
        # For these a workspace only narrows what is listed from the store.
        case c.SessionList() | c.SessionPrune() | c.UsageQuery() | c.GrantList():
            pass
        case _ if workspace := getattr(command, "workspace", None):
            named = [workspace]
    return [resolve_workspace(host.cwd, folder) for folder in named]


async def _check_folders(engine: Engine, host: Host, command: c.Command) -> None:
    reachable = await reachable_workspaces(engine)
    if reachable and host.cwd not in reachable:
        # A device would otherwise start in the home folder, where it may not work.
        host.cwd = reachable[0]
    folders = _folders_named(host, command)
    # A subfolder does not count, since the project's settings and protected names would not hold in it.
    if folder := next((folder for folder in folders if folder not in reachable), None):
        raise await unreachable(engine, folder)
    if isinstance(command, c.SessionNew) and command.worktree and not os.path.lexists(f"{folders[0]}/.git"):
        raise _refusal(N_("make a worktree from a folder that is not the top of its repository"))


def _session_used(host: Host, command: c.Command) -> str | None:
    match command:
        case c.RunStart() | c.HostCall():
            return command.session_id or host.last_session
        case (
            c.SessionUpdate() | c.SessionFork() | c.SessionRewind() | c.SessionCompact() | c.RunRetry()
            | c.PathFind() | c.McpList() | c.TrustList() | c.CommandList() | c.SessionDiff() | c.SessionContext()
            | c.SetupList()
        ):  # fmt: skip
            return command.session_id
        case (
            c.RunSteer(run_id=record_id)
            | c.QuestionRespond(question_id=record_id)
            | c.ToolRespond(tool_id=record_id)
            | c.ToolResolve(tool_id=record_id)
            | c.RecordDrop(record_id=record_id)
            | c.ApprovalRespond(approval_id=record_id)
        ):
            return locate(record_id)[0]
    return None


async def _check_session(engine: Engine, command: c.Command, session: Session) -> None:
    # A command in the folder above could have put a link in its place.
    folder = os.path.realpath(session.workspace)
    if folder != session.workspace or not _may_be_shared(engine.home, folder):
        raise await unreachable(engine, folder)
    listings = c.PathFind, c.McpList, c.TrustList, c.CommandList, c.SessionDiff, c.SessionContext, c.SetupList
    if isinstance(command, listings):
        return
    if session.mode == "full":
        raise _refusal(N_("direct a session in full mode"))
    if isinstance(command, c.ApprovalRespond) and command.allow:
        await _check_approval(engine, command.approval_id, session)
    # Its words reach the model, which would otherwise act on them with an admin's rules and grants.
    speaks = isinstance(command, c.RunSteer | c.QuestionRespond | c.ToolRespond) or getattr(command, "note", None)
    if speaks and (runner := engine.runner(session.id)) and runner.active:
        runner.note_device(command.run_id if isinstance(command, c.RunSteer) else runner.active.id)


async def _check_approval(engine: Engine, approval_id: str, session: Session) -> None:
    from yuuki_runtime.policy.devices import beyond_a_device

    sessions = await engine.sessions()
    async with sessions.edit_around(approval_id) as (held, journal):
        approval = await journal.still_open(Approval, approval_id)
        about = held.runner and held.runner.approvals.about
    assert about
    asker = await sessions.stored(approval.child_id) if approval.child_id else session
    chosen = await sessions.store.database.run(options.of_session, asker.id)
    places = session_places(engine.home, asker, chosen)
    if why := await asyncio.to_thread(beyond_a_device, about.tool, about.need, about.verdict, places):
        raise _refusal(N_("allow this call"), why)


def _may_be_shared(home: Home, folder: str) -> bool:
    """Not one that holds the whole home folder, and none of Yuuki's own."""
    if within(os.path.realpath(os.path.expanduser("~")), folder):
        return False
    is_own = any(within(folder.casefold(), own.casefold()) for own in home.folders)
    return not is_own or any(within(folder, str(parent)) for parent in home.worktree_folders)
