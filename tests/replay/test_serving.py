"""A UI can be built against a recording, or against a load."""

import json


def test_a_ui_gets_the_recorded_run_whatever_it_does(home, model, note, spawn_host, workspace):
    host = spawn_host(args=["--replay", note.edited("slow.jsonl", '"text":"Saved."', '"text":"Saved.","lasts":0.1')])
    host.new_session(model="unheard/of")
    run_id = host.submit("Something else")
    assert "+hi" in host.respond(False)["diff"]
    assert host.ending(run_id)["status"] == "completed"
    assert host.records("message")[-1]["text"] == "Saved."
    assert host.seen("delta", text="Sa")

    run_id = host.submit("Tell a story")
    host.until_shown("message", text="Once upon")
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"
    assert host.run("More")["error"]["code"] == "not_recorded"
    assert host.refused("session.import", path=str(note.path))["code"] == "not_recorded"
    offered = host.request("bootstrap")["capabilities"]
    assert "run.start" in offered and not {"session.import", "key.list"} & {*offered}
    assert "next prompt is 'Save a note'" in host.stderr
    assert ([*workspace.iterdir()], [*home.path.iterdir()], model.requests) == ([], [home.config], [])


def test_a_strict_replay_fails_where_the_host_departs(note, spawn_host):
    host = spawn_host(args=["--replay", note, "--strict", "--pace", "instant"])
    assert "'Save a note'" in host.run("Something else")["error"]["message"]
    run_id = host.submit("Save a note")
    host.request("run.steer", runId=run_id, text="Keep it short")
    host.respond(False)
    assert "write_file was allowed" in host.ending(run_id)["error"]["message"]


def test_a_run_that_awaits_its_cancel_ends_with_the_input(cli, note):
    finished = cli("serve", "--replay", note, input=json.dumps({"op": "run.start", "text": "Tell a story"}))
    assert (finished.code, finished.view.only("run")["status"]) == (0, "cancelled")


def test_the_load_is_a_long_history_that_keeps_growing(spawn_host):
    host = spawn_host(args=["--load", "1000"])
    (session,) = host.request("session.list")["sessions"]
    assert host.open(session["id"])["more"]
    host.until("tool", status="succeeded", input={"command": "check 2"})
    host.request("session.history", sessionId=session["id"], before=1002, limit=2000)
    assert sum(1 < record["pos"] < 1002 for record in list(host.view.values())) == 1000
    host.close_stdin()
    assert host.wait() == 0
