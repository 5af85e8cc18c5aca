"""What it takes to undo a session's effects. Each function runs on the database's thread.

A content is stored once, compressed, however many sessions need it. It goes in with the row that refers to it, so
another process's sweep never finds it unused. It is whole, or a difference from a whole one, which is its base. One
whose secrets were taken out is neither a difference nor a base, since it may be replaced.
"""

import sqlite3
import time
from collections.abc import Iterable
from typing import NamedTuple

from yuuki_runtime.store.database import Statement

# Begins a content whose secrets were taken out. No compressed stream begins so.
MASKED = b"M"
# With their primary keys.
TABLES = {
    "undo_notices": "session_id",
    "undo_holds": "session_id",
    "undo_files": "session_id, path",
    "undo_steps": "session_id, pos",
    "undo_changes": "session_id, pos, path",
}


class State(NamedTuple):
    """What is at a path. Only a `file` and a `link` have content, whose SHA-256 is `digest`."""

    kind: str
    mode: int = 0
    digest: bytes = b""


class Change(NamedTuple):
    """`path` is relative to its step's workspace, unless it lies outside.

    It is `certain` if the step is shown to have made it, and `foreign` if the step is shown not to have.
    The column `certain` holds 1 and -1 for these, and 0 for neither.
    It is `ignored` if a command changed a file that git ignores, which belongs in no patch.
    """

    path: bytes
    old: State
    new: State
    certain: bool = True
    foreign: bool = False
    ignored: bool = False


class UndoStep(NamedTuple):
    """The call or the rewind at `pos`. `gap` says why its changes are not all known, with a word for each reason.

    `alive` is set until a command's changes have been looked for: the last time, in nanoseconds, that it may have run.
    """

    pos: int
    workspace: str
    gap: str | None
    alive: int | None
    # What `gap` was before the step expired, or `expired` too if its changes had not been looked for by then.
    earlier_gap: str | None = None


class StoredContent(NamedTuple):
    """Both are compressed. `data` is empty if the content is not kept, and `base` if it is whole."""

    data: bytes = b""
    base: bytes = b""


class UndoUpdate:
    """One transaction."""

    def __init__(self) -> None:
        self.contents: dict[bytes, bytes] = {}
        self.changes: list[Change] = []
        # For a content that is in none of the changes, the digest of another version of its file.
        self.earlier: dict[bytes, bytes] = {}
        # For some contents, a base's digest and the difference from it.
        self.differences: dict[bytes, tuple[bytes, bytes]] = {}


def save(db: sqlite3.Connection, session_id: str, pos: int, update: UndoUpdate) -> None:
    db.execute("BEGIN IMMEDIATE")
    with db:
        _save_contents(db, update)
        # A path that an interrupted search for changes had already met keeps its first state.
        db.executemany(
            """INSERT INTO undo_changes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
            ON CONFLICT (session_id, pos, path)
            DO UPDATE SET new_kind = ?7, new_mode = ?8, new_digest = ?9, certain = certain * (certain = ?10)""",
            ((session_id, pos, x.path, *x.old, *x.new, x.certain - x.foreign, x.ignored) for x in update.changes),
        )


def _save_contents(db: sqlite3.Connection, update: UndoUpdate) -> None:
    # The newer copy needs only secrets that are still known.
    sql = f"""INSERT INTO undo_contents (digest, data, base) VALUES (?1, ?2, ?3)
        ON CONFLICT (digest) DO UPDATE SET data = ?2, base = ?3
        WHERE substr(data, 1, 1) = x'{MASKED.hex()}' AND data != ?2"""
    db.executemany(sql, ((x, data, None) for x, data in update.contents.items() if x not in update.differences))
    for digest, (base, data) in update.differences.items():
        # Another process may have removed the base since it was chosen.
        db.execute(sql, (digest, data, base) if _is_base(db, base) else (digest, update.contents[digest], None))


def _is_base(db: sqlite3.Connection, digest: bytes) -> bool:
    sql = "SELECT 1 FROM undo_contents WHERE digest = ? AND base IS NULL AND substr(data, 1, 1) != ?"
    return bool(db.execute(sql, (digest, MASKED)).fetchone())


def base_for(
    db: sqlite3.Connection, digest: bytes, earlier: bytes, unsaved: bytes | None
) -> tuple[bytes, bytes] | None:
    """The digest and the data of a base for a new content. `unsaved` is the `earlier` one, if that is saved with it."""
    if db.execute("SELECT 1 FROM undo_contents WHERE digest = ?", (digest,)).fetchone():
        return None
    sql = """SELECT digest, data FROM undo_contents
        WHERE digest = (SELECT coalesce(base, digest) FROM undo_contents WHERE digest = ?)"""
    base, data = db.execute(sql, (earlier,)).fetchone() or (earlier, unsaved)
    return (base, data) if data and not data.startswith(MASKED) else None


def begin_step(session_id: str, step: UndoStep) -> Statement:
    sql = "INSERT INTO undo_steps (session_id, pos, workspace, gap, alive, began) VALUES (?, ?, ?, ?, ?, ?)"
    return Statement(sql, (session_id, step.pos, step.workspace, step.gap, step.alive, time.time_ns() // 1000))


def still_alive(session_id: str, pos: int, until: int | None) -> Statement:
    sql = "UPDATE undo_steps SET alive = ?3 WHERE session_id = ?1 AND pos = ?2 AND alive IS NOT NULL"
    return Statement(sql, (session_id, pos, until))


def keep_evidence(session_id: str, pos: int, evidence: bytes) -> Statement:
    sql = "UPDATE undo_steps SET evidence = ?3 WHERE session_id = ?1 AND pos = ?2"
    return Statement(sql, (session_id, pos, evidence))


def evidence(db: sqlite3.Connection, session_id: str, pos: int) -> bytes | None:
    sql = "SELECT evidence FROM undo_steps WHERE session_id = ? AND pos = ?"
    return db.execute(sql, (session_id, pos)).fetchone()[0]  # type: ignore[no-any-return]


def add_gap(db: sqlite3.Connection, session_id: str, pos: int, gap: str) -> None:
    """A gap that the step already has stays. Only `outside` can be joined by another."""
    sql = """UPDATE undo_steps SET gap = coalesce(gap || ' ', '') || ?3
        WHERE session_id = ?1 AND pos = ?2 AND (gap IS NULL OR (gap = 'outside' AND gap != ?3))"""
    db.execute(sql, (session_id, pos, gap))


def set_new_mode(session_id: str, pos: int, path: bytes, mode: int) -> Statement:
    sql = "UPDATE undo_changes SET new_mode = ?4 WHERE session_id = ?1 AND pos = ?2 AND path = ?3"
    return Statement(sql, (session_id, pos, path, mode))


def set_new_state(session_id: str, pos: int, path: bytes, state: State) -> Statement:
    sql = """UPDATE undo_changes SET new_kind = ?4, new_mode = ?5, new_digest = ?6
        WHERE session_id = ?1 AND pos = ?2 AND path = ?3"""
    return Statement(sql, (session_id, pos, path, *state))


def drop_change(session_id: str, pos: int, path: bytes) -> Statement:
    return Statement("DELETE FROM undo_changes WHERE session_id = ? AND pos = ? AND path = ?", (session_id, pos, path))


def close_step(db: sqlite3.Connection, session_id: str, pos: int, gap: str | None) -> None:
    sql = """UPDATE undo_steps SET alive = NULL, evidence = NULL, gap = coalesce(?3, gap)
        WHERE session_id = ?1 AND pos = ?2"""
    db.execute(sql, (session_id, pos, gap))


def steps(db: sqlite3.Connection, session_id: str, first: int) -> list[UndoStep]:
    sql = """SELECT pos, workspace, gap, alive, earlier_gap FROM undo_steps
        WHERE session_id = ? AND pos >= ? ORDER BY pos"""
    return [UndoStep(*row) for row in db.execute(sql, (session_id, first))]


def open_step(db: sqlite3.Connection, session_id: str) -> UndoStep | None:
    sql = "SELECT pos, workspace, gap, alive FROM undo_steps WHERE session_id = ? AND alive IS NOT NULL"
    row = db.execute(sql, (session_id,)).fetchone()
    return UndoStep(*row) if row else None


def changes(db: sqlite3.Connection, session_id: str, positions: Iterable[int]) -> dict[int, list[Change]]:
    sql = "SELECT * FROM undo_changes WHERE session_id = ? AND pos = ?"
    return {
        pos: [
            Change(row[2], State(*row[3:6]), State(*row[6:9]), row[9] > 0, row[9] < 0, bool(row[10]))
            for row in db.execute(sql, (session_id, pos))
        ]
        for pos in positions
    }


def content(db: sqlite3.Connection, digest: bytes) -> StoredContent:
    sql = """SELECT data, coalesce((SELECT data FROM undo_contents WHERE digest = c.base), x'')
        FROM undo_contents AS c WHERE digest = ?"""
    return StoredContent(*db.execute(sql, (digest,)).fetchone() or ())


def is_masked(db: sqlite3.Connection, digest: bytes) -> bool | None:
    """None if the content is not kept."""
    row = db.execute("SELECT substr(data, 1, 1) FROM undo_contents WHERE digest = ?", (digest,)).fetchone()
    return row[0] == MASKED if row else None
