"""What hosts and the model are left with after a rewind."""

from tests.support import steps
from tests.undo.conftest import edit, reasons, shell, write


def shown(host):
    return [message["text"] for message in host.records("message", role="user", removed=None)]


def test_rewound_runs_leave_the_view_the_model_and_the_search(agent, host, workspace):
    agent.does(prompt="first")
    second = agent.does(write("f", "1"), prompt="walrus")
    agent.does(write("f", "2"), prompt="third")

    assert agent.rewind()["restored"] == ["f"] and shown(host) == ["first", "walrus"]
    assert agent.rewind()["targetId"] == second and not (workspace / "f").exists()
    assert host.request("session.list", query="walrus")["sessions"] == []
    assert agent.told() == ["first"]
    host.restart()
    assert agent.told() == ["first", "And now?"]
    assert host.refused("session.rewind", sessionId=host.session_id, runId="nothing")["code"] == "not_found"


def test_a_rewind_is_undone_with_its_chat_and_can_be_done_again(agent, host, model, workspace):
    agent.does(prompt="first")
    agent.does(write("f", "1"), steps.call("shell", command="seq 30000"), prompt="second")
    conversation = model.last.messages
    rewind = agent.rewind()
    agent.does(write("g", "1"), prompt="another way")

    undone = agent.rewind(rewind["rewindId"])
    assert (undone["restored"], undone["removed"]) == (["f"], ["g"]) and shown(host) == ["first", "second"]
    assert agent.told() == ["first", "second"] and model.last.messages[: len(conversation)] == conversation

    export = host.artifact(host.request("session.export", sessionId=host.session_id, format="jsonl")["artifactId"])
    host.request("session.import", text=export)
    copy = host.only("run", text="second", removed=None)
    assert agent.rewind(copy["id"])["removed"] == ["f"] and shown(host) == ["first"]


def test_the_model_is_told_when_files_and_chat_part(agent, host, model, workspace):
    (workspace / "f").write_text("old")
    run_id = agent.does(edit("f", "old", "new"), prompt="walrus")
    files = agent.rewind(chat=False)
    prompt, note = agent.told()
    assert prompt == "walrus" and "files only" in note and ": f." in note
    agent.does(write("f", "blind"))
    assert "Read it again" in model.last.results[-1]

    agent.rewind(files["rewindId"])
    assert agent.rewind(run_id, files=False)["restored"] == [] and (workspace / "f").read_text() == "new"
    (note,) = agent.told()
    assert "conversation only" in note and ": f." in note and "walrus" not in note

    assert agent.rewind(run_id)["restored"] == ["f"]
    agent.does(edit("f", "old", "again"))
    assert (workspace / "f").read_text() == "again"


def test_a_fork_rewinds_its_chat_but_not_its_parents_files(agent, host, workspace):
    agent.does(write("f", "1"))
    host.open(host.request("session.fork", sessionId=host.session_id)["sessionId"])
    assert reasons(agent.rewind()) == {"f": "no_snapshot"}
    assert (workspace / "f").exists() and not host.records("message", sessionId=host.session_id, removed=None)


def test_a_recorded_rewind_replays(home, spawn_host, model, cli, tmp_path):
    home.set(mode="full")
    host = spawn_host(args=["--record", str(tmp_path / "r.jsonl")])
    model.responds(write("f", "1"), shell("touch g")).says("Done.").says("Again.")
    host.run("Do it")
    host.request("session.rewind", sessionId=host.session_id, paths=["f"])
    assert host.request("session.rewind", sessionId=host.session_id, paths=["f"])["rewindId"] is None
    token = host.request("session.rewind", sessionId=host.session_id, preview=True)["token"]
    rewind = host.request("session.rewind", sessionId=host.session_id, expect=token)
    host.request("session.rewind", sessionId=host.session_id, runId=rewind["rewindId"])
    host.run("Go on")
    host.stop()
    replayed = cli("replay", str(tmp_path / "r.jsonl"))
    assert replayed.code == 0, replayed


def test_the_command_line_previews_and_rewinds_the_last_run(agent, host, cli, workspace):
    agent.does(write("f", "1"), shell("touch g"))
    preview = cli("sessions", "rewind", host.session_id, "--preview").stdout
    assert "would remove  f\n" in preview and (workspace / "f").exists()
    assert "To undo this" in cli("sessions", "rewind", host.session_id).stdout and not (workspace / "f").exists()


def test_the_changes_name_the_run_to_rewind_even_if_its_chat_was_rewound(host, model, workspace):
    host.new_session(mode="full")
    model.calls("write_file", path="new.txt", content="new\n").says("Done.")
    first = host.run("Write it")
    host.request("session.rewind", sessionId=host.session_id, files=False)
    target_id = host.request("session.diff", sessionId=host.session_id)["targetId"]
    assert target_id == first["id"]
    host.request("session.rewind", sessionId=host.session_id, runId=target_id, paths=["new.txt"])
    assert not (workspace / "new.txt").exists()
