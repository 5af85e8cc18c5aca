"""Commands that create, change, follow and list sessions, and that read what is stored beside them."""

import base64
import codecs
import os
import re
import sys
from contextlib import suppress
from itertools import accumulate
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import PROJECT_FILE
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.settings import resolve_workspace, settings_in
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.commands import (
    ArtifactRead,
    GrantList,
    GrantRevoke,
    SessionClose,
    SessionHistory,
    SessionList,
    SessionNew,
    SessionOpen,
    SessionOptions,
    SessionRules,
    SessionUpdate,
    SessionWatch,
    ToolList,
    UsageQuery,
)
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import ARTIFACT_PAGE_BYTES
from yuuki_runtime.protocol.records import Notice, Session, record_id
from yuuki_runtime.protocol.results import (
    Accepted,
    ArtifactPage,
    Grants,
    Hit,
    Opened,
    Page,
    SessionRef,
    Sessions,
    UsageReport,
)
from yuuki_runtime.store import grants, images, keys, options, queries, usage
from yuuki_runtime.store.store import Store, no_such_session

if TYPE_CHECKING:
    from yuuki_runtime.engine.host_tools import HostTool


MAX_HITS = 200
# Where a list of sessions begins, in microseconds.
LATER_THAN_ALL = 10**17

LONGEST_CHARACTER_BYTES = 4


async def new_session(engine: Engine, host: Host, command: SessionNew) -> SessionRef:
    declared = _declared(command.tools or [], _narrowed_to(command.tools))
    session_id = await create_session(engine, host, command)
    # The host follows it, so it is in memory unless another has already deleted it.
    if session := (await engine.sessions()).find(session_id):
        if declared:
            session.declare_tools(host, declared)
        session.give(host, env=command.env or None, mcp_servers=command.mcp_servers or None)
    return SessionRef(session_id)


async def create_session(engine: Engine, host: Host, command: SessionNew, *, for_run: bool = False) -> str:
    """Unless it is `for_run`, a session may start without a model, so that a host can lead its user to a key."""
    sessions = await engine.sessions()
    async with keys.claim(
        sessions.store,
        "session for run" if for_run else "session",
        command.key,
        replace(command, env={}, mcp_servers={}),
    ) as claim:
        if claim.earlier is None:
            session_id = await _create(engine, host, command, claim, needs_model=for_run)
            if command.replaces and (session := sessions.find(session_id)):
                session.take_place_of(sessions.find(command.replaces))
            return session_id
    await sessions.rejoin(host, claim.earlier, 1)
    return claim.earlier


async def _create(engine: Engine, host: Host, command: SessionNew, claim: keys.Claim, *, needs_model: bool) -> str:
    home, workspace = engine.home, resolve_workspace(host.cwd, command.workspace)
    effective = settings_in(home, workspace)
    model: str | None
    try:
        model, notices = choose_model(home, effective.settings, command.model)
    except YuukiError as error:
        if needs_model or error.code != "no_model":
            raise
        model, notices = None, []
    if notices and model and engine.daemon and host.variables is None:
        model, notices = await _model_for_device(engine, effective.settings, model, notices)
    mode = effective.mode(command.mode)
    if mode != (command.mode or effective.settings.mode):
        notices.append(
            Notice(
                kind="settings",
                text=N_("{project_file} limits this workspace to {mode} mode.").format(
                    project_file=effective.limited_by or PROJECT_FILE, mode=mode
                ),
            )
        )
    if mode == "full" and not host.admin:
        mode = "ask"
        notices.append(Notice(kind="settings", text=N_("Only an admin may use full mode, so this session asks.")))
    if effective.ignored:
        text = N_("Ignored in {project_file}, which can only tighten: {ignored}.").format(
            project_file=PROJECT_FILE, ignored=", ".join(effective.ignored)
        )
        notices.append(Notice(kind="settings", text=text))
    extra_dirs = [resolve_workspace(host.cwd, path) for path in command.extra_dirs]
    if missing := next((path for path in extra_dirs if not os.path.isdir(path)), None):
        raise YuukiError("missing_workspace", N_("The extra folder {missing} does not exist.").format(missing=missing))
    fixed = SessionOptions(
        instructions=command.instructions,
        tools=_narrowed_to(command.tools),
        rules=command.rules,
        extra_dirs=extra_dirs,
        budget=command.budget,
    )
    record = Session(
        title=command.title, workspace=workspace, model=model, mode=mode, activity="idle", reasoning=command.reasoning
    )
    if not command.worktree:
        return await _save(engine, host, record, fixed, notices, claim)
    from yuuki_runtime.engine.worktrees.making import new_worktree

    async with new_worktree(home, workspace) as (worktree, inside):
        text = N_("Working in {inside}, on the new branch {branch}. Uncommitted changes are not in it.").format(
            inside=inside, branch=worktree.branch
        )
        notices.append(Notice(kind="worktree", text=text))
        return await _save(engine, host, replace(record, workspace=inside, worktree=worktree), fixed, notices, claim)


async def _save(
    engine: Engine, host: Host, record: Session, fixed: SessionOptions, notices: list[Notice], claim: keys.Claim
) -> str:
    sessions = await engine.sessions()
    async with sessions.create() as (session, journal):
        session.share_environment()
        journal.put(record)
        claim.save(journal.batch(), session.id, session.id)
        if fixed != SessionOptions():
            journal.batch().add(options.save(session.id, fixed))
        for notice in notices:
            journal.put(notice)
        previous = host.last_session
        session.subscribe(host, 0)
        try:
            await journal.stored()
        except YuukiError:
            host.unsubscribe(session.id)
            host.last_session = previous
            raise
    return session.id


def choose_model(home: Home, settings: Settings, wanted: str | None) -> tuple[str, list[Notice]]:
    from yuuki_runtime.providers import catalogue

    if model := wanted or settings.model:
        catalogue.resolve(model, settings, home.settings_file)
        return model, []
    model, why = catalogue.default_model(settings, home)
    return model, [Notice(kind="model", text=N_("Using {model}, because {why}.").format(model=model, why=why))]


async def _model_for_device(
    engine: Engine, settings: Settings, default: str, notices: list[Notice]
) -> tuple[str, list[Notice]]:
    """A device brings no key, so its default may be the local model although the user works with a provider.

    With that provider's model, the device is told which key to store.
    """
    from yuuki_runtime.providers.catalogue import LOCAL

    if default.startswith(f"{LOCAL}/"):
        database = (await engine.sessions()).store.database
        lines, _following = await database.run(queries.list_sessions, None, (LATER_THAN_ALL, ""), 1)
        for line in lines.values():
            with suppress(msgspec.DecodeError, YuukiError):
                if (last := msgspec.json.decode(line, type=Session).model) and last != default:
                    text = N_("Using {model}, as your last session did.").format(model=last)
                    return choose_model(engine.home, settings, last)[0], [Notice(kind="model", text=text)]
    return default, notices


def _narrowed_to(tools: ToolList | None) -> list[str] | None:
    """Declarations alone leave a session all its other tools."""
    names = [tool for tool in tools or () if isinstance(tool, str)]
    return names if names or tools == [] else None


async def update(engine: Engine, host: Host, command: SessionUpdate) -> Accepted:
    home, sessions = engine.home, await engine.sessions()
    # A run keeps the rules that it began with.
    async with sessions.edit(command.session_id, alone=bool(command.rules), beside_jobs=True) as (session, journal):
        session.refuse_if_subagent()
        declared = None
        if command.tools is not None:
            fixed, names = (await session.options()).tools, _narrowed_to(command.tools)
            if names and set(names) != set(fixed or ()):
                raise YuukiError("invalid_command", "The names in `tools` are fixed by session.new. Give declarations.")
            declared = _declared(command.tools, fixed)
        record = journal.session
        fields: dict[str, Any] = {} if command.title is None else {"title": command.title}
        if command.reasoning:
            fields["reasoning"] = None if command.reasoning == "default" else command.reasoning
        if command.workspace:
            session.refuse_if_working()
        if command.model or command.mode or command.workspace:
            workspace = resolve_workspace(host.cwd, command.workspace or record.workspace)
            worktree = record.worktree
            if worktree and not PurePath(workspace).is_relative_to(worktree.path):
                worktree = fields["worktree"] = None
            effective = settings_in(home, workspace, worktree.origin if worktree else "")
            fields |= {"workspace": workspace, "mode": effective.mode(command.mode or record.mode)}
            if command.model:
                fields["model"] = choose_model(home, effective.settings, command.model)[0]
        if command.rules:
            extended = _with_rules(await session.options(), command.rules)
            journal.batch().add(options.save(command.session_id, extended))
        session.give(host, env=command.env, mcp_servers=command.mcp_servers)
        if declared is not None:
            session.declare_tools(host, declared)
        session.limit_children(journal.change(record, **fields).mode)
    if command.mode and (runner := engine.runner(command.session_id)):
        await runner.approvals.reconsider()
        await journal.answer_stored()
    if declared and command.session_id not in host.subscriptions:
        # A host can answer only the calls that it sees.
        await sessions.rejoin(host, command.session_id, journal.seq)
    return Accepted()


def _with_rules(chosen: SessionOptions, added: SessionRules) -> SessionOptions:
    rules = msgspec.to_builtins(chosen.rules)
    for decision, kinds in msgspec.to_builtins(added).items():
        own = rules.setdefault(decision, {})
        own |= {kind: [*dict.fromkeys([*own.get(kind, ()), *patterns])] for kind, patterns in kinds.items()}
    return replace(chosen, rules=msgspec.convert(rules, SessionRules))


def _declared(tools: ToolList, built_in: list[str] | None) -> list["HostTool"]:
    if not (declarations := [tool for tool in tools if not isinstance(tool, str)]):
        return []
    from yuuki_runtime.engine.host_tools import checked

    return checked(declarations, built_in)


async def open_session(engine: Engine, host: Host, command: SessionOpen) -> Opened:
    sessions, session_id = await engine.sessions(), command.session_id
    database = sessions.store.database
    head = await database.run(queries.head, session_id)
    if head is None:
        raise no_such_session(session_id)
    if (command.after or 0) > head.seq:
        raise YuukiError("bad_cursor", f"The session has reached only seq {head.seq}. Open it without `after`.")
    is_ours = not head.open or await sessions.recover(session_id)
    start, more = 1, False
    if command.after is None:
        start, more = await database.run(queries.page_start, session_id, sys.maxsize, command.limit)
    subscription = sessions.get(session_id).subscribe(host, command.after or start - 1)
    await subscription.catch_up(start)
    return Opened(start, more, subscription.cursor, live=True, elsewhere=not is_ours)


async def history(engine: Engine, host: Host, command: SessionHistory) -> Page:
    sessions, session_id = await engine.sessions(), command.session_id
    database, before = sessions.store.database, sys.maxsize if command.before is None else command.before
    if not await database.run(queries.last_seq, session_id):
        raise no_such_session(session_id)
    start, older = await database.run(queries.page_start, session_id, before, command.limit)
    first, more = max(start, 2), True
    while more:
        await host.outbox.drained()
        rows, more = await database.run(queries.between, session_id, first, before)
        if rows:
            session = sessions.find(session_id)
            host.outbox.send(b"".join(session.line(row) if session else row.line for row in rows))
            first = rows[-1].pos + 1
    return Page(start, older)


async def watch(engine: Engine, host: Host, command: SessionWatch) -> Accepted:
    await (await engine.sessions()).others.watch(host, command.deleted_since)
    return Accepted()


async def close(engine: Engine, host: Host, command: SessionClose) -> Accepted:
    if command.session_id in host.subscriptions and (session := (await engine.sessions()).find(command.session_id)):
        session.abandon_calls(host)
    host.unsubscribe(command.session_id)
    return Accepted()


async def list_sessions(engine: Engine, host: Host, command: SessionList) -> Sessions:
    cursor = re.fullmatch(r"([0-9]{1,18}):(\w*)", command.cursor or f"{LATER_THAN_ALL}:")
    if cursor is None:
        raise YuukiError("bad_cursor", "`cursor` must be one that session.list returned.")
    workspace = command.workspace and resolve_workspace(host.cwd, command.workspace)
    sessions = await engine.sessions()
    await sessions.recover_all()
    if command.query.strip():
        skip, limit = int(cursor[1]) if command.cursor else 0, min(command.limit, MAX_HITS)
        await sessions.update_index()
        return await _search(sessions.store, command.query, workspace, skip, limit)
    after = int(cursor[1]), cursor[2]
    lines, following = await sessions.store.database.run(queries.list_sessions, workspace, after, command.limit)
    return _listing(lines, following and f"{following[0]}:{following[1]}", [])


def _listing(lines: dict[str, bytes], cursor: str | None, hits: list[Hit]) -> Sessions:
    damaged = [session_id for session_id, line in lines.items() if not queries.is_intact(line)]
    intact = [msgspec.Raw(line[:-1]) for session_id, line in lines.items() if session_id not in damaged]
    return Sessions(intact, cursor, [hit for hit in hits if hit.session_id not in damaged], damaged)


async def _search(store: Store, query: str, workspace: str | None, skip: int, limit: int) -> Sessions:
    from yuuki_runtime.store import search

    found = await store.database.run(search.find, query, workspace, skip, limit + 1)
    sizes = accumulate(len(hit.session_line) for hit in found[:limit])
    hits = [hit for hit, size in zip(found, sizes, strict=False) if size <= queries.PAGE_BYTES]
    return _listing(
        {hit.session_id: hit.session_line for hit in hits},
        f"{skip + len(hits)}:" if len(found) > len(hits) else None,
        [Hit(hit.session_id, record_id(hit.session_id, hit.pos), hit.snippet) for hit in hits],
    )


async def read_artifact(engine: Engine, host: Host, command: ArtifactRead) -> ArtifactPage:
    store = (await engine.sessions()).store
    shortest = LONGEST_CHARACTER_BYTES if command.encoding == "utf-8" else 1
    length = min(max(command.length, shortest), ARTIFACT_PAGE_BYTES)
    digest = images.digest_in(command.artifact_id)
    image = await store.database.run(images.page, digest, command.offset, length) if digest else None
    data, size = image or store.artifacts.read(command.artifact_id, command.offset, length)
    end = command.offset + len(data)
    if command.encoding == "base64":
        text = base64.b64encode(data).decode()
    else:
        # A character that the page would split is left for the next one.
        text, used = codecs.utf_8_decode(data, "replace", end >= size)
        end = command.offset + used
    return ArtifactPage(text, command.offset, end if end < size else None, size)


async def query_usage(engine: Engine, host: Host, command: UsageQuery) -> UsageReport:
    workspace = command.workspace and resolve_workspace(host.cwd, command.workspace)
    return await (await engine.sessions()).store.database.run(usage.report, command, workspace)


async def list_grants(engine: Engine, host: Host, command: GrantList) -> Grants:
    sessions = await engine.sessions()
    workspace = command.workspace and resolve_workspace(host.cwd, command.workspace)
    if command.session_id:
        workspace = (await sessions.stored(command.session_id)).project
    page = await sessions.store.database.run(grants.listed, workspace, command.session_id, command.cursor or 0)
    return Grants(page, int(page[-1].id[1:]) if len(page) == grants.PAGE else None)


async def revoke_grant(engine: Engine, host: Host, command: GrantRevoke) -> Accepted:
    database = (await engine.sessions()).store.database
    if not await database.run(grants.revoke, command.grant_id):
        raise YuukiError("not_found", N_("There is no grant {grant_id!r}.").format(grant_id=command.grant_id))
    await database.sync()
    return Accepted()
