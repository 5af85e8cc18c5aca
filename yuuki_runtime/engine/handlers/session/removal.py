import time
from contextlib import AsyncExitStack, suppress

import msgspec
from msgspec.structs import replace

from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.sessions import Sessions
from yuuki_runtime.engine.settings import resolve_workspace
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SessionDelete, SessionPrune
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Session, Worktree, decode_record
from yuuki_runtime.protocol.results import Deleted, KeptWorktree, Pruned
from yuuki_runtime.store import children, deletion, queries
from yuuki_runtime.store.errors import StoreError

SECONDS_PER_DAY = 86_400
MAX_LISTED = 10_000
MAX_KEPT_LISTED = 200
# Each transaction waits for the disk, and other sessions wait for it.
PRUNED_TOGETHER = 50


@handles(SessionDelete)
async def delete(connection: Connection, command: SessionDelete) -> Deleted:
    sessions = await connection.engine.sessions()
    family = await _family(sessions, command.session_id)
    worktrees = await _worktrees_of(sessions, family)
    await _delete(connection, sessions, [command.session_id])
    obstacle = await sessions.erase_deleted()
    kept = await _release(connection, worktrees, family)
    if obstacle:
        raise _not_erased(f"The session {command.session_id} is deleted, but its", obstacle, kept)
    return Deleted(kept)


@handles(SessionPrune)
async def prune(connection: Connection, command: SessionPrune) -> Pruned:
    sessions = await connection.engine.sessions()
    store, workspace = sessions.store, command.workspace and resolve_workspace(connection.cwd, command.workspace)
    cutoff = time.time() - command.older_than_days * SECONDS_PER_DAY
    # Sorted, so that two prunes take their sessions in the same order.
    old = sorted(await store.database.run(deletion.last_changed_before, int(cutoff * 1e6), workspace))
    pruned, leaving, freed, worktrees = [], [], 0, []
    for start in range(0, len(old), PRUNED_TOGETHER):
        group, holdings = old[start : start + PRUNED_TOGETHER], {}
        for session_id in group:
            family = await _family(sessions, session_id)
            sizes = [await store.database.run(deletion.stored_bytes, x, store.artifacts.folder(x)) for x in family]
            holdings[session_id] = family, sum(sizes), await _worktrees_of(sessions, family)
        for session_id in group if command.dry_run else await _delete(connection, sessions, group, cutoff):
            family, size, worktree = holdings[session_id]
            leaving += family
            pruned.append(session_id)
            freed += size
            worktrees += worktree
    obstacle = await sessions.erase_deleted() if pruned and not command.dry_run else None
    kept = await _release(connection, worktrees, leaving, dry_run=command.dry_run)
    if obstacle:
        raise _not_erased(f"{len(pruned)} session(s) are deleted, but their", obstacle, kept)
    return Pruned(pruned[:MAX_LISTED], len(pruned), freed, kept[:MAX_KEPT_LISTED])


async def _family(sessions: Sessions, session_id: str) -> list[str]:
    return [session_id, *await sessions.store.database.run(children.of_session, session_id)]


async def _worktrees_of(sessions: Sessions, ids: list[str]) -> list[Worktree]:
    return [worktree for session_id in ids for worktree in await _worktree_of(sessions, session_id)]


async def _worktree_of(sessions: Sessions, session_id: str) -> list[Worktree]:
    found = await sessions.store.database.run(queries.record, session_id, 1)
    with suppress(msgspec.DecodeError):
        if found and isinstance(session := decode_record(found[0]), Session) and session.worktree:
            return [session.worktree]
    return []


async def _release(
    connection: Connection, worktrees: list[Worktree], leaving: list[str], *, dry_run: bool = False
) -> list[KeptWorktree]:
    if not worktrees:
        return []
    from yuuki_runtime.engine.worktrees.release import release

    store = (await connection.engine.sessions()).store
    return await release(connection.engine.home, store, worktrees, leaving, dry_run=dry_run)


def _not_erased(whose: str, obstacle: StoreError, kept: list[KeptWorktree]) -> YuukiError:
    """An error, because every host shows one, and no script may take the text for gone."""
    message = (
        f"{whose} text may still be in the store's files: {obstacle.cause}. "
        "Yuuki keeps trying to erase it, also each time that it starts."
    )
    return YuukiError("not_erased", "\n".join([message, *(worktree.text for worktree in kept[:MAX_KEPT_LISTED])]))


async def _delete(connection: Connection, sessions: Sessions, ids: list[str], cutoff: float | None = None) -> list[str]:
    """Returns those that went. With a `cutoff`, any that are busy, gone or used since then are passed over."""
    store, going = sessions.store, {}
    async with AsyncExitStack() as held:
        for session_id in ids:
            try:
                live, journal = await held.enter_async_context(sessions.edit(session_id, alone=True))
                live.refuse_if_subagent()
                theirs = await store.database.run(children.of_session, session_id)
                family = [await held.enter_async_context(sessions.edit(child, alone=True)) for child in theirs]
            except YuukiError as error:
                if cutoff is None or error.code not in ("busy", "not_found"):
                    raise
            else:
                if cutoff is None or journal.session.times["updated"] <= cutoff * 1000:
                    for member, its in (live, journal), *family:
                        going[member.id] = member, replace(its.session, seq=its.seq + 1, removed="deleted")
        await store.database.run(deletion.delete_sessions, store.database.reserve, list(going))
        for live, farewell in going.values():
            line = codec.encode_line(farewell)
            live.tell([(farewell, line)])
            for subscription in live.subscriptions:
                subscription.end_with(line)
            live.journal = live.runner = None
            sessions.unstored.remove(live.id)
            sessions.desks.pop(live.id, None)
            connection.engine.forget(live.id)
            for host in connection.engine.connections:
                host.unsubscribe(live.id)
    return [session_id for session_id in ids if session_id in going]
