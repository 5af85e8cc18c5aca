"""How `yuuki serve` ends: at the end of its input, on `shutdown`, on a signal, and when its host goes."""

import signal

import pytest

from tests.support import PATIENCE, steps
from tests.support.waiting import eventually, is_gone, process_named_in


def test_one_piped_command_prints_a_whole_run(cli, model, workspace):
    model.says("Hello", " there")
    finished = cli("serve", input='{"op":"run.start","text":"hi"}\n')
    assert finished.code == 0
    assert finished.view.only("session")["workspace"] == str(workspace)
    assert finished.view.only("message", role="assistant")["text"] == "Hello there"
    assert finished.view.only("run")["status"] == "completed"


def test_commands_may_come_from_a_file_and_events_go_to_one(cli, model, tmp_path):
    model.says("Hello")
    commands, events = tmp_path / "commands.jsonl", tmp_path / "events.jsonl"
    commands.write_text('{"op":"run.start","text":"hi"}\n')
    with commands.open() as stdin, events.open("w") as stdout:
        assert cli.start("serve", stdin=stdin, stdout=stdout).wait(PATIENCE) == 0
    assert '"completed"' in events.read_text()


def test_accepted_runs_finish_after_the_input_ends(host, model):
    gate = model.holds(steps.text("One"))
    model.says("Two")
    runs = [host.submit("first"), host.submit("second")]
    host.close_stdin()
    gate.wait_reached()
    gate.release()
    assert host.wait() == 0
    assert [host.view[run]["status"] for run in runs] == ["completed", "completed"]


def test_approvals_that_nobody_can_answer_are_denied(host, model, workspace):
    model.calls("write_file", path="a", content="").calls("write_file", path="b", content="").says("I could not.")
    host.submit("Write two files")
    host.until("approval", status="pending")
    host.close_stdin()
    assert host.wait() == 0
    tools, run = host.records("tool"), host.only("run")
    assert [tool["status"] for tool in tools] == ["denied", "denied"]
    assert run["status"] == "completed"
    assert [blocked["toolId"] for blocked in run["blocked"]] == [tool["id"] for tool in tools]
    assert not list(workspace.iterdir())


def test_shutdown_cancels_saves_and_exits(host, model):
    gate = model.holds(steps.text("So far"))
    run_id = host.submit("Talk")
    host.until_shown("message", text="So far")
    host.request("shutdown")
    assert host.wait() == 0
    assert host.view[run_id]["status"] == "cancelled"
    gate.wait_abandoned()
    host.restart()
    host.open()
    assert host.only("message", role="assistant", status="partial")["text"] == "So far"


@pytest.mark.parametrize(
    "stop",
    [
        pytest.param(lambda host: host.process.send_signal(signal.SIGTERM), id="SIGTERM"),
        pytest.param(lambda host: host.process.send_signal(signal.SIGINT), id="SIGINT"),
        pytest.param(lambda host: host.close_stdout(), id="stdout closed"),
        pytest.param(lambda host: (host.close_stdout(), host.close_stdin()), id="host died"),
    ],
)
def test_a_stop_interrupts_the_run_and_takes_its_processes_along(host, model, workspace, stop):
    model.calls("shell", command="sleep 100 & echo $! > pid; wait")
    host.new_session(mode="full")
    host.submit("Wait")
    grandchild = process_named_in(workspace / "pid")
    stop(host)
    host.wait()
    eventually(lambda: is_gone(grandchild), "the command to end")
    host.restart()
    host.open()
    assert host.only("run")["status"] == "interrupted"
    assert host.only("tool")["status"] == "cancelled"
    assert len(model.requests) == 1


def test_a_cancel_takes_effect_while_the_host_is_not_reading(host, model):
    gate = model.holds(steps.text(*["x" * 1000] * 250))
    host.new_session()
    host.pause_reading()
    host.send("run.start", text="Talk")
    gate.wait_reached()
    host.send("run.cancel", sessionId=host.session_id)
    gate.wait_abandoned()
    host.send("shutdown")
    assert host.wait() == 0
    assert host.only("run")["status"] == "cancelled"
