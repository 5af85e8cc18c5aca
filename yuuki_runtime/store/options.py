"""What `session.new` fixed for a session. It is not exported, since a file must not bring its own rules."""

import sqlite3
from collections.abc import Iterable

import msgspec

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SessionOptions, UsedFile
from yuuki_runtime.store.database import Statement


def save(session_id: str, options: SessionOptions) -> Statement:
    sql = "INSERT OR REPLACE INTO session_options (session_id, options) VALUES (?, ?)"
    return Statement(sql, (session_id, codec.encode(options)))


def set_used_files(session_id: str, files: Iterable[UsedFile]) -> Statement:
    """Leaves the rest as it is, since a host may have added rules during the run."""
    sql = (
        "INSERT INTO session_options (session_id, options) VALUES (?, ?) ON CONFLICT DO UPDATE"
        " SET options = CAST(json_patch(CAST(options AS TEXT), CAST(excluded.options AS TEXT)) AS BLOB)"
    )
    return Statement(sql, (session_id, codec.encode(SessionOptions(used_files=list(files)))))


def copy(session_id: str, original_id: str) -> Statement:
    sql = "INSERT INTO session_options SELECT ?, options FROM session_options WHERE session_id = ?"
    return Statement(sql, (session_id, original_id))


def of_session(db: sqlite3.Connection, session_id: str) -> SessionOptions:
    found = db.execute("SELECT options FROM session_options WHERE session_id = ?", (session_id,)).fetchone()
    return msgspec.json.decode(found[0], type=SessionOptions) if found else SessionOptions()
