"""A new session, and the choice of its model."""

import os

from msgspec.structs import replace

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import PROJECT_FILE
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.engine import keys
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.settings import resolve_workspace, settings_in
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SessionNew, SessionOptions, ToolList
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Notice, Session
from yuuki_runtime.providers import catalogue
from yuuki_runtime.store import options


def choose_model(home: Home, settings: Settings, wanted: str | None) -> tuple[str, list[Notice]]:
    if model := wanted or settings.model:
        catalogue.resolve(model, settings, home.settings_file)
        return model, []
    model, why = catalogue.default_model(settings, home)
    return model, [Notice(kind="model", text=f"Using {model}, because {why}.")]


def narrowed_to(tools: ToolList | None) -> list[str] | None:
    """Declarations alone leave a session all its other tools."""
    names = [tool for tool in tools or () if isinstance(tool, str)]
    return names if names or tools == [] else None


async def create_session(connection: Connection, command: SessionNew, *, for_run: bool = False) -> str:
    """Unless it is `for_run`, a session may start without a model, so that a host can lead its user to a key."""
    store = (await connection.engine.sessions()).store
    async with keys.claim(
        store, "session for run" if for_run else "session", command.key, replace(command, env={}, mcp_servers={})
    ) as claim:
        if claim.earlier is None:
            return await _create(connection, command, claim, needs_model=for_run)
    await connection.rejoin(claim.earlier, 1)
    return claim.earlier


async def _create(connection: Connection, command: SessionNew, claim: keys.Claim, *, needs_model: bool) -> str:
    home, workspace = connection.engine.home, resolve_workspace(connection.cwd, command.workspace)
    effective = settings_in(home, workspace)
    model: str | None
    try:
        model, notices = choose_model(home, effective.settings, command.model)
    except YuukiError as error:
        if needs_model or error.code != "no_model":
            raise
        model, notices = None, []
    mode = effective.mode(command.mode)
    if mode != (command.mode or effective.settings.mode):
        notices.append(Notice(kind="settings", text=f"{PROJECT_FILE} limits this workspace to {mode} mode."))
    if mode == "full" and not connection.admin:
        mode = "ask"
        notices.append(Notice(kind="settings", text="Only an admin may use full mode, so this session asks."))
    if effective.ignored:
        text = f"Ignored in {PROJECT_FILE}, which can only tighten: {', '.join(effective.ignored)}."
        notices.append(Notice(kind="settings", text=text))
    extra_dirs = [resolve_workspace(connection.cwd, path) for path in command.extra_dirs]
    if missing := next((path for path in extra_dirs if not os.path.isdir(path)), None):
        raise YuukiError("missing_workspace", f"The extra folder {missing} does not exist.")
    fixed = SessionOptions(
        instructions=command.instructions,
        tools=narrowed_to(command.tools),
        rules=command.rules,
        extra_dirs=extra_dirs,
        budget=command.budget,
    )
    session = Session(title=command.title, workspace=workspace, model=model, mode=mode, activity="idle")
    if not command.worktree:
        return await _save(connection, session, fixed, notices, claim)
    from yuuki_runtime.engine.worktrees.making import new_worktree

    async with new_worktree(home, workspace) as (worktree, inside):
        text = f"Working in {inside}, on the new branch {worktree.branch}. Uncommitted changes are not in it."
        notices.append(Notice(kind="worktree", text=text))
        return await _save(connection, replace(session, workspace=inside, worktree=worktree), fixed, notices, claim)


async def _save(
    connection: Connection, session: Session, fixed: SessionOptions, notices: list[Notice], claim: keys.Claim
) -> str:
    sessions = await connection.engine.sessions()
    async with sessions.create() as (live, journal):
        sessions.share_environment(live.id)
        journal.put(session)
        claim.save(journal, live.id)
        if fixed != SessionOptions():
            journal.batch().statements.append((options.SAVE, (live.id, codec.encode(fixed))))
        for notice in notices:
            journal.put(notice)
        previous = connection.last_session
        connection.subscribe(live, 0)
        try:
            await journal.stored()
        except YuukiError:
            connection.unsubscribe(live.id)
            connection.last_session = previous
            raise
    return live.id
