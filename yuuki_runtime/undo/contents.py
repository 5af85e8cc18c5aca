"""Stores and reads the saved contents of files, and keeps their total within `undo.max_bytes`.

The digest of a content that holds a secret is sealed on its way into the store, and unsealed on its way out.
"""

import logging
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace

import anyio
from anyio import to_thread

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.permissions import Guard
from yuuki_runtime.config import sealing
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.needs import Need, RunCommand, Verdict
from yuuki_runtime.protocol.records import Notice
from yuuki_runtime.store import undo, undo_space
from yuuki_runtime.store.compression import difference
from yuuki_runtime.store.database import Database
from yuuki_runtime.store.undo import MASKED, Change, UndoUpdate
from yuuki_runtime.tools.base import Action, ToolResult
from yuuki_runtime.undo import states

# A smaller content is not worth the search for a base.
SMALLEST_DIFFERENCE_BYTES = 1024
NAMED_RUNS = 5
_BATCH_BYTES = 4 * 1024 * 1024


class ExpiredError(OSError):
    def __init__(self) -> None:
        super().__init__("the saved content is no longer kept")


async def load(database: Database, digest: bytes) -> bytes:
    """Raises `SecretsNeededError`, `ExpiredError`, or a plain `OSError` if the content is damaged."""
    if sealing.is_sealed(digest):
        raise states.SecretsNeededError(set())
    data, base = await database.run(_content, digest)
    if not data:
        raise ExpiredError
    return await to_thread.run_sync(states.unpacked, data, digest, base)


async def load_batch(database: Database, digests: Iterable[bytes]) -> dict[bytes, bytes]:
    """The first few MiB of them, at far less cost than one by one. `load` has the rest, or says what is wrong."""

    def read(db: sqlite3.Connection) -> dict[bytes, undo.StoredContent]:
        found, room = {}, _BATCH_BYTES
        for digest in digests:
            stored = found[digest] = _content(db, digest)
            if (room := room - sum(map(len, stored))) < 0:
                break
        return found

    def unpack(stored: dict[bytes, undo.StoredContent]) -> dict[bytes, bytes]:
        found, room = {}, _BATCH_BYTES
        for digest, (data, base) in stored.items():
            with suppress(OSError):
                found[digest] = states.unpacked(data, digest, base)
                if (room := room - len(found[digest])) < 0:
                    break
        return found

    return await to_thread.run_sync(unpack, await database.run(read), abandon_on_cancel=True)


async def save(database: Database, session_id: str, pos: int, update: UndoUpdate) -> None:
    """Stores each content as its difference from what its path held before, where that pays."""
    earlier = update.earlier | {change.new.digest: change.old.digest for change in update.changes}
    for digest, whole in update.contents.items():
        before = earlier.get(digest)
        if not before or before == digest or len(whole) < SMALLEST_DIFFERENCE_BYTES or whole.startswith(MASKED):
            continue
        base = await database.run(undo.base_for, digest, before, update.contents.get(before))
        if base and (data := await to_thread.run_sync(difference, whole, base[1])):
            update.differences[digest] = base[0], data
    await database.run(_save, session_id, pos, update)


def _save(db: sqlite3.Connection, session_id: str, pos: int, update: UndoUpdate) -> None:
    names = {digest: states.stored_name(digest, content) for digest, content in update.contents.items()}
    stored = copy(update)
    stored.contents = {names[digest]: content for digest, content in update.contents.items()}
    stored.changes = [
        _with_digests(x, lambda digest: names.get(digest) or _name_of(db, digest)) for x in update.changes
    ]
    undo.save(db, session_id, pos, stored)


def changes(db: sqlite3.Connection, session_id: str, positions: Iterable[int]) -> dict[int, list[Change]]:
    """By step. A digest whose key is missing stays sealed."""
    found = undo.changes(db, session_id, positions)
    return {pos: [_with_digests(change, sealing.unsealed) for change in found[pos]] for pos in found}


def masked(db: sqlite3.Connection, digests: Iterable[bytes]) -> list[bytes]:
    return [digest for digest in digests if undo.is_masked(db, _name_of(db, digest))]


def _content(db: sqlite3.Connection, digest: bytes) -> undo.StoredContent:
    return undo.content(db, _name_of(db, digest))


def _name_of(db: sqlite3.Connection, digest: bytes) -> bytes:
    """That of its best copy. A whole one needs no secret, and a sealed one is newer than another masked one."""
    if undo.is_masked(db, digest) is False:
        return digest
    return next((name for name in sealing.every_seal(digest) if undo.is_masked(db, name)), digest)


def _with_digests(change: Change, convert: Callable[[bytes], bytes]) -> Change:
    old, new = (x._replace(digest=convert(x.digest)) if x.kind in ("file", "link") else x for x in change[1:3])
    return change._replace(old=old, new=new)


def capped(guard: Guard, journal: Journal, max_bytes: int) -> Guard:
    """Makes room after each call for which `guard` may have saved something."""

    def wrap(need: Need, verdict: Verdict, action: Action) -> Action:
        guarded = guard(need, verdict, action)

        async def perform() -> ToolResult:
            result = await guarded.perform()
            # The call has had its effect, so neither a cancel nor a failure in here may cost its result.
            with anyio.CancelScope(shield=True):
                try:
                    await _make_room(journal, max_bytes)
                except YuukiError as error:
                    logging.warning("Old copies of files were not removed: %r", error)
            return result

        saves = action.intent or (isinstance(need, RunCommand) and not verdict.read_only)
        return replace(guarded, perform=perform) if saves else guarded

    return wrap


async def _make_room(journal: Journal, max_bytes: int) -> None:
    if runs := await journal.store.database.run(undo_space.trim, journal.session_id, max_bytes):
        more = N_(" and {count} earlier").format(count=len(runs) - NAMED_RUNS) if len(runs) > NAMED_RUNS else ""
        text = N_(
            "Saved files no longer fit in undo.max_bytes ({max_bytes:,}), so the oldest copies are being"
            " removed. These runs can no longer be wholly undone: {runs}{more}. The chat is kept. A preview of"
            " a rewind always shows what has expired."
        ).format(max_bytes=max_bytes, runs=", ".join(runs[:NAMED_RUNS]), more=more)
        journal.put(Notice(kind="settings", text=text, run_id=journal.acting_call().run_id))
