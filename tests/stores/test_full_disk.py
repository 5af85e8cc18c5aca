"""On a disk that is really full, work can be stopped and sessions can be deleted, with all that they held."""

import contextlib
import signal
import sqlite3
import subprocess

import pytest

from tests.support import PATIENCE, steps
from tests.support.small_disk import mounted_over
from tests.support.waiting import eventually, is_gone, process_named_in

HANGS = "echo $$ > pid; exec sleep 600"
TRACES = b"anzibar", "桑给巴尔".encode()


@pytest.fixture
def disk(home):
    home.set(mode="full")
    with mounted_over(home.path, 24) as disk:
        yield disk


@pytest.fixture
def host(disk, spawn_host, workspace):
    return spawn_host(command=[*disk.yuuki(workspace), "serve"])


@pytest.fixture
def start(disk, home, workspace):
    def start(*arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen([*disk.yuuki(workspace), *arguments], env=home.environment(), text=True, **pipes)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process

    with contextlib.ExitStack() as cleanup:
        yield start


def with_traces(folder):
    return [x.name for x in folder.rglob("*") if x.is_file() and any(trace in x.read_bytes() for trace in TRACES)]


def two_sessions(host, model, workspace):
    """One to keep and one to delete, whose records and words lie mixed in the store."""
    kept, doomed = host.new_session(), host.new_session(title="Zanzibar")
    (workspace / "notes").write_text("zanzibar")
    model.calls("read_file", path="notes").calls("write_file", path="notes", content="桑给巴尔")
    model.calls("shell", command="echo zanzibar; seq 12000").says("Done")
    host.run("Write it down", key="zanzibar")
    for turn in range(8):
        for session_id, word in (doomed, "zanzibar桑给巴尔"), (kept, "kilimanjaro"):
            model.says(" ".join(f"{word} w{turn}x{n}" for n in range(3**turn)))
            host.run(f"About {word}", sessionId=session_id)
    assert host.request("session.list", query="zanzibar")["hits"]
    return kept, doomed


def assert_only_kept(host, kept):
    assert [session["id"] for session in host.request("session.list")["sessions"]] == [kept]
    assert not host.request("session.list", query="zanzibar")["hits"]
    assert host.request("session.list", query="kilimanjaro w7x2000")["hits"]


@pytest.mark.parametrize("free", [0, 300 * 1024])
def test_the_command_line_deletes_and_erases(disk, host, start, model, workspace, free):
    kept, doomed = two_sessions(host, model, workspace)
    host.stop()
    assert with_traces(disk.path)
    disk.fill(leaving=free)
    deleting = start("sessions", "delete", doomed)
    assert (deleting.communicate(timeout=PATIENCE)[0], deleting.returncode) == (f"Deleted {doomed}.\n", 0)
    assert not with_traces(disk.path)
    disk.free()
    assert_only_kept(host, kept)


def test_a_running_process_deletes_again_and_again_and_prunes(disk, host, model, workspace):
    kept, doomed = two_sessions(host, model, workspace)
    blank = [host.new_session(title=f"Zanzibar {n}") for n in range(120)]
    for session_id in doomed, *blank[:3]:
        disk.fill()
        host.request("session.delete", sessionId=session_id)
    disk.fill()
    assert host.request("session.prune", olderThanDays=0)["count"] == 118
    assert not with_traces(disk.path)
    disk.free()
    assert host.refused("session.open", sessionId=kept)["code"] == "not_found"


@pytest.mark.parametrize("restart", [False, True])
def test_an_erasure_that_has_to_wait_is_reported_and_finished_later(spawn_host, home, model, workspace, restart):
    home.set(mode="full")
    host = spawn_host()
    kept, doomed = two_sessions(host, model, workspace)
    with contextlib.closing(sqlite3.connect(home.path / "yuuki.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM records").fetchone()
        error = host.refused("session.delete", sessionId=doomed)
        assert (
            error["code"] == "not_erased" and "is deleted" in error["message"] and "another program" in error["message"]
        )
        if restart:
            host.kill()
        reader.execute("COMMIT")
        if restart:
            host.restart()
            host.request("session.list")
        eventually(lambda: not reader.execute("SELECT * FROM erasures").fetchall(), "the erasure")
    assert not with_traces(home.path)
    assert_only_kept(host, kept)


def test_a_deleted_session_is_gone_while_it_waits_to_be_erased(spawn_host, home, model, workspace):
    home.set(mode="full")
    host = spawn_host()
    kept, doomed = two_sessions(host, model, workspace)
    host.request("session.close", sessionId=doomed)
    with contextlib.closing(sqlite3.connect(home.path / "yuuki.db")) as db:
        # What another process leaves when it is killed just after deleting.
        db.executescript(f"DELETE FROM sessions WHERE id = '{doomed}'; INSERT INTO erasures VALUES ('{doomed}')")
    for op in "open", "history", "export", "fork", "update", "delete":
        assert host.refused(f"session.{op}", sessionId=doomed)["code"] == "not_found", op
    assert_only_kept(host, kept)
    host.restart()
    host.request("session.list")
    assert not with_traces(home.path)


def working(host, model, workspace, **arguments):
    model.calls("shell", command=HANGS, **arguments)
    if arguments:
        model.says("Started")
    return host.submit("Work"), process_named_in(workspace / "pid")


@pytest.mark.parametrize("op", ["run.cancel", "shutdown"])
def test_a_cancel_stops_the_command_and_is_stored(disk, host, model, workspace, op):
    run_id, command = working(host, model, workspace)
    disk.fill()
    host.request(op)
    assert (host.ending(run_id)["status"], host.only("tool")["status"]) == ("cancelled", "cancelled")
    assert is_gone(command)
    host.restart()
    host.open()
    assert host.view[run_id]["status"] == "cancelled"


def test_a_signal_stops_the_command_and_ends_the_run(disk, host, model, workspace):
    run_id, command = working(host, model, workspace)
    disk.fill()
    host.kill(signal.SIGTERM)
    assert host.ending(run_id)["status"] in ("interrupted", "failed") and is_gone(command)


def test_a_job_can_be_stopped_and_its_session_closed(disk, host, model, workspace):
    run_id, command = working(host, model, workspace, background=True)
    host.ending(run_id)
    disk.fill()
    host.request("job.stop", jobId=host.only("job")["id"])
    host.until("job", status="stopped")
    assert is_gone(command)
    host.request("session.close", sessionId=host.session_id)


def test_ctrl_c_stops_the_command(disk, start, model, workspace):
    model.calls("shell", command=HANGS)
    running = start("run", "Work")
    command = process_named_in(workspace / "pid")
    disk.fill()
    running.send_signal(signal.SIGINT)
    output = running.communicate(timeout=PATIENCE)[0]
    assert running.returncode == 130 and is_gone(command) and "Traceback" not in output, output


def test_a_run_that_meets_the_full_disk_ends_and_its_session_can_be_deleted(disk, host, model, workspace):
    gate = model.holds(steps.text("Zanzibar"), then=[steps.call("shell", command="touch effect")])
    run_id = host.submit("Work")
    host.until_shown("message", text="Zanzibar")
    disk.fill()
    gate.release()
    assert host.ending(run_id)["error"]["code"] == "store_full" and not (workspace / "effect").exists()
    disk.fill()
    host.request("session.delete", sessionId=host.session_id)
    assert not with_traces(disk.path)


def test_without_the_reserve_a_cancel_still_stops_and_the_ending_follows_with_space(disk, host, model, workspace):
    run_id, command = working(host, model, workspace)
    (disk.path / "yuuki.db-reserve").unlink()
    disk.fill()
    host.request("run.cancel")
    assert "has stopped" in host.until("error", sessionId=host.session_id)["message"] and is_gone(command)
    host.request("run.cancel", runId=run_id)
    disk.free()
    assert host.ending(run_id)["error"]["code"] == "store_full"
