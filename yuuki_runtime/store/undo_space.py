"""Measures and frees the space that undo takes. Each function runs on the database's thread.

Steps and snapshots hold contents. A content goes when nothing holds it and no difference needs it as its base.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from yuuki_runtime.store import snapshots
from yuuki_runtime.system.coverage import TRIMMED_SHARE

# What a row takes besides its path or its data, with its indexes and its share of half-filled pages.
CONTENT_ROW_BYTES, ROW_BYTES = 100, 40

_LIVE_CHANGES = """(SELECT * FROM undo_changes AS c WHERE NOT EXISTS (
    SELECT 1 FROM undo_steps WHERE session_id = c.session_id AND pos = c.pos AND gap = 'expired'))"""
_CONTENT_BYTES = f"length(data) + {CONTENT_ROW_BYTES}"
# The rows of snapshots: whose each is, what it takes and the content that it holds. `undo_files` is from format 7.
_SNAPSHOTS = f"""(
    SELECT holder, length(holder) + length(folder) + length(entries) + {ROW_BYTES} AS size, x'' AS digest
    FROM undo_folders
    UNION ALL SELECT holder, length(holder) + length(folder) + {ROW_BYTES}, digest FROM undo_copies
    UNION ALL SELECT session_id, length(path) + 2 * {ROW_BYTES}, digest FROM undo_files)"""
_CHANGE_BYTES = f"length(path) + 3 * {ROW_BYTES}"
_HELD = f"""SELECT digest FROM {_SNAPSHOTS} WHERE {{holders}}
    UNION SELECT old_digest FROM {_LIVE_CHANGES} WHERE {{sessions}}
    UNION SELECT new_digest FROM {_LIVE_CHANGES} WHERE {{sessions}}"""
_ALL_HELD = _HELD.format(holders="true", sessions="true")
_USED_BYTES = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class _Holder(NamedTuple):
    """A session's step, or with no `pos` the snapshot of a workspace or what was set aside of it for a session."""

    name: str
    pos: int | None


def trim(db: sqlite3.Connection, session_id: str, max_bytes: int) -> list[str]:
    """Returns the session's expired runs, newest first, if it was never told of any.

    Undo cannot take more than the file does without what else was last found in it, so it is seldom measured.
    """
    if bytes_at_most(db) > max_bytes:
        db.execute("BEGIN IMMEDIATE")
        with db:
            if (total := _total_bytes(db)) > max_bytes:
                for holder in list(_oldest(db, total, int(max_bytes * TRIMMED_SHARE))):
                    _release(db, holder)
                _remove_unused(db)
                total = _total_bytes(db)
            db.execute(f"UPDATE undo_space SET other_bytes = ({_USED_BYTES}) - ?", (total,))
    return _untold_runs(db, session_id)


def bytes_at_most(db: sqlite3.Connection) -> int:
    return int(db.execute(f"SELECT ({_USED_BYTES}) - other_bytes FROM undo_space").fetchone()[0])


def forget_measurement(db: sqlite3.Connection) -> None:
    """Call it when anything but undo shrinks."""
    db.execute("UPDATE undo_space SET other_bytes = 0")


def _total_bytes(db: sqlite3.Connection) -> int:
    sql = f"""SELECT (SELECT total({_CONTENT_BYTES}) FROM undo_contents)
        + (SELECT total(size) FROM {_SNAPSHOTS}) + (SELECT total({_CHANGE_BYTES}) FROM {_LIVE_CHANGES})"""
    return int(db.execute(sql).fetchone()[0])


def _oldest(db: sqlite3.Connection, total: int, target: int) -> Iterator[_Holder]:
    """Those that have to go. One that could not fit even alone goes first, or it would push out all the others."""
    sizes, bases = {}, {}
    for digest, size, base in db.execute(f"SELECT digest, {_CONTENT_BYTES}, base FROM undo_contents"):
        sizes[digest] = size
        if base:
            bases[digest] = base

    def holdings(holder: _Holder) -> tuple[int, set[bytes]]:
        row_bytes, digests = _rows_of(db, holder)
        return row_bytes, (digests | {bases[x] for x in digests if x in bases}) & sizes.keys()

    holders: Counter[bytes] = Counter()
    too_large, others = list[_Holder](), list[_Holder]()
    for holder, in_use in _holders(db):
        row_bytes, digests = holdings(holder)
        holders.update(digests)
        if not in_use:
            (too_large if row_bytes + sum(sizes[x] for x in digests) > target else others).append(holder)
    total -= sum(size for digest, size in sizes.items() if digest not in holders)
    for holder in too_large + others:
        if total <= target:
            return
        row_bytes, digests = holdings(holder)
        holders.subtract(digests)
        total -= row_bytes + sum(sizes[x] for x in digests if not holders[x])
        yield holder


def _holders(db: sqlite3.Connection) -> list[tuple[_Holder, bool]]:
    """From the oldest on, each with whether a running command needs it. Its session makes room after that."""
    sql = """
        WITH last AS (
            SELECT id, owner IS NOT NULL AS busy, updated,
                coalesce((SELECT max(began) FROM undo_steps WHERE session_id = id), 0) + 1 AS used
            FROM sessions
        )
        SELECT id, pos, busy AND alive IS NOT NULL, began AS age, updated
        FROM undo_steps AS s JOIN last ON id = session_id
        WHERE gap IS NOT 'expired' AND EXISTS (SELECT 1 FROM undo_changes WHERE session_id = id AND pos = s.pos)
        UNION ALL
        SELECT workspace, NULL, max(busy AND held), max(used), max(updated) FROM undo_holds JOIN last ON id = session_id
        GROUP BY workspace
        UNION ALL
        SELECT id, NULL, busy, used, updated FROM last
        WHERE id IN (SELECT session_id FROM undo_holds WHERE held)
            OR EXISTS (SELECT 1 FROM undo_files WHERE session_id = id)
        ORDER BY age, updated, pos"""
    return [(_Holder(*row[:2]), row[2]) for row in db.execute(sql)]


def _rows_of(db: sqlite3.Connection, holder: _Holder) -> tuple[int, set[bytes]]:
    """What its own rows take, and the digests in them."""
    if holder.pos is None:
        rows = db.execute(f"SELECT size, digest FROM {_SNAPSHOTS} WHERE holder = ?", (holder.name,))
    else:
        sql = f"SELECT {_CHANGE_BYTES}, old_digest, new_digest FROM undo_changes WHERE session_id = ? AND pos = ?"
        rows = db.execute(sql, holder)
    size, digests = 0, set()
    for row in rows:
        size += row[0]
        digests.update(row[1:])
    return size, digests


def _release(db: sqlite3.Connection, holder: _Holder) -> None:
    steps = [holder]
    if holder.pos is None:
        # Without its snapshot, what a command that was cut off has changed can never be found.
        needing = "SELECT ?1 UNION SELECT session_id FROM undo_holds WHERE workspace = ?1 AND held"
        sql = f"SELECT session_id, pos FROM undo_steps WHERE alive IS NOT NULL AND session_id IN ({needing})"
        steps = db.execute(sql, (holder.name,)).fetchall()
        for (name,) in db.execute(needing, (holder.name,)).fetchall():
            snapshots.drop(db, name)
    db.executemany(
        """UPDATE undo_steps SET gap = 'expired', alive = NULL, evidence = NULL,
            earlier_gap = CASE WHEN alive IS NULL THEN gap ELSE 'expired' END
        WHERE session_id = ? AND pos = ? AND gap IS NOT 'expired'""",
        steps,
    )
    db.executemany("INSERT OR IGNORE INTO undo_notices (session_id) VALUES (?)", (step[:1] for step in steps))


def _remove_unused(db: sqlite3.Connection) -> None:
    # Zeroing each freed page would put it in the log, and those pages are cut off in the same transaction.
    db.execute("PRAGMA secure_delete = FAST")
    try:
        db.execute(
            f"""WITH held AS ({_ALL_HELD}) DELETE FROM undo_contents WHERE digest NOT IN held
            AND digest NOT IN (SELECT base FROM undo_contents WHERE base IS NOT NULL AND digest IN held)"""
        )
        # Outside a script, which would commit, this frees one page for each call.
        for _ in range(db.execute("PRAGMA freelist_count").fetchone()[0]):
            db.execute("PRAGMA incremental_vacuum(1)").close()
    finally:
        db.execute("PRAGMA secure_delete = ON")


def _untold_runs(db: sqlite3.Connection, session_id: str) -> list[str]:
    if not db.execute("SELECT 1 FROM undo_notices WHERE session_id = ? AND NOT told", (session_id,)).fetchone():
        return []
    db.execute("UPDATE undo_notices SET told = 1 WHERE session_id = ?", (session_id,))
    sql = """SELECT json_extract(CAST(line AS TEXT), CASE type WHEN 'run' THEN '$.id' ELSE '$.runId' END)
        FROM undo_steps JOIN records USING (session_id, pos)
        WHERE session_id = ? AND gap = 'expired' ORDER BY pos DESC"""
    return list(dict.fromkeys(run_id for (run_id,) in db.execute(sql, (session_id,))))


def sweep(db: sqlite3.Connection, limit: int) -> int:
    """Removes contents that nothing holds, even bases, since their text must not stay readable. Returns how many."""
    sql = f"SELECT digest, base IS NULL FROM undo_contents WHERE digest NOT IN ({_ALL_HELD}) ORDER BY 2 LIMIT ?"
    unused = db.execute(sql, (limit,)).fetchall()
    # Differences come first, so those that are left when their base goes are in use.
    for digest, is_whole in unused:
        if is_whole:
            _rebase(db, digest)
        db.execute("DELETE FROM undo_contents WHERE digest = ?", (digest,))
    return len(unused)


def _rebase(db: sqlite3.Connection, leaving: bytes) -> None:
    """One of the differences from a content becomes whole, and the base of the others."""
    if not (digests := [x for (x,) in db.execute("SELECT digest FROM undo_contents WHERE base = ?", (leaving,))]):
        return
    from yuuki_runtime.store.compression import compress, decompress, difference

    def stored(digest: bytes) -> bytes:
        return bytes(db.execute("SELECT data FROM undo_contents WHERE digest = ?", (digest,)).fetchone()[0])

    old_base, new_base = stored(leaving), None
    for digest in digests:
        try:
            whole = compress(decompress(stored(digest), decompress(old_base)))
        except OSError:
            # A damaged copy must not keep a session from being erased.
            db.execute("DELETE FROM undo_contents WHERE digest = ?", (digest,))
            continue
        if new_base and (data := difference(whole, new_base[1])):
            row = digest, data, new_base[0]
        else:
            row, new_base = (digest, whole, None), (digest, whole)
        db.execute("UPDATE undo_contents SET data = ?2, base = ?3 WHERE digest = ?1", row)


def freed_bytes(db: sqlite3.Connection, session_ids: list[str]) -> int:
    """What goes with these sessions. A base whose differences stay frees nothing, since one of them takes its place."""
    theirs = "session_id IN (SELECT value FROM json_each(?1))"
    stays = f"""holder IN (
        SELECT workspace FROM undo_holds WHERE NOT {theirs} UNION SELECT id FROM sessions
        EXCEPT SELECT value FROM json_each(?1))"""
    sql = f"""WITH kept AS ({_HELD.format(holders=stays, sessions=f"NOT {theirs}")}) SELECT
        (SELECT total(size) FROM {_SNAPSHOTS} WHERE NOT {stays})
        + (SELECT total({_CHANGE_BYTES}) FROM undo_changes WHERE {theirs})
        + (SELECT total({_CONTENT_BYTES}) FROM undo_contents WHERE digest NOT IN kept AND digest NOT IN (
            SELECT base FROM undo_contents WHERE base IS NOT NULL AND digest IN kept))"""
    return int(db.execute(sql, (json.dumps(session_ids),)).fetchone()[0])
