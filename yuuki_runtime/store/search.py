"""Full-text search of titles and messages. Each function runs on the database's thread.

Chinese and its like have no spaces, so each such character is indexed as a word and a query becomes a phrase. The index
only narrows the candidates: the query must then occur in the text literally, apart from case and width.
"""

import json
import re
import sqlite3
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import msgspec

from yuuki_runtime.protocol.conversation import AssistantTurn, Text, UserTurn

_GAP = "\x1f"
# It takes milliseconds to compile, so that is left to its first use.
_UNSPACED = "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff\U0001f000-\U0003ffff])"
_SNIPPET_BEFORE, _SNIPPET_LENGTH = 30, 120
_REPEATS = 100
_MAX_WORDS = 16
_TURN = msgspec.json.Decoder(UserTurn | AssistantTurn)


class Found(NamedTuple):
    session_id: str
    pos: int
    snippet: str
    session_line: bytes


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace(_GAP, " ").replace("\0", " ")


def _spaced(text: str) -> str:
    return text if text.isascii() else _GAP.join(re.split(_UNSPACED, text))


def _text_of(private: bytes) -> str:
    turn = _TURN.decode(private)
    if isinstance(turn, UserTurn):
        return turn.text
    return "".join(block.text for block in turn.blocks if isinstance(block, Text))


def update_index(db: sqlite3.Connection) -> None:
    """Catch up with every session that has changed. This stays out of the commits that a run waits for."""
    if not db.execute("SELECT 1 FROM sessions WHERE unindexed LIMIT 1").fetchone():
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        stale = db.execute("SELECT id, title, indexed_seq FROM sessions WHERE unindexed").fetchall()
        for session_id, title, indexed_seq in stale:
            changed = db.execute(
                """SELECT number, pos, removed, private FROM records INDEXED BY records_by_seq
                WHERE session_id = ? AND seq > ? AND type IN ('message', 'session') AND NOT open""",
                (session_id, indexed_seq),
            )
            for number, pos, removed, private in changed:
                text = title if pos == 1 else _text_of(private) if private and not removed else ""
                db.execute("DELETE FROM search WHERE rowid = ?", (number,))
                if text:
                    db.execute("INSERT INTO search (rowid, text) VALUES (?, ?)", (number, _spaced(_folded(text))))
            db.execute(
                """UPDATE sessions SET unindexed = owner IS NOT NULL,
                indexed_seq = (SELECT max(seq) FROM records WHERE session_id = :id) WHERE id = :id""",
                {"id": session_id},
            )


def find(db: sqlite3.Connection, query: str, workspace: str | None, skip: int, limit: int) -> list[Found]:
    """The newest match in each session. Every word of the query must be in the same message or title."""
    terms = _folded(query).split()
    if not terms:
        return []
    phrases = [_phrase(db, term) for term in terms if any(map(str.isalnum, term))]
    sql = f"""
        SELECT session_id, number FROM search CROSS JOIN records ON number = search.rowid
        {"CROSS JOIN sessions ON id = session_id AND :workspace IN (workspace, origin)" if workspace else ""}
        WHERE {"search MATCH :match AND" if phrases else ""} search.rowid < :below
        AND session_id NOT IN (SELECT value FROM json_each(:settled)) ORDER BY search.rowid DESC
    """
    found: dict[str, int] = {}
    below: int | None = 2**63 - 1
    while below:
        values = {
            "match": " AND ".join(phrases),
            "workspace": workspace,
            "below": below,
            "settled": json.dumps([*found]),
        }
        below, repeats = None, 0
        with closing(db.execute(sql, values)) as candidates:
            for session_id, number in candidates:
                if session_id in found:
                    # Most candidates of a common word are in sessions already found. SQLite passes them sooner.
                    if (repeats := repeats + 1) > _REPEATS + len(found):
                        below = _start_of_stretch(db, number)
                        break
                elif _has_all(db, number, terms) and _is_listed(db, session_id):
                    found[session_id] = number
                    if len(found) == skip + limit:
                        break
    return [_hit(db, session_id, number, terms[0]) for session_id, number in list(found.items())[skip:]]


def _phrase(db: sqlite3.Connection, term: str) -> str:
    """Matches where the term begins a word. SQLite reads every match of a prefix at once, but a word's as needed."""
    quoted = '"{}"'.format(_spaced(term).replace('"', '""'))
    if re.match(_UNSPACED, term[-1]):
        return quoted
    if term.isascii() and term.isalnum():
        words = list(islice(_words_beginning(db, term), _MAX_WORDS + 1))
        if 0 < len(words) <= _MAX_WORDS:
            return "({})".format(" OR ".join(f'"{word}"' for word in words))
    return f"{quoted}*"


def _words_beginning(db: sqlite3.Connection, prefix: str) -> Iterator[str]:
    sql, lowest = "SELECT term FROM search_words WHERE term >= ? LIMIT 1", prefix
    while (row := db.execute(sql, (lowest,)).fetchone()) and row[0].startswith(prefix):
        yield row[0]
        lowest = f"{row[0]} "


def _start_of_stretch(db: sqlite3.Connection, number: int) -> int:
    """All records from there up to `number` are of one session."""
    return int(db.execute("SELECT coalesce(max(first), 0) FROM stretches WHERE first <= ?", (number,)).fetchone()[0])


def _is_listed(db: sqlite3.Connection, session_id: str) -> bool:
    """Neither a sub-agent's, nor deleted and waiting to be erased."""
    return bool(db.execute("SELECT 1 FROM sessions WHERE id = ? AND parent IS NULL", (session_id,)).fetchone())


def _has_all(db: sqlite3.Connection, number: int, terms: list[str]) -> bool:
    text = db.execute("SELECT text FROM search WHERE rowid = ?", (number,)).fetchone()[0].replace(_GAP, "")
    return all(term in text for term in terms)


def _hit(db: sqlite3.Connection, session_id: str, number: int, term: str) -> Found:
    title, line, pos, private = db.execute(
        """SELECT title, own.line, hit.pos, hit.private FROM sessions, records AS own, records AS hit
        WHERE id = :id AND own.session_id = :id AND own.pos = 1 AND hit.number = :number""",
        {"id": session_id, "number": number},
    ).fetchone()
    text = _text_of(private) if private else title
    folded = _folded(text)
    place = folded.find(term)
    if len(folded) != len(text):
        place = bisect_left(range(len(text)), place, key=lambda end: len(_folded(text[:end])))
    start = max(0, place - _SNIPPET_BEFORE)
    return Found(session_id, pos, " ".join(text[start : start + _SNIPPET_LENGTH].split()), line)
