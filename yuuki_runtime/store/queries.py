"""Reads. Each function runs on the database's thread, through `Database.run`."""

import sqlite3
from contextlib import closing
from typing import Any, NamedTuple

import msgspec

from yuuki_runtime.protocol.records import Run
from yuuki_runtime.store.errors import DamagedRecordError

PAGE_BYTES = 512 * 1024
# A deleted session's records stay until they are erased.
_NOT_DELETED = "EXISTS (SELECT 1 FROM sessions WHERE id = ?1)"
_SYNTAX = msgspec.json.Decoder(msgspec.Raw)


class Row(NamedTuple):
    seq: int
    pos: int
    line: bytes


class Head(NamedTuple):
    """Where a session stands: its highest `seq`, its own record and its open records in `seq` order."""

    seq: int
    owner: int | None
    session: Row
    open: list[Row]


def is_intact(line: bytes) -> bool:
    """SQLite has no checksums, and a stored line goes to hosts without being decoded."""
    try:
        _SYNTAX.decode(line.decode())
    except (msgspec.DecodeError, UnicodeDecodeError, AttributeError):
        return False
    return line.find(b"\n") == len(line) - 1


def _row(session_id: str, seq: int, pos: int, line: bytes) -> Row:
    if not is_intact(line):
        raise DamagedRecordError(session_id)
    return Row(seq, pos, line)


def _page(db: sqlite3.Connection, sql: str, session_id: str, *parameters: Any) -> tuple[list[Row], bool]:
    """Rows up to a bounded size, and whether the query had more."""
    rows: list[Row] = []
    size = 0
    with closing(db.execute(sql, (session_id, *parameters))) as cursor:
        for row in cursor:
            if size > PAGE_BYTES:
                return rows, True
            rows.append(_row(session_id, *row))
            size += len(row[2])
    return rows, False


def last_seq(db: sqlite3.Connection, session_id: str) -> int:
    sql = f"SELECT max(seq) FROM records WHERE session_id = ?1 AND {_NOT_DELETED}"
    return db.execute(sql, (session_id,)).fetchone()[0] or 0


def may_have_changes(db: sqlite3.Connection, session_id: str, first_pos: int) -> bool:
    """Whether undo knows of a change to a file from that record on, or of any by one of the session's sub-agents."""
    sql = """SELECT EXISTS (SELECT 1 FROM undo_changes WHERE session_id = ?1 AND pos >= ?2)
        OR EXISTS (SELECT 1 FROM sessions CROSS JOIN undo_changes ON session_id = id WHERE parent = ?1)"""
    return bool(db.execute(sql, (session_id, first_pos)).fetchone()[0])


def head(db: sqlite3.Connection, session_id: str) -> Head | None:
    rows = db.execute(
        """
        SELECT seq, pos, line, (SELECT max(seq) FROM records WHERE session_id = :id), owner
            FROM sessions, records WHERE id = :id AND session_id = :id AND pos = 1
        UNION ALL
        SELECT seq, pos, line, 0, 0 FROM records INDEXED BY open_records WHERE session_id = :id AND open
        """,
        {"id": session_id},
    ).fetchall()
    if not rows:
        return None
    session, *others = (_row(session_id, *row[:3]) for row in rows)
    return Head(rows[0][3], rows[0][4], session, sorted(others))


def changed_after(db: sqlite3.Connection, session_id: str, seq: int) -> tuple[list[Row], bool]:
    return _page(
        db, "SELECT seq, pos, line FROM records WHERE session_id = ? AND seq > ? ORDER BY seq", session_id, seq
    )


def between(db: sqlite3.Connection, session_id: str, first: int, before: int) -> tuple[list[Row], bool]:
    sql = "SELECT seq, pos, line FROM records WHERE session_id = ? AND pos >= ? AND pos < ? ORDER BY pos"
    return _page(db, sql, session_id, first, before)


def page_start(db: sqlite3.Connection, session_id: str, before: int, limit: int) -> tuple[int, bool]:
    """The `pos` at which the `limit` records before `before` start, and whether there are older ones."""
    sql = "SELECT pos FROM records WHERE session_id = ? AND pos > 1 AND pos < ? ORDER BY pos DESC LIMIT 2 OFFSET ?"
    found = db.execute(sql, (session_id, before, limit - 1)).fetchall()
    return (found[0][0], True) if len(found) == 2 else (1, False)


def record(db: sqlite3.Connection, session_id: str, pos: int) -> tuple[bytes, bytes | None] | None:
    """Its line and its private part."""
    sql = f"SELECT line, private FROM records WHERE session_id = ?1 AND pos = ?2 AND {_NOT_DELETED}"
    found: tuple[bytes, bytes | None] | None = db.execute(sql, (session_id, pos)).fetchone()
    return found


def everything(db: sqlite3.Connection, session_id: str) -> list[tuple[bytes, bytes | None]]:
    sql = f"SELECT line, private FROM records WHERE session_id = ?1 AND {_NOT_DELETED} ORDER BY pos"
    return db.execute(sql, (session_id,)).fetchall()


def workspace_of(db: sqlite3.Connection, session_id: str) -> str | None:
    found = db.execute("SELECT workspace FROM sessions WHERE id = ?", (session_id,)).fetchone()
    return found[0] if found else None


def used_key(db: sqlite3.Connection, key: str) -> tuple[bytes, str] | None:
    """The digest of the command that used it, and the record that it made."""
    found: tuple[bytes, str] | None = db.execute("SELECT digest, record_id FROM keys WHERE key = ?", (key,)).fetchone()
    return found


def lines_from(db: sqlite3.Connection, session_id: str, kind: str, pos: int) -> list[bytes]:
    sql = "SELECT line FROM records WHERE session_id = ? AND pos >= ? AND type = ? ORDER BY pos"
    return [line for (line,) in db.execute(sql, (session_id, pos, kind))]


def last_prompt_run(db: sqlite3.Connection, session_id: str) -> Run | None:
    """The newest that has started and has not been rewound."""
    sql = "SELECT line FROM records WHERE session_id = ? AND type = 'run' AND NOT removed ORDER BY pos DESC"
    with closing(db.execute(sql, (session_id,))) as rows:
        runs = (msgspec.json.decode(line, type=Run) for (line,) in rows)
        return next((run for run in runs if run.kind == "prompt" and "running" in run.times), None)


def prompt_of(db: sqlite3.Connection, session_id: str, run_pos: int) -> bytes | None:
    """The line of a run's first message."""
    sql = """SELECT line FROM records WHERE session_id = ?1 AND pos > ?2 AND type = 'message'
        AND json_extract(CAST(line AS TEXT), '$.runId') = ?1 || '-' || ?2 ORDER BY pos LIMIT 1"""
    found = db.execute(sql, (session_id, run_pos)).fetchone()
    return found[0] if found else None


def owned_sessions(db: sqlite3.Connection) -> list[str]:
    return [found for (found,) in db.execute("SELECT id FROM sessions WHERE owner IS NOT NULL")]


def sessions_within(db: sqlite3.Connection, folder: str) -> list[str]:
    """Those that work in the folder or below it, or came from there. In ASCII, 0 follows the slash."""
    inside = " OR ".join(f"{x} = ?1 OR ({x} > ?1 || '/' AND {x} < ?1 || '0')" for x in ("workspace", "origin"))
    return [found for (found,) in db.execute(f"SELECT id FROM sessions WHERE {inside}", (folder,))]


def list_sessions(
    db: sqlite3.Connection, workspace: str | None, after: tuple[int, str], limit: int
) -> tuple[dict[str, bytes], tuple[int, str] | None]:
    """Session lines by id, newest first, and where the next page starts."""
    select = """
        SELECT updated, id, line FROM sessions CROSS JOIN records ON session_id = id AND pos = 1
        WHERE (updated, id) < (:updated, :id) AND parent IS NULL
    """
    # A union merges two indexes in order, where OR would sort all of a workspace's sessions.
    sql = f"{select} AND workspace = :workspace UNION ALL {select} AND origin = :workspace" if workspace else select
    sql += " ORDER BY updated DESC, id DESC"
    lines: dict[str, bytes] = {}
    size = 0
    parameters = {"updated": after[0], "id": after[1], "workspace": workspace}
    with closing(db.execute(sql, parameters)) as cursor:
        for updated, session_id, line in cursor:
            if len(lines) == limit or size > PAGE_BYTES:
                return lines, after
            lines[session_id] = line
            size += len(line)
            after = updated, session_id
    return lines, None


def children_of(db: sqlite3.Connection, session_id: str) -> list[str]:
    return [found for (found,) in db.execute("SELECT id FROM sessions WHERE parent = ? ORDER BY id", (session_id,))]


def parent_of(db: sqlite3.Connection, session_id: str) -> str | None:
    found = db.execute("SELECT parent FROM sessions WHERE id = ?", (session_id,)).fetchone()
    return found[0] if found else None


def quick_check(db: sqlite3.Connection) -> str:
    """The first damage that SQLite finds, or `ok`."""
    return str(db.execute("PRAGMA quick_check(1)").fetchone()[0])
