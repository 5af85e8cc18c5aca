"""A session goes on in a new process."""

from tests.support import steps
from tests.support.waiting import eventually, is_gone, process_named_in


def test_a_reopened_session_equals_the_live_one_and_goes_on(host, model):
    model.responds(steps.reasoning("Hm."), steps.call("write_file", path="note.md", content="hi")).says("Saved.")
    model.says("A note.")
    run_id = host.submit("Save a note")
    host.respond(True)
    host.ending(run_id)
    host.stop()
    live, history = host.view, model.last.messages

    host.open()
    assert host.view == live
    assert host.run("What did you save?")["status"] == "completed"
    assert model.last.messages[: len(history)] == history
    assert model.last.contents("assistant")[-1] == "Saved."


def test_a_session_keeps_its_mode_and_model_when_the_settings_change(home, host, model, workspace):
    host.new_session(mode="plan")
    home.set(mode="full", model="mock/another")
    host.restart()
    model.calls("write_file", path="note.md", content="hi").says("I may not.")
    host.run("Save a note")
    assert model.last.body["model"] == "scripted"
    assert not (workspace / "note.md").exists()


def test_an_acknowledged_prompt_survives_a_kill(host, model):
    model.on("Remember this").holds()
    host.submit("Remember this")
    host.kill()
    host.restart()
    host.open()
    assert host.only("run")["status"] == "interrupted"
    assert host.only("message", role="user")["text"] == "Remember this"
    host.assert_usable()


def test_a_command_cut_off_by_a_kill_is_unknown_and_is_not_run_again(host, model, workspace):
    model.calls("shell", command="echo x >> log; echo $$ > pid; sleep 100")
    host.new_session(mode="full")
    host.submit("Append")
    command = process_named_in(workspace / "pid")
    host.kill()
    eventually(lambda: is_gone(command), "the command to end")
    host.restart()
    host.open()
    assert host.only("tool")["status"] == "unknown"
    host.assert_usable()
    assert "unknown" in model.last.results[0]
    assert (workspace / "log").read_text() == "x\n"


def test_an_approval_does_not_outlive_its_process(host, model, workspace):
    model.calls("write_file", path="note.md", content="hi")
    host.submit("Save a note")
    approval = host.until("approval", status="pending")
    host.kill()
    host.restart()
    host.open()
    assert (host.only("approval")["status"], host.only("tool")["status"]) == ("expired", "not_run")
    host.refused("approval.respond", approvalId=approval["id"], allow=True)
    host.assert_usable()
    assert not (workspace / "note.md").exists()
