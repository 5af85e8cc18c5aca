"""Deletes sessions, and then erases what they held. Each function runs on the database's thread.

Deleting is one small transaction, which leaves a row in `erasures`. Erasing can be cut off anywhere and begun again,
and on a full disk it goes in small steps.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, repeat

from yuuki_runtime.store import snapshots, undo, undo_space
from yuuki_runtime.store.artifacts import Artifacts
from yuuki_runtime.store.database import Database
from yuuki_runtime.store.errors import LogInUseError
from yuuki_runtime.store.reserve import Reserve, empty_log

# Rows or pages in one step of an erasure.
SMALL_STEP, LARGE_STEP = 16, 1 << 24
LOG_ATTEMPTS = 50
# How long the id of a deleted session is kept, for hosts that were away.
DELETION_KEPT_DAYS = 30
# What a record takes besides its text, and how much larger a text is in the search's tables.
RECORD_ROW_BYTES, SEARCH_FACTOR = 120, 1.5
# Each table that holds something of a session, with its primary key.
_TABLES = {
    "records": "number",
    "keys": "key",
    "session_options": "session_id",
    "grants": "number",
    "image_uses": "session_id, digest",
    **undo.TABLES,
}
_NOTE_DELETION = """
    INSERT OR REPLACE INTO deletions (session_id, seq, deleted)
    SELECT id, (SELECT coalesce(max(seq), 0) + 1 FROM records WHERE session_id = id), ?2
    FROM sessions WHERE id = ?1 AND parent IS NULL
"""


def last_changed_before(db: sqlite3.Connection, microseconds: int, workspace: str | None) -> list[str]:
    sql = """SELECT id FROM sessions
        WHERE updated < ?1 AND owner IS NULL AND parent IS NULL AND (?2 IS NULL OR ?2 IN (workspace, origin))"""
    return [found for (found,) in db.execute(sql, (microseconds, workspace))]


def workspaces(db: sqlite3.Connection, except_of: list[str]) -> list[str]:
    sql = "SELECT DISTINCT workspace FROM sessions WHERE id NOT IN (SELECT value FROM json_each(?))"
    return [found for (found,) in db.execute(sql, (json.dumps(except_of),))]


def existing(db: sqlite3.Connection, ids: list[str]) -> list[str]:
    sql = "SELECT id FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
    return [found for (found,) in db.execute(sql, (json.dumps(ids),))]


def freed_bytes(db: sqlite3.Connection, artifacts: Artifacts, ids: list[str]) -> int:
    """What erasing these sessions frees. Indexes are estimated."""
    theirs = "session_id IN (SELECT value FROM json_each(?1))"
    sql = f"""SELECT
        (SELECT total(length(line) + {RECORD_ROW_BYTES}) + total(length(private)) FROM records WHERE {theirs})
        + (SELECT total(length(CAST(text AS BLOB))) * {SEARCH_FACTOR} FROM search
            WHERE rowid IN (SELECT number FROM records WHERE {theirs}))
        + (SELECT total(length(data)) FROM images WHERE digest IN (
            SELECT digest FROM image_uses WHERE {theirs} EXCEPT SELECT digest FROM image_uses WHERE NOT {theirs}))"""
    size = int(db.execute(sql, (json.dumps(ids),)).fetchone()[0]) + undo_space.freed_bytes(db, ids)
    for session_id in ids:
        with suppress(FileNotFoundError):
            size += artifacts.transcript(session_id).stat().st_size
        with suppress(FileNotFoundError), os.scandir(artifacts.folder(session_id)) as entries:
            size += sum(entry.stat().st_size for entry in entries)
        for spare in artifacts.spares(session_id).glob("*/*"):
            with suppress(FileNotFoundError):
                size += spare.lstat().st_size
    return size


def delete_sessions(db: sqlite3.Connection, reserve: Reserve, ids: list[str]) -> None:
    reserve.transact(db, partial(_mark_deleted, db, ids))


def _mark_deleted(db: sqlite3.Connection, ids: list[str]) -> None:
    db.execute("BEGIN IMMEDIATE")
    with db:
        now = time.time_ns() // 1_000_000
        db.execute("DELETE FROM deletions WHERE deleted < ?", (now - DELETION_KEPT_DAYS * 86_400_000,))
        db.executemany(_NOTE_DELETION, zip(ids, repeat(now)))
        db.executemany("DELETE FROM sessions WHERE id = ?", zip(ids))
        db.executemany("INSERT INTO erasures (session_id) VALUES (?)", zip(ids))


def erase(db: sqlite3.Connection, database: Database, artifacts: Artifacts) -> None:
    """Leave nothing of any deleted session in the store's files. Raises if that could not be finished."""
    if not (ids := [found for (found,) in db.execute("SELECT session_id FROM erasures")]):
        return
    import shutil

    reserve = database.reserve
    try:
        # They go first, since that makes room.
        for session_id in ids:
            artifacts.transcript(session_id).unlink(missing_ok=True)
            for folder in artifacts.folder(session_id), artifacts.spares(session_id):
                with suppress(FileNotFoundError):
                    shutil.rmtree(folder)
    finally:
        reserve.spend(partial(_erase, db, ids, None), partial(_erase, db, ids, reserve))
    reserve.spend(partial(_clean_files, db, database, ids))
    reserve.adjust()


def _erase(db: sqlite3.Connection, ids: list[str], short: Reserve | None) -> None:
    """If space is `short`, each step is a small transaction, and room is made before it."""
    size = SMALL_STEP if short else LARGE_STEP

    def in_steps(steps: Iterator[None]) -> None:
        if short:
            short.make_room(db)
        db.execute("BEGIN IMMEDIATE")
        with db:
            for _ in steps:
                if short:
                    db.commit()
                    short.make_room(db)
                    db.execute("BEGIN IMMEDIATE")

    in_steps(_unindex(db, ids, size))
    in_steps(_merge_index(db, size))
    # Zeroing each freed page would take as much log as the sessions had data, and those pages are cut off next.
    db.execute("PRAGMA secure_delete = FAST")
    try:
        in_steps(_delete_rows(db, ids, size))
        for _ in range(0, db.execute("PRAGMA freelist_count").fetchone()[0], size):
            if short:
                short.make_room(db)
            db.executescript(f"PRAGMA incremental_vacuum({size})")
    finally:
        db.execute("PRAGMA secure_delete = ON")


def _clean_files(db: sqlite3.Connection, database: Database, ids: list[str]) -> None:
    """The rows are gone by now, but the log and the pages' gaps may have copies."""
    from yuuki_runtime.store.page_gaps import zero_gaps

    for _ in range(LOG_ATTEMPTS):
        if not empty_log(db):
            break
        db.execute("BEGIN IMMEDIATE")
        with db:
            # Another process may have committed in between.
            if database.reserve.log_bytes():
                continue
            zero_gaps(db, database.descriptor)
            db.executemany("DELETE FROM erasures WHERE session_id = ?", zip(ids))
        # Only for the space.
        empty_log(db)
        return
    raise LogInUseError


def _unindex(db: sqlite3.Connection, ids: list[str], size: int) -> Iterator[None]:
    indexed = "SELECT number, session_id FROM records WHERE session_id = ? AND type IN ('message', 'session')"
    rows = [row for session_id in ids for row in db.execute(indexed, (session_id,))]
    # Another process may be erasing too, after which a number can be used again.
    sql = "DELETE FROM search WHERE rowid = (SELECT number FROM records WHERE number = ? AND session_id = ?)"
    # A message may fill many pages.
    for start in range(0, len(rows), count := size // SMALL_STEP):
        db.executemany(sql, rows[start : start + count])
        yield


def _merge_index(db: sqlite3.Connection, size: int) -> Iterator[None]:
    """The index keeps deleted words until all its parts are merged, which a negative number of pages begins."""
    for pages in chain([-size], repeat(size)):
        before = db.total_changes
        db.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", (pages,))
        if db.total_changes - before < 2:
            return
        yield


def _delete_rows(db: sqlite3.Connection, ids: list[str], size: int) -> Iterator[None]:
    for table, key in _TABLES.items():
        sql = f"DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE session_id = ? LIMIT ?)"
        for session_id in ids:
            while db.execute(sql, (session_id, size)).rowcount:
                yield
    while snapshots.drop_unused(db, size):
        yield
    # Each sweep reads every snapshot, so it takes more at a time.
    while undo_space.sweep(db, size * 8):
        yield
    undo_space.forget_measurement(db)
