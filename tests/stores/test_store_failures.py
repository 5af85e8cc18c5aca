"""A store that is damaged, read-only or full is reported, never replaced, and usable again once it is mended."""

import contextlib
import os
import shutil
import sqlite3
import subprocess

import psutil
import pytest

from tests.support import steps
from tests.support.home import YUUKI

# File modes do not bind root until it gives up this capability.
WITHOUT_OVERRIDE = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


@pytest.fixture
def database(home):
    return home.path / "yuuki.db"


@pytest.fixture
def used(host, model):
    model.says("Hello " * 5000)
    host.run("Hi")
    host.stop()


@contextlib.contextmanager
def no_space(host):
    """No file of the runtime can take another byte."""
    if not hasattr(psutil, "RLIMIT_FSIZE"):
        pytest.skip("another process's limits can be changed only on Linux")
    runtime = psutil.Process(host.process.pid)
    soft, hard = runtime.rlimit(psutil.RLIMIT_FSIZE)
    runtime.rlimit(psutil.RLIMIT_FSIZE, (0, hard))
    yield
    runtime.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))


def test_a_damaged_store_is_left_as_it_is_and_works_once_it_is_restored(used, host, database, cli):
    whole = database.read_bytes()
    for damaged in b"", whole[:1], whole[:60], whole[:4096], whole[: len(whole) // 2], b"not a database" * 1000:
        database.write_bytes(damaged)
        error = host.refused("session.open", sessionId=host.session_id)
        assert error["code"] == "store_damaged", len(damaged)
        assert str(database) in error["message"] and "backup" in error["message"]
        assert database.read_bytes() == damaged
    listing = cli("sessions")
    assert listing.code == 1 and str(database) in listing.stderr
    database.write_bytes(whole)
    host.assert_usable()


def test_a_damaged_store_can_be_moved_away_to_start_afresh(used, host, database):
    database.write_bytes(b"")
    host.refused("session.list")
    database.rename(database.with_name("damaged"))
    assert host.request("session.list")["sessions"] == []


def test_one_unreadable_session_does_not_take_the_others_with_it(host, model, database):
    healthy = host.new_session()
    gate = model.holds()
    host.submit("Hi", sessionId=(damaged := host.new_session()))
    gate.wait_reached()
    host.kill()
    host.stop()
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        db.execute("UPDATE records SET line = substr(line, 1, 20) WHERE type = 'run'")
    assert len(host.request("session.list")["sessions"]) == 2
    host.open(healthy)
    for op in "session.open", "session.export", "session.fork":
        assert host.refused(op, sessionId=damaged)["code"] == "store_damaged"


@pytest.mark.parametrize("locked", ["file", "folder"])
def test_a_read_only_store_works_once_it_is_made_writable(used, host, spawn_host, database, model, locked):
    prefix = WITHOUT_OVERRIDE if os.getuid() == 0 else []
    if prefix and (not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root can write to anything")
    path = database if locked == "file" else database.parent
    mode = path.stat().st_mode
    path.chmod(mode & 0o555)
    limited = spawn_host(command=[*prefix, *YUUKI, "serve"])
    error = limited.refused("run.start", sessionId=host.session_id, text="Hi")
    assert error["code"] == "store_read_only" and str(database) in error["message"] and "writable" in error["message"]
    path.chmod(mode)
    model.says("Hello")
    assert limited.run("Hi", sessionId=host.session_id)["status"] == "completed"


def test_no_effect_starts_on_a_full_disk_and_work_resumes_once_there_is_space(host, model, workspace, database):
    gate = model.holds(steps.text("Now"), then=[steps.call("shell", command="touch effect")])
    host.new_session(mode="full")
    run_id = host.submit("Work")
    host.until_shown("message", text="Now")
    with no_space(host):
        gate.release()
        error = host.until("error", sessionId=host.session_id)
        assert error["code"].startswith("store_") and str(database) in error["message"] and "space" in error["message"]
        assert host.refused("run.start", text="Again")["code"] == error["code"]
        assert host.refused("session.new")["code"] == error["code"]
        assert host.refused("session.list", query="work")["code"] == error["code"]
        assert len(host.request("session.list")["sessions"]) == 1
        assert "Work" in host.request("session.export", sessionId=host.session_id)["text"]
    model.says("Back")
    assert host.run("Resume")["status"] == "completed"
    assert (host.view[run_id]["status"], host.view[run_id]["error"]["code"]) == ("failed", error["code"])
    assert not (workspace / "effect").exists()
    host.assert_usable()


def test_an_approval_that_cannot_be_stored_allows_nothing_even_if_another_process_cleans_up(
    host, spawn_host, model, workspace
):
    model.calls("write_file", path="note.md", content="hi")
    host.submit("Save a note")
    approval = host.until("approval", status="pending")
    with no_space(host):
        assert host.refused("approval.respond", approvalId=approval["id"], allow=True)["code"].startswith("store_")
        host.until("error", sessionId=host.session_id)
    other = spawn_host()
    other.open(host.session_id)
    host.open()
    assert host.view == other.view
    assert (host.only("approval")["status"], host.only("tool")["status"]) == ("expired", "not_run")
    assert not (workspace / "note.md").exists()


def test_a_refused_prompt_leaves_nothing_behind_and_its_key_unused(host, model):
    model.says("One").says("Two")
    host.run("First")
    with no_space(host):
        host.refused("run.start", text="Second", key="k")
    assert host.run("Second", key="k")["status"] == "completed"
    assert model.last.contents("user") == ["First", "Second"]


def test_a_damaged_record_never_reaches_a_host_and_spares_the_other_sessions(host, home, model, cli):
    sessions = []
    for title in "own-record", "message", "private", "sound":
        sessions.append(host.new_session(title=title))
        model.says("Hello.")
        host.run("Hi")
    host.stop()
    with contextlib.closing(sqlite3.connect(home.path / "yuuki.db")) as db, db:
        for session_id, column, pos in zip(sessions, ("line", "line", "private"), (1, 3, 3), strict=False):
            sql = f"UPDATE records SET {column} = ? WHERE session_id = ? AND pos = ?"
            db.execute(sql, (b'{"text":\x01"}\n', session_id, pos))
    listed = host.request("session.list")
    assert (len(listed["sessions"]), listed["damaged"]) == (3, sessions[:1])
    assert [host.refused("session.open", sessionId=one)["code"] for one in sessions[:2]] == ["store_damaged"] * 2
    assert host.run("Again", sessionId=sessions[2])["error"]["code"] == "store_damaged"
    assert "damaged" in cli("sessions").stderr
