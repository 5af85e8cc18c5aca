"""`yuuki run` and the terminal UI use a running daemon, and behave as they do without one."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.support import PATIENCE, steps
from tests.support.waiting import eventually, is_gone, process_named_in

KEY = "sk-made-up-0123456789"


@pytest.fixture
def page(spawn_host):
    """Another host of the daemon, which sees every session."""
    page = spawn_host()
    page.request("session.watch")
    return page


def joined(page, **fields):
    page.open(page.until_shown("session", **fields)["id"])
    return page


def runs_in_daemon(page):
    return page.request("daemon.status")["runs"]


def test_a_run_has_its_own_directory_variables_and_key(cli, page, model, home, workspace):
    home.provider("mock", api_key_env="MOCK_KEY")
    (inner := workspace / "inner").mkdir()
    gate = model.holds(then=[steps.call("shell", command="echo $WHO > who")])
    model.says("Done.")
    process = cli.start("run", "Go", "--mode", "full", cwd=inner, env={"WHO": "me", "MOCK_KEY": KEY})
    process.stdin.close()
    gate.wait_reached()
    assert runs_in_daemon(page) == 1
    gate.release()
    assert (process.wait(PATIENCE), process.stdout.read()) == (0, b"Done.\n")
    assert (inner / "who").read_text() == "me\n"
    assert KEY in str(model.last.headers)


def test_another_host_approves_and_the_terminals_question_goes_away(cli, page, model, workspace):
    model.calls("write_file", path="note", content="x").says("Done.")
    terminal = cli.on_terminal("run", "Go")
    terminal.expect("Allow?")
    joined(page, activity="waiting").respond(True)
    terminal.expect("Allowed from elsewhere.")
    assert terminal.wait() == 0 and (workspace / "note").exists()


def test_with_nobody_at_the_terminal_a_call_is_denied_though_others_watch(cli, page, model):
    model.calls("write_file", path="note", content="x").says("Could not.")
    assert cli("run", "Go").code == 4
    model.calls("write_file", path="note", content="x").says("Could not.")
    terminal = cli.on_terminal("run", "Go")
    terminal.expect("Allow?")
    terminal.type("\x04")
    assert terminal.wait() == 4


@pytest.mark.parametrize(
    ("number", "code", "status"),
    [
        (signal.SIGINT, 130, "cancelled"),
        (signal.SIGTERM, 143, "interrupted"),
        (signal.SIGPIPE, 141, "interrupted"),
        (signal.SIGKILL, -9, "interrupted"),
    ],
)
def test_the_task_ends_with_the_command(cli, page, model, workspace, number, code, status):
    model.calls("shell", command="echo $$ > pid; exec sleep 60")
    process = cli.start("run", "Go", "--mode", "full")
    process.stdin.close()
    command = process_named_in(workspace / "pid")
    assert runs_in_daemon(page) == 1
    process.stdout.close() if number == signal.SIGPIPE else process.send_signal(number)
    assert process.wait(PATIENCE) == code
    joined(page).until_shown("run", status=status)
    eventually(lambda: is_gone(command), "the command to end")


def test_its_jobs_and_variables_end_with_it_and_other_hosts_work_goes_on(cli, page, model):
    theirs = model.on("Theirs").holds()
    run_id = page.submit("Theirs")
    theirs.wait_reached()
    model.calls("shell", command="sleep 60", background=True).says("Started.")
    finished = cli("run", "Go", "--mode", "full", "--json", "--env", "ONCE=given")
    assert (finished.code, finished.view.only("job")["status"]) == (0, "interrupted")
    assert page.view[run_id]["status"] == "running"
    model.calls("shell", command="echo [$ONCE]").says("Seen.")
    assert cli("run", "Again", "--resume", finished.view.only("session")["id"]).code == 0
    assert "[]" in model.last.results[-1]


def test_a_session_that_is_working_is_neither_changed_nor_queued_in(cli, page, model):
    gate = model.holds()
    page.submit("Theirs")
    gate.wait_reached()
    for flags in [], ["--mode", "full"]:
        assert cli("run", "Mine", "--continue", *flags).code == 1
    page.open()
    assert (page.only("session")["mode"], len(page.records("run"))) == ("ask", 1)


def test_a_prompt_that_another_host_queues_and_withdraws_does_not_end_it(cli, page, model):
    gate = model.holds(then=[steps.text("Mine.")])
    process = cli.start("run", "Go")
    process.stdin.close()
    gate.wait_reached()
    page.request("run.cancel", runId=joined(page).submit("Theirs"))
    gate.release()
    assert (process.wait(PATIENCE), process.stdout.read()) == (0, b"Mine.\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_fails_when_the_daemon_stops(cli, daemon, model, number):
    daemon("start")
    gate = model.holds()
    process = cli.start("run", "Go")
    process.stdin.close()
    gate.wait_reached()
    daemon.stop(number)
    assert process.wait(PATIENCE) == 1
    assert (b"interrupted" if number == signal.SIGTERM else b"daemon has stopped") in process.stderr.read()


@pytest.mark.parametrize("reason", ["flag", "record", "umask", "time zone", "supplied key"])
def test_it_works_by_itself_where_the_daemon_would_differ(cli, page, model, reason):
    flags = {"flag": ["--no-daemon"], "record": ["--record", "tape"]}.get(reason, [])
    options = {"umask": {"preexec_fn": lambda: os.umask(0o007)}, "time zone": {"env": {"TZ": "UTC-3"}}}.get(reason, {})
    if reason == "supplied key":
        page.request("key.set", provider="mock", key=KEY, persist=False)
    gate = model.holds(then=[steps.text("Done.")])
    process = cli.start("run", "Go", *flags, **options)
    process.stdin.close()
    gate.wait_reached()
    assert runs_in_daemon(page) == 0
    gate.release()
    assert process.wait(PATIENCE) == 0


def test_it_starts_no_daemon(cli, daemon, model):
    daemon("start")
    daemon.stop(signal.SIGKILL)
    model.says("Alone.")
    assert cli("run", "Go").stdout == "Alone.\n"
    assert not daemon.process


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, "cancelled"), (signal.SIGKILL, "interrupted")])
def test_the_terminal_ui_is_answered_from_elsewhere_and_its_run_ends_with_it(cli, page, model, number, status):
    gate = model.calls("write_file", path="note", content="x").holds(steps.text("Written"))
    terminal = cli.on_terminal("Write a note")
    terminal.expect("Write a note")
    joined(page, activity="waiting").respond(True)
    gate.wait_reached()
    terminal.process.send_signal(number)
    terminal.wait()
    page.until_shown("run", status=status)


def test_a_retry_from_a_terminal_does_not_take_over_another_hosts_run(cli, page, model):
    model.fails(429, "Slow down", headers={"retry-after": "50"})
    gate = model.holds(steps.text("Working"), then=[steps.text(" on.")])
    run_id = page.submit("Theirs")
    page.until("notice", kind="retry")
    assert "Wait for it to end" in cli("run", "--retry").stderr
    terminal = cli.on_terminal("--continue")
    terminal.expect("Slow down")
    terminal.type("/retry")
    terminal.expect("/retry")
    terminal.type("\r")
    gate.wait_reached()
    terminal.process.terminate()
    terminal.wait()
    gate.release()
    assert page.ending(run_id)["status"] == "completed"


def test_quitting_the_terminal_ui_spares_a_run_that_it_only_steered(cli, page, model):
    gate = model.holds(steps.text("Working"), then=[steps.text(" on.")])
    model.says("Steered.")
    run_id = page.submit("Theirs")
    terminal = cli.on_terminal("--continue")
    terminal.expect("Working")
    terminal.type("Also this")
    terminal.expect("this")
    terminal.type("\r")
    page.until("steer")
    terminal.process.terminate()
    terminal.wait()
    gate.release()
    assert page.ending(run_id)["status"] == "completed"


@pytest.mark.parametrize("ending", ["fg", "kill", "cancel"])
def test_no_call_begins_while_the_command_is_suspended(cli, page, model, workspace, ending):
    gate = model.holds(then=[steps.call("write_file", path="note", content="x")])
    model.on("Other").calls("write_file", path="other", content="x").says("Done.")
    process = cli.start("run", "Go", "--mode", "auto", stdin=subprocess.DEVNULL)
    gate.wait_reached()
    joined(page, activity="running")
    process.send_signal(signal.SIGSTOP)
    eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED, "the command to stop")
    gate.release()
    call = page.until_shown("tool")
    # A whole task of another command's takes longer than this call would have.
    assert cli("run", "Other", "--mode", "auto").code == 0
    assert not (workspace / "note").exists()
    if ending == "fg":
        model.says("Done.")
        process.send_signal(signal.SIGCONT)
        assert process.wait(PATIENCE) == 0
    elif ending == "kill":
        process.kill()
    else:
        page.request("run.cancel", runId=call["runId"])
    page.ending(call["runId"])
    assert (workspace / "note").exists() == (ending == "fg")
