"""The schema. Append only: a store's `user_version` is the number of these that it has had."""

import msgspec

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.records import Message, Session, decode_record


def presented_line(line: bytes, session: bytes | None, response: bytes | None) -> bytes:
    """A function for SQL. A damaged line stays as it is, and is reported when it is read."""
    from yuuki_runtime.protocol.presentation import presented_anew

    try:
        own = msgspec.json.decode(session or b"", type=Session)
        last = msgspec.json.decode(response, type=Message) if response else None
        fields = codec.to_builtins(presented_anew(decode_record(line), own, last, str))
        # What was stored stays exactly as it is.
        return codec.encode_line(fields | {k: v for k, v in msgspec.json.decode(line).items() if k != "cut"})
    except (msgspec.DecodeError, UnicodeDecodeError):
        return line


MIGRATIONS = [
    """
    CREATE TABLE records (
        number INTEGER PRIMARY KEY,
        session_id TEXT NOT NULL,
        pos INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        type TEXT NOT NULL,
        open INTEGER NOT NULL,
        removed INTEGER NOT NULL,
        line BLOB NOT NULL,
        private BLOB,
        UNIQUE (session_id, pos)
    );
    CREATE UNIQUE INDEX records_by_seq ON records (session_id, seq);
    CREATE INDEX open_records ON records (session_id, pos) WHERE open;

    -- What listing needs from each session record. `updated` is in microseconds, to keep a burst in order.
    -- `owner` is the pid of the process that has work open.
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        workspace TEXT NOT NULL,
        title TEXT NOT NULL,
        updated INTEGER NOT NULL,
        owner INTEGER,
        unindexed INTEGER NOT NULL DEFAULT 1,
        indexed_seq INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;
    CREATE INDEX sessions_by_time ON sessions (updated, id);
    CREATE INDEX sessions_by_workspace ON sessions (workspace, updated, id);
    CREATE INDEX owned_sessions ON sessions (id) WHERE owner IS NOT NULL;
    CREATE INDEX unindexed_sessions ON sessions (id) WHERE unindexed;

    -- Its rowid is a record's `number`.
    CREATE VIRTUAL TABLE search USING fts5 (text, columnsize = 0);

    CREATE TABLE keys (
        key TEXT PRIMARY KEY,
        digest BLOB NOT NULL,
        session_id TEXT NOT NULL,
        record_id TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX keys_by_session ON keys (session_id);
    """,
    """
    CREATE TABLE session_options (session_id TEXT PRIMARY KEY, options BLOB NOT NULL);

    -- AUTOINCREMENT, so that revoking by an old id can never hit a newer grant.
    CREATE TABLE grants (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        workspace TEXT NOT NULL,
        session_id TEXT NOT NULL,
        kind TEXT NOT NULL,
        pattern TEXT NOT NULL,
        created INTEGER NOT NULL,
        UNIQUE (workspace, session_id, kind, pattern)
    );

    CREATE TABLE images (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE image_uses (session_id TEXT, digest TEXT, PRIMARY KEY (session_id, digest)) WITHOUT ROWID;
    CREATE INDEX image_uses_by_digest ON image_uses (digest);
    CREATE TRIGGER drop_unused_image AFTER DELETE ON image_uses BEGIN
        DELETE FROM images WHERE digest = old.digest
            AND NOT EXISTS (SELECT 1 FROM image_uses WHERE digest = old.digest);
    END;
    """,
    """
    CREATE TABLE undo_contents (digest BLOB PRIMARY KEY, data BLOB NOT NULL);

    -- A session's latest snapshot of its workspace.
    CREATE TABLE undo_files (
        session_id TEXT, path BLOB, kind TEXT, mode INTEGER, digest BLOB, stamp INTEGER, identity INTEGER,
        PRIMARY KEY (session_id, path)
    ) WITHOUT ROWID;

    -- `pos` is that of a call or of a rewind's run.
    CREATE TABLE undo_steps (
        session_id TEXT, pos INTEGER, workspace TEXT NOT NULL, gap TEXT, alive INTEGER,
        PRIMARY KEY (session_id, pos)
    ) WITHOUT ROWID;
    CREATE TABLE undo_changes (
        session_id TEXT, pos INTEGER, path BLOB,
        old_kind TEXT, old_mode INTEGER, old_digest BLOB, new_kind TEXT, new_mode INTEGER, new_digest BLOB,
        PRIMARY KEY (session_id, pos, path)
    ) WITHOUT ROWID;
    """,
    """
    -- The workspace that a session's worktree was made for.
    ALTER TABLE sessions ADD COLUMN origin TEXT;
    CREATE INDEX sessions_by_origin ON sessions (origin, updated, id) WHERE origin IS NOT NULL;
    """,
    """
    CREATE TABLE requests (
        day TEXT NOT NULL,
        provider TEXT NOT NULL,
        model TEXT NOT NULL,
        workspace TEXT NOT NULL,
        session_id TEXT NOT NULL,
        input INTEGER,
        output INTEGER,
        cached_input INTEGER,
        reasoning INTEGER,
        cost REAL
    );
    """,
    """
    -- The session that a sub-agent works for.
    ALTER TABLE sessions ADD COLUMN parent TEXT;
    CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
    """,
    """
    -- Deleted sessions of which something may still be in the store's files.
    CREATE TABLE erasures (session_id TEXT PRIMARY KEY) WITHOUT ROWID;
    -- No session has this id. It has a store that was used erased once, since deleting could leave text behind.
    INSERT INTO erasures SELECT 'earlier' WHERE EXISTS (SELECT 1 FROM requests);
    """,
    """
    -- Whether the step itself is known to have made the change, and not someone else while its command ran.
    ALTER TABLE undo_changes ADD COLUMN certain INTEGER NOT NULL DEFAULT 1;

    -- Sessions now share one snapshot for each workspace. Their own are still needed for commands that were cut off.
    DELETE FROM undo_files WHERE session_id NOT IN (SELECT session_id FROM undo_steps WHERE alive IS NOT NULL);
    CREATE TABLE undo_snapshots (workspace TEXT PRIMARY KEY, version BLOB NOT NULL) WITHOUT ROWID;
    -- The snapshot that a session uses. It is `held` from before a command until that command's changes are stored.
    CREATE TABLE undo_holds (session_id TEXT PRIMARY KEY, workspace TEXT NOT NULL, held INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX undo_holds_by_workspace ON undo_holds (workspace, held);
    -- `holder` is a workspace, or a session for which the folder's earlier row was set aside.
    CREATE TABLE undo_folders (holder TEXT, folder BLOB, entries BLOB NOT NULL, PRIMARY KEY (holder, folder));
    CREATE TABLE undo_copies (
        holder TEXT, folder BLOB, digest BLOB, PRIMARY KEY (holder, folder, digest)
    ) WITHOUT ROWID;
    -- What shows which changes are a command's own. It is kept while its step is open.
    ALTER TABLE undo_steps ADD COLUMN evidence BLOB;

    -- The whole content from which this one is a difference.
    ALTER TABLE undo_contents ADD COLUMN base BLOB;
    CREATE INDEX undo_differences ON undo_contents (base, digest) WHERE base IS NOT NULL;
    -- In microseconds.
    ALTER TABLE undo_steps ADD COLUMN began INTEGER NOT NULL DEFAULT 0;
    -- The gap that an expired step had before.
    ALTER TABLE undo_steps ADD COLUMN earlier_gap TEXT;
    -- What all but undo took of the file when that was last measured.
    CREATE TABLE undo_space (other_bytes INTEGER NOT NULL);
    INSERT INTO undo_space VALUES (0);
    -- Sessions of which a step has expired.
    CREATE TABLE undo_notices (session_id TEXT PRIMARY KEY, told INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
    """,
    """
    -- Which sessions were deleted lately, and when in milliseconds, for other processes and hosts that were away.
    CREATE TABLE deletions (session_id TEXT PRIMARY KEY, seq INTEGER NOT NULL, deleted INTEGER NOT NULL) WITHOUT ROWID;
    """,
    """
    -- Records now have titles, answers and endings.
    CREATE TEMP TABLE last_responses (run_id TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID;
    INSERT OR REPLACE INTO last_responses
        SELECT json_extract(CAST(line AS TEXT), '$.runId'), number FROM records
        WHERE CASE WHEN type = 'message' AND json_valid(CAST(line AS TEXT)) THEN
            json_extract(CAST(line AS TEXT), '$.role') = 'assistant'
            AND json_type(CAST(line AS TEXT), '$.runId') = 'text' END
        ORDER BY session_id, pos;
    UPDATE records SET line = presented_line(
        CAST(line AS BLOB),
        (SELECT CAST(line AS BLOB) FROM records AS own WHERE own.session_id = records.session_id AND pos = 1),
        (SELECT CAST(line AS BLOB) FROM last_responses CROSS JOIN records AS said USING (number)
            WHERE run_id = records.session_id || '-' || records.pos)
    ) WHERE type IN ('session', 'run', 'tool', 'approval', 'question');
    DROP TABLE last_responses;
    """,
    """
    -- The number of each record that does not follow one of its own session. A search skips from one to the next.
    CREATE TABLE stretches (first INTEGER PRIMARY KEY);
    INSERT INTO stretches SELECT number FROM records AS this
        WHERE session_id IS NOT (SELECT session_id FROM records WHERE number = this.number - 1);
    CREATE TRIGGER begin_stretch AFTER INSERT ON records
        WHEN new.session_id IS NOT (SELECT session_id FROM records WHERE number = new.number - 1)
        BEGIN INSERT INTO stretches VALUES (new.number); END;
    CREATE TRIGGER drop_stretch AFTER DELETE ON records BEGIN DELETE FROM stretches WHERE first = old.number; END;

    -- A view of the index, which stores nothing.
    CREATE VIRTUAL TABLE search_words USING fts5vocab (search, instance);

    ALTER TABLE undo_changes ADD COLUMN ignored INTEGER NOT NULL DEFAULT 0;

    -- The first release did not count the requests that a session's cost leaves out.
    CREATE TEMP TABLE unpriced (id TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID;
    INSERT INTO unpriced SELECT session_id, count(*) FROM requests WHERE cost IS NULL GROUP BY session_id;
    UPDATE records SET line = CAST(json_set(
        CAST(line AS TEXT), '$.usage.unpriced', (SELECT count FROM unpriced WHERE id = session_id)
    ) || char(10) AS BLOB)
    WHERE pos = 1 AND session_id IN (SELECT id FROM unpriced) AND CASE WHEN json_valid(CAST(line AS TEXT)) THEN
        json_extract(CAST(line AS TEXT), '$.usage.cost') IS NOT NULL
        AND coalesce(json_extract(CAST(line AS TEXT), '$.usage.unpriced'), 0)
            < (SELECT count FROM unpriced WHERE id = session_id) END;
    DROP TABLE unpriced;
    """,
]
