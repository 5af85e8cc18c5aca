"""A search's shortcuts change no result, and spare it the matches of a session that it has already found."""

import random
import sqlite3
from contextlib import closing

import pytest

from tests.support import large_store
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.store import search

WORDS = ["quest", "question", "questions", "quésts", "登录", "登录失败", "user_id", *(f"v{n}" for n in range(30))]


def opened(folder):
    return closing(sqlite3.connect(folder / "yuuki.db", isolation_level=None))


def steps_to_find(folder, records, query):
    folder.mkdir()
    ids, steps = large_store.fill(folder, folder, 3, records), []
    with opened(folder) as db:
        search.update_index(db)
        db.set_progress_handler(lambda: steps.append(1), 10)
        assert [hit.session_id for hit in search.find(db, query, None, 0, 40)] == ids[-1:]
    return len(steps)


@pytest.mark.parametrize("query", ["question", "quest program"])
def test_ten_times_the_matches_in_one_session_take_no_more_work(tmp_path, query):
    assert steps_to_find(tmp_path / "large", 5000, query) < 1.5 * steps_to_find(tmp_path / "small", 500, query)


def test_sessions_that_took_turns_and_were_deleted_are_found_as_a_full_scan_finds_them(tmp_path):
    ids, chance, newest = large_store.fill(tmp_path, tmp_path, 30, 1), random.Random(1), []
    save = "INSERT INTO records VALUES (NULL, ?1, ?2, ?2, 'message', 0, 0, '', ?3)"
    with opened(tmp_path) as db:
        db.execute("BEGIN")
        for turn in range(60):
            # The first two talk at length, between single messages of the others.
            session = chance.choice(ids[2:] if turn % 2 else ids[:2])
            for _ in range(1 if turn % 2 else 150):
                text, pos = " ".join(chance.sample(WORDS, 20)), len(newest) + 2
                db.execute(save, (session, pos, codec.encode(UserTurn(text=text))))
                newest.insert(0, (session, pos, text))
            if turn % 10 == 9:
                db.execute("DELETE FROM records WHERE session_id = ?", (session,))
                db.execute("DELETE FROM sessions WHERE id = ?", (session,))
                ids.remove(session)
        db.execute("COMMIT")
        search.update_index(db)
        for query in "quest", "question", "questions v2", "v", "v1 登录", "录失", "user_i", "qués":
            expected = {}
            for session, pos, text in newest:
                if session in ids and all(term in text for term in query.split()):
                    expected.setdefault(session, pos)
            assert [(x.session_id, x.pos) for x in search.find(db, query, None, 0, 40)] == list(expected.items()) != []
