"""Every store that an earlier version wrote opens whole. `tests/stores/keep.py` makes them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.view import FINAL, is_final

KEPT = sorted(database.parent for database in Path(__file__).parent.glob("*/yuuki.db"))
# A migration gives older records these.
ADDED = {"title", "kind", "answer", "ending", "retryable", "words", "spent", "outcome"}


def test_there_is_a_kept_store():
    assert KEPT


@pytest.mark.parametrize("kept", KEPT, ids=lambda folder: folder.name)
def test_a_kept_store_opens_whole(kept, home, host, model, workspace):
    shutil.copytree(kept, home.path, dirs_exist_ok=True)
    records = [json.loads(line) for line in (kept / "records.jsonl").read_bytes().splitlines()]
    sessions = [record["id"] for record in records if record["type"] == "session"]
    assert {session["id"] for session in host.request("session.list")["sessions"]} == set(sessions)
    for session_id in sessions:
        host.open(session_id, after=0)

    assert set(host.view) == {record["id"] for record in records}
    for record in records:
        shown = host.view[record["id"]]
        if record["type"] in FINAL and not is_final(record):
            assert shown["status"] in ("interrupted", "unknown", "handed_back")
        elif record.get("activity", "idle") != "idle":
            assert (shown["activity"], shown["title"]) == ("idle", record["title"])
        else:
            assert {name: shown[name] for name in shown.keys() - (ADDED - record.keys())} == record
        if record["type"] in ("tool", "approval", "question"):
            assert shown["title"]
        elif record["type"] == "run" and shown["status"] != "completed":
            assert shown["ending"]
        elif record["type"] == "run" and "kind" not in record:
            said = [x for x in records if x.get("runId") == record["id"] and x.get("role") == "assistant"]
            assert shown["answer"] == max(said, key=lambda message: message["pos"])["text"]
        if image := record.get("display", {}).get("artifactId"):
            assert host.request("artifact.read", artifactId=image, encoding="base64")["text"].startswith("iVBOR")
        if record.get("scope") == "session":
            assert host.request("grant.list", sessionId=record["sessionId"])["grants"]
        if "cut" in record:
            assert len(host.artifact(record["cut"]["artifactId"]).encode()) == record["cut"]["bytes"]

    for query in "登录", "build", "修好了", "crash":
        assert len(host.request("session.list", query=query)["hits"]) == 1
    for used in json.loads((kept / "keys.json").read_bytes()):
        assert host.request(**used["command"]) == used["result"]

    for host.session_id in sessions:
        host.request("session.update", sessionId=host.session_id, workspace=str(workspace))
        host.assert_usable()
        own = [x for x in records if x["sessionId"] == host.session_id and "removed" not in x]
        said, sent = [x["text"] for x in own if x.get("role") == "user"], model.last.contents("user")[:-2]
        if summaries := [x["summary"] for x in own if "summary" in x]:
            assert all(text in sent[0] for text in (summaries[-1], said[-1]))
        else:
            assert [text for text in sent if not text.startswith("[From here on the session is in")] == said


def test_a_damaged_record_does_not_stop_an_upgrade(home, host):
    shutil.copytree(Path(__file__).with_name("format-8"), home.path, dirs_exist_ok=True)
    with closing(sqlite3.connect(home.path / "yuuki.db")) as db, db:
        damaged, whole = (session_id for (session_id,) in db.execute("SELECT id FROM sessions LIMIT 2"))
        db.execute("UPDATE records SET line = x'ff7b' WHERE session_id = ? AND pos > 1", (damaged,))
    host.open(whole, after=0)
    assert all(call["title"] for call in host.records("tool")) and host.records("tool")
    assert host.refused("session.open", sessionId=damaged)["code"] == "store_damaged"


@pytest.mark.parametrize("name", ["0.1.0", "format-7"])
def test_a_kept_stores_undo_copies_restore(name, home, host, model, workspace):
    shutil.copytree(kept := Path(__file__).with_name(name), home.path, dirs_exist_ok=True)
    records = [json.loads(line) for line in (kept / "records.jsonl").read_bytes().splitlines()]
    [rewind] = [record for record in records if record["type"] == "rewind"]
    # Its steps name the folder in which it was made, which may exist here for other reasons.
    with closing(sqlite3.connect(home.path / "yuuki.db")) as db, db:
        db.execute("UPDATE undo_steps SET workspace = ?", (str(workspace),))
    (file := workspace / "a.txt").write_text("a")
    file.chmod(0o644)
    host.request("session.update", sessionId=rewind["sessionId"], workspace=str(workspace))
    result = host.request("session.rewind", sessionId=rewind["sessionId"], runId=rewind["runId"])
    assert (result["restored"], file.read_text()) == (["a.txt"], "b")


def test_an_old_cost_that_leaves_requests_out_is_marked(home, host):
    shutil.copytree(Path(__file__).with_name("0.1.0"), home.path, dirs_exist_ok=True)
    with closing(sqlite3.connect(home.path / "yuuki.db")) as db, db:
        mixed, count = db.execute("SELECT session_id, count(*) FROM requests GROUP BY 1 ORDER BY 2 DESC").fetchone()
        [line] = db.execute("SELECT line FROM records WHERE session_id = ? AND pos = 1", (mixed,)).fetchone()
        priced = line.replace(b'"cost":null', b'"cost":0.25')
        db.execute("UPDATE records SET line = ? WHERE session_id = ? AND pos = 1", (priced, mixed))
    host.open(mixed, after=0)
    assert (host.view[mixed]["usage"]["cost"], host.view[mixed]["usage"]["unpriced"]) == (0.25, count)
