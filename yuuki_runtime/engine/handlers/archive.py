"""Commands on whole histories: forking, exporting, importing, deleting, and dropping a record from one."""

import asyncio
import io
import os
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from itertools import chain

import msgspec
from msgspec.structs import replace

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.truncation import json_size
from yuuki_runtime.archive.copying import (
    Entry,
    artifact_ids,
    moved_id,
    read_attachments,
    read_session,
    run_of,
    save_copy,
)
from yuuki_runtime.archive.jsonl import Import, export_lines
from yuuki_runtime.archive.markdown import markdown_lines
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.sessions import Editing, Sessions
from yuuki_runtime.engine.settings import resolve_workspace, settings_in, settings_of_user
from yuuki_runtime.language import N_, joined
from yuuki_runtime.protocol.commands import (
    RecordDrop,
    SessionDelete,
    SessionExport,
    SessionFork,
    SessionImport,
    SessionPrune,
)
from yuuki_runtime.protocol.conversation import AssistantTurn, Call, CallResult, Turn
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import FIELD_BYTES
from yuuki_runtime.protocol.records import Record, Run, Session, Worktree, decode_record, locate, record_id
from yuuki_runtime.protocol.results import Accepted, Deleted, Exported, KeptWorktree, Pruned, SessionRef
from yuuki_runtime.protocol.status import is_open
from yuuki_runtime.sandbox.temp import remove_temps, share_temp, temps_folder
from yuuki_runtime.store import deletion, queries, turns
from yuuki_runtime.store.artifacts import Artifacts
from yuuki_runtime.store.errors import StoreError
from yuuki_runtime.store.store import new_session_id

SECONDS_PER_DAY = 86_400
MAX_LISTED = 10_000
MAX_KEPT_LISTED = 200
# Each transaction waits for the disk, and other sessions wait for it.
PRUNED_TOGETHER = 50


async def fork(engine: Engine, host: Host, command: SessionFork) -> SessionRef:
    if command.before and command.run_id is None:
        raise YuukiError("invalid_command", N_("To fork before a run, say which run."))
    sessions = await engine.sessions()
    await sessions.recover(command.session_id)
    store = sessions.store
    session, entries = await read_session(store, command.session_id)
    runs = [record for record, _ in entries if isinstance(record, Run)]
    left_out = {run.id for run in _runs_left_out(runs, command)}
    kept = [entry for entry in entries if run_of(entry.record) not in left_out and not is_open(entry.record)]
    fork_id = new_session_id()
    title = session.title if command.title is None else command.title
    # What the copied runs cost stays with the session that paid for it.
    own = replace(session, title=title, parent_id=session.id, parent_tool_id=None, usage=None, context=None)
    with store.artifacts.discarded_on_error(fork_id):
        for artifact_id in artifact_ids(kept):
            await asyncio.to_thread(store.artifacts.copy, artifact_id, moved_id(artifact_id, fork_id))
        line = await save_copy(store, fork_id, own, kept, await read_attachments(store, kept))
    share_temp(str(engine.home.data), session.id, fork_id)
    sessions.others.tell_watchers(fork_id, line)
    return SessionRef(fork_id)


def _runs_left_out(runs: list[Run], command: SessionFork) -> list[Run]:
    first_open = next((index for index, run in enumerate(runs) if is_open(run)), len(runs))
    if command.run_id is None:
        return runs[first_open:]
    index = next((index for index, run in enumerate(runs) if run.id == command.run_id), None)
    if index is None:
        raise YuukiError("not_found", N_("The session has no run {run_id!r}.").format(run_id=command.run_id))
    kept = index if command.before else index + 1
    if kept > first_open:
        raise YuukiError("busy", N_("That run has not ended. Wait for it, or fork before it."))
    return runs[kept:]


async def export(engine: Engine, host: Host, command: SessionExport) -> Exported:
    sessions = await engine.sessions()
    # A full disk is a reason to export. What stays open is settled on import.
    with suppress(StoreError):
        await sessions.recover(command.session_id)
    artifacts = sessions.store.artifacts
    session, entries = await read_session(sessions.store, command.session_id)
    if command.format == "jsonl":
        lines = export_lines(session, entries, artifacts, await read_attachments(sessions.store, entries))
    else:
        lines = markdown_lines(session, entries)
    return await asyncio.to_thread(_deliver, lines, artifacts, f"{session.id}-1", command.format)


def _deliver(lines: Iterator[bytes], artifacts: Artifacts, record_id: str, kind: str) -> Exported:
    head = bytearray()
    while len(head) <= FIELD_BYTES and (line := next(lines, None)) is not None:
        head += line
    if json_size(text := head.decode()) <= FIELD_BYTES and len(head) <= FIELD_BYTES:
        return Exported(text, None, len(head))
    # Under the earlier export's id, a host still paging through that one would get a mix of the two.
    artifacts.discard(record_id, kind)
    artifact_id = f"{record_id}.{kind}_{os.urandom(4).hex()}"
    return Exported(None, artifact_id, artifacts.extend(artifact_id, chain([bytes(head)], lines)))


async def import_session(engine: Engine, host: Host, command: SessionImport) -> SessionRef:
    if (command.path is None) == (command.text is None):
        raise YuukiError("invalid_command", "session.import needs either `path` or `text`.")
    home, sessions, session_id = engine.home, await engine.sessions(), new_session_id()
    workspace = command.workspace and resolve_workspace(host.cwd, command.workspace)
    # A file must not be able to hand itself a looser mode than the user's own.
    settings = (settings_in(home, workspace) if workspace else settings_of_user(home)).capped_at_default()
    reader = Import(command.path or N_("The text"), session_id, sessions.store.artifacts)
    with sessions.store.artifacts.discarded_on_error(session_id):
        if command.text is not None:
            session, entries = await asyncio.to_thread(reader.read, io.BytesIO(command.text.encode()))
        else:
            path = resolve_workspace(host.cwd, command.path)
            session, entries = await asyncio.to_thread(_read_file, reader, path, str(sessions.store.database.path))
        own = replace(session, workspace=workspace or session.workspace, mode=settings.mode(session.mode))
        # Nor may it name a worktree, which deleting the session would remove.
        own = replace(own, parent_id=None, parent_tool_id=None, removed=None, worktree=None)
        line = await save_copy(sessions.store, session_id, own, entries, reader.attachments)
    sessions.others.tell_watchers(session_id, line)
    await sessions.recover(session_id)
    return SessionRef(session_id)


def _read_file(reader: Import, path: str, database: str) -> tuple[Session, list[Entry]]:
    if not os.path.exists(path):
        raise YuukiError("bad_import", N_("{path} does not exist.").format(path=path))
    # Closing any descriptor of the store's own files would drop this process's locks on them.
    if not os.path.isfile(path) or path.startswith(database):
        raise YuukiError("bad_import", N_("{path} is not a file that Yuuki exported.").format(path=path))
    try:
        with open(path, "rb") as file:
            return reader.read(file)
    except OSError as error:
        raise YuukiError(
            "bad_import", N_("{path}: {reason}. Nothing was imported.").format(path=path, reason=error.strerror)
        ) from None


async def delete(engine: Engine, host: Host, command: SessionDelete) -> Deleted:
    sessions = await engine.sessions()
    family = await _family(sessions, command.session_id)
    worktrees = await _worktrees_of(sessions, family)
    await _delete(engine, sessions, [command.session_id])
    obstacle = await sessions.erase_deleted()
    await _remove_caches(engine, family)
    await _remove_temps(engine, family)
    kept = await _release(engine, worktrees, family)
    if obstacle:
        raise _not_erased(
            N_("The session {session_id} is deleted, but its").format(session_id=command.session_id), obstacle, kept
        )
    return Deleted(kept)


async def prune(engine: Engine, host: Host, command: SessionPrune) -> Pruned:
    sessions = await engine.sessions()
    store, workspace = sessions.store, command.workspace and resolve_workspace(host.cwd, command.workspace)
    cutoff = time.time() - command.older_than_days * SECONDS_PER_DAY
    # Sorted, so that two prunes take their sessions in the same order.
    old = sorted(await store.database.run(deletion.last_changed_before, int(cutoff * 1e6), workspace))
    pruned, leaving, freed, worktrees = [], [], 0, []
    for start in range(0, len(old), PRUNED_TOGETHER):
        group, holdings = old[start : start + PRUNED_TOGETHER], {}
        for session_id in group:
            family = await _family(sessions, session_id)
            holdings[session_id] = family, await _worktrees_of(sessions, family)
        for session_id in group if command.dry_run else await _delete(engine, sessions, group, cutoff):
            family, worktree = holdings[session_id]
            leaving += family
            pruned.append(session_id)
            worktrees += worktree
    if pruned:
        freed = await store.database.run(deletion.freed_bytes, store.artifacts, leaving)
        freed += await _remove_caches(engine, leaving, dry_run=command.dry_run)
        freed += await _remove_temps(engine, leaving, dry_run=command.dry_run)
    obstacle = await sessions.erase_deleted() if pruned and not command.dry_run else None
    kept = await _release(engine, worktrees, leaving, dry_run=command.dry_run)
    if obstacle:
        raise _not_erased(N_("{count} session(s) are deleted, but their").format(count=len(pruned)), obstacle, kept)
    return Pruned(pruned[:MAX_LISTED], len(pruned), freed, kept[:MAX_KEPT_LISTED], len(kept[MAX_KEPT_LISTED:]))


async def _remove_caches(engine: Engine, leaving: list[str], *, dry_run: bool = False) -> int:
    from yuuki_runtime.sandbox.caches import remove_caches

    in_use = await (await engine.sessions()).store.database.run(deletion.workspaces, leaving)
    return await asyncio.to_thread(remove_caches, str(engine.home.data), in_use, dry_run=dry_run)


async def _remove_temps(engine: Engine, leaving: list[str], *, dry_run: bool = False) -> int:
    """Also those of sessions whose deletion a crash cut short."""
    data = str(engine.home.data)
    # Listed first, so that a session which another process makes meanwhile is not taken for deleted.
    names = os.listdir(temps_folder(data)) if os.path.isdir(temps_folder(data)) else []
    stored = await (await engine.sessions()).store.database.run(deletion.existing, names)
    return await asyncio.to_thread(remove_temps, data, names, {*stored} - {*leaving}, dry_run=dry_run)


async def _family(sessions: Sessions, session_id: str) -> list[str]:
    return [session_id, *await sessions.store.database.run(queries.children_of, session_id)]


async def _worktrees_of(sessions: Sessions, ids: list[str]) -> list[Worktree]:
    return [worktree for session_id in ids for worktree in await _worktree_of(sessions, session_id)]


async def _worktree_of(sessions: Sessions, session_id: str) -> list[Worktree]:
    found = await sessions.store.database.run(queries.record, session_id, 1)
    with suppress(msgspec.DecodeError):
        if found and isinstance(session := decode_record(found[0]), Session) and session.worktree:
            return [session.worktree]
    return []


async def _release(
    engine: Engine, worktrees: list[Worktree], leaving: list[str], *, dry_run: bool = False
) -> list[KeptWorktree]:
    if not worktrees:
        return []
    from yuuki_runtime.engine.worktrees.release import release

    store = (await engine.sessions()).store
    return await release(engine.home, store, worktrees, leaving, dry_run=dry_run)


def _not_erased(whose: str, obstacle: StoreError, kept: list[KeptWorktree]) -> YuukiError:
    """An error, because every host shows one, and no script may take the text for gone."""
    message = N_(
        "{whose} text may still be in the store's files: {cause}. Yuuki keeps trying to erase it, also each"
        " time that it starts."
    ).format(whose=whose, cause=obstacle.cause)
    lines = [message, *(worktree.text for worktree in kept[:MAX_KEPT_LISTED])]
    if omitted := len(kept[MAX_KEPT_LISTED:]):
        lines.append(
            N_("Keeping {count} more. In a project, `git branch --list 'yuuki-*'` names them.").format(count=omitted)
        )
    return YuukiError("not_erased", joined("\n", lines))


async def _delete(engine: Engine, sessions: Sessions, ids: list[str], cutoff: float | None = None) -> list[str]:
    """Returns those that went. With a `cutoff`, any that are busy, gone or used since then are passed over."""
    store = sessions.store
    going: dict[str, Editing] = {}
    async with AsyncExitStack() as held:
        for session_id in ids:
            try:
                held_session, journal = await held.enter_async_context(sessions.edit(session_id, alone=True))
                held_session.refuse_if_subagent()
                theirs = await store.database.run(queries.children_of, session_id)
                family = [await held.enter_async_context(sessions.edit(child, alone=True)) for child in theirs]
            except YuukiError as error:
                if cutoff is None or error.code not in ("busy", "not_found"):
                    raise
            else:
                if cutoff is None or journal.session.times["updated"] <= cutoff * 1000:
                    going |= {each[0].id: each for each in [(held_session, journal), *family]}
        await store.database.run(deletion.delete_sessions, store.database.reserve, list(going))
        for member, _ in going.values():
            member.mark_deleted()
            engine.forget(member.id)
    await asyncio.to_thread(_remove_drafts, engine, list(going))
    return [session_id for session_id in ids if session_id in going]


def _remove_drafts(engine: Engine, session_ids: list[str]) -> None:
    """No terminal will open those sessions again, so none would ever remove them."""
    for path in engine.home.draft_files(session_ids):
        with suppress(OSError):
            path.unlink()


async def drop(engine: Engine, host: Host, command: RecordDrop) -> Accepted:
    sessions = await engine.sessions()
    async with sessions.edit_around(command.record_id, alone=True) as (_, journal):
        record, turn = await journal.find(Record, command.record_id)
        if turn is None:
            raise YuukiError(
                "invalid_command", N_("Only what the model gets can be dropped: a message, a call or a summary.")
            )
        if record.removed:
            return Accepted()
        stored = await journal.store.database.run(turns.every, journal.session_id)
        changes = _changes(stored, locate(command.record_id)[1], turn)
        # All are looked up first, so that they share one transaction.
        records = [await _at(journal, pos) for pos in changes]
        for changed, rest in zip(records, changes.values(), strict=True):
            journal.change(changed, rest, removed=None if rest else "dropped")
    return Accepted()


async def _at(journal: Journal, pos: int) -> Record:
    return (await journal.find(Record, record_id(journal.session_id, pos)))[0]


def _changes(stored: dict[int, Turn], pos: int, turn: Turn) -> dict[int, Turn | None]:
    """A call and its result go together. None drops a record, and a turn is what remains of one."""
    changes: dict[int, Turn | None] = {pos: None}
    if isinstance(turn, AssistantTurn):
        for later in (later for later in stored if later > pos):
            if not isinstance(result := stored[later], CallResult) or not result.call_id:
                break
            changes[later] = None
    elif isinstance(turn, CallResult) and turn.call_id:
        at, caller = next((at, t) for at, t in reversed(stored.items()) if at < pos and isinstance(t, AssistantTurn))
        blocks = [block for block in caller.blocks if not (isinstance(block, Call) and block.id == turn.call_id)]
        changes[at] = replace(caller, blocks=blocks)
    return changes
