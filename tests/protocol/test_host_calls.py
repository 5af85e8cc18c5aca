"""`tool.call`, the order of a response's calls, and the options of `session.new`."""

from tests.support import steps


def test_a_hosts_call_asks_is_recorded_and_reaches_the_model_as_the_users_words(host, model, workspace):
    command = {"name": "shell", "input": {"command": "echo made > a; cat a"}, "key": "k1"}
    run_id = host.request("tool.call", sessionId=host.new_session(), **command)["runId"]
    host.respond(allow=True)
    assert host.ending(run_id)["kind"] == "tool" and not model.requests
    assert host.request("tool.call", **command)["runId"] == run_id
    assert host.only("tool", status="succeeded")["output"] == "made\n"
    host.assert_usable()
    assert "cat a" in model.last.contents("user")[0] and "made" in model.last.contents("user")[1]
    export = host.request("session.export", sessionId=host.session_id, format="jsonl")
    host.session_id = host.request("session.import", text=export["text"])["sessionId"]
    host.assert_usable()


def test_a_hosts_call_obeys_the_mode_and_waits_its_turn(host, model, workspace):
    host.new_session(mode="plan")
    gate = model.holds(steps.text("Thinking"))
    host.submit("Think")
    run_id = host.request("tool.call", name="write_file", input={"path": "a", "content": "x"})["runId"]
    assert host.only("run", id=run_id)["status"] == "queued"
    gate.release()
    host.ending(run_id)
    assert host.only("tool")["status"] == "denied" and not (workspace / "a").exists()


def test_reads_run_together_and_never_pass_a_write(host, home, model, workspace):
    home.set(mode="auto")
    (workspace / "a").write_text("old\n")
    edit = steps.call("edit_file", path="a", old_text="old", new_text="new")
    reads = steps.call("search_text", pattern="old|new"), steps.call("read_file", path="a")
    model.responds(*reads, edit, *reads).says("Done.")
    host.run("Go")
    assert [result.split()[-1][-3:] for result in model.last.results[:2] + model.last.results[3:]] == [
        *("old", "old", "new", "new")
    ]
    changes = [line["status"] for line in host.seen("tool") if line["status"] != "pending"]
    assert changes == [*(["running"] * 2), *(["succeeded"] * 2), "running", "succeeded", *changes[:4]]


def test_reads_that_ask_together_ask_one_at_a_time(host, model, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    model.responds(*(steps.call("read_file", path=str(tmp_path / name)) for name in "ab")).says("Done.")
    run_id = host.submit("Read")
    host.respond(allow=False)
    host.respond(allow=True)
    host.ending(run_id)
    assert [line["status"] for line in host.seen("approval")] == ["pending", "denied", "pending", "allowed"]


def test_an_embedders_options_last_but_its_variables_are_never_stored(host, home, model, tmp_path):
    (tmp_path / "docs").mkdir()
    options = {
        "instructions": "Answer in verse.",
        "tools": ["shell", "list_files"],
        "extraDirs": [str(tmp_path / "docs")],
    }
    host.new_session(env={"GREETING": "made-up-value"}, rules={"allow": {"command": ["test *"]}}, **options)
    model.calls("shell", command="test -v GREETING").says("Set.")
    host.run("Check")
    assert host.only("tool")["status"] == "succeeded"
    host.restart()
    model.calls("list_files", path=str(tmp_path / "docs")).calls("read_file", path="a").says("Done.")
    host.run("Again")
    assert [call["status"] for call in host.records("tool")] == ["succeeded", "failed"]
    assert "Answer in verse." in model.last.contents("system")[0]
    assert {tool["function"]["name"] for tool in model.last.body["tools"]} == {"shell", "list_files"}
    host.stop()
    assert b"made-up-value" not in (home.path / "yuuki.db").read_bytes()


def test_the_flags_of_run_mirror_those_options(cli, model, workspace):
    model.calls("write_file", path="a.md", content="x").says("Done.")
    done = cli("run", "Write", "--allow", "write:*.md", "--tools", "write_file", "--instructions", "Be brief.")
    assert (done.code, (workspace / "a.md").read_text()) == (0, "x")
    assert cli("run", "More", "--continue", "--tools", "shell").code == 2


def test_a_recording_with_questions_jobs_and_a_hosts_call_replays(spawn_host, cli, home, model, tmp_path):
    home.set(mode="full")
    host = spawn_host(args=["--record", str(tmp_path / "take.jsonl")])
    host.new_session(env={"GREETING": "made-up-value"})
    model.responds(steps.call("list_files"), steps.call("find_files", glob="*"), steps.call("ask_user", question="Go?"))
    model.calls("update_plan", items=[{"text": "Serve"}]).calls("shell", command="sleep 60", background=True).says(
        "Up."
    )
    run_id = host.submit("Start")
    host.request("question.respond", questionId=host.until("question")["id"], answer="Yes")
    host.ending(run_id)
    host.ending(host.request("tool.call", name="shell", input={"command": "echo hi"})["runId"])
    host.stop()
    assert "made-up-value" not in (tmp_path / "take.jsonl").read_text()
    replayed = cli("replay", str(tmp_path / "take.jsonl"))
    assert replayed.code == 0, replayed
