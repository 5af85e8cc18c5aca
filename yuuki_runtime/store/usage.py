"""What each request used. It outlives its session, since the money stays spent, and a fork does not copy it."""

import json
import sqlite3
from datetime import date

from yuuki_runtime.protocol.commands import UsageQuery
from yuuki_runtime.protocol.records import Session, Usage
from yuuki_runtime.protocol.results import UsageReport, UsageRow
from yuuki_runtime.store.database import Statement

MAX_ROWS = 1000
# Cut, so that those of all the rows fit into one reply.
_TITLES = "SELECT id, substr(title, 1, 120) FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
_SAVE = "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_SUMS = """count(*), sum(input), sum(output), sum(cached_input), sum(reasoning), sum(cost),
    count(*) FILTER (WHERE input IS NULL AND output IS NULL), count(*) - count(cost)"""
_COLUMNS = {"day": "day", "provider": "provider", "model": "model", "workspace": "workspace", "session": "session_id"}


def entry(session: Session, model: str, usage: Usage) -> Statement:
    place = date.today().isoformat(), model.partition("/")[0], model, session.workspace, session.root_id
    return Statement(_SAVE, (*place, usage.input, usage.output, usage.cached_input, usage.reasoning, usage.cost))


def report(db: sqlite3.Connection, query: UsageQuery, workspace: str | None) -> UsageReport:
    groups = list(dict.fromkeys(query.group_by))
    columns = ", ".join(_COLUMNS[group] for group in groups)
    chosen = """FROM requests WHERE day BETWEEN ?1 AND ?2
        AND (?3 IS NULL OR workspace = ?3) AND (?4 IS NULL OR session_id = ?4)"""
    filters = str(query.since or date.min), str(query.until or date.max), workspace, query.session_id
    total = UsageRow({}, *db.execute(f"SELECT {_SUMS} {chosen}", filters).fetchone())
    if not groups:
        return UsageReport([], total, False)
    order = columns.replace("day", "day DESC")
    sql = f"SELECT {columns}, {_SUMS} {chosen} GROUP BY {columns} ORDER BY {order} LIMIT {MAX_ROWS + 1}"
    rows = [UsageRow(dict(zip(groups, row, strict=False)), *row[len(groups) :]) for row in db.execute(sql, filters)]
    session_ids = json.dumps([row.group.get("session") for row in rows[:MAX_ROWS]])
    return UsageReport(rows[:MAX_ROWS], total, len(rows) > MAX_ROWS, dict(db.execute(_TITLES, (session_ids,))))
