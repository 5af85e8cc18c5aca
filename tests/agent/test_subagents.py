"""Child sessions that work for one call of their parent."""

import os
import signal

from tests.support import steps
from tests.support.git import commit


def delegates(model, *prompts, **fields):
    return model.on("Go").calls("delegate", tasks=[{"prompt": prompt, **fields} for prompt in prompts])


def agents(host):
    return host.only("tool", name="delegate")["display"]["agents"]


def test_children_work_at_once_and_report_an_answer_or_their_ending(host, model):
    delegates(model, "A", "B", "C").says("Done.")
    gates = [model.on(name).holds(then=[steps.text(f"Answer {name}")]) for name in "AB"]
    model.on("C").fails(400, "No good.")
    host.request("session.watch")
    run_id = host.submit("Go")
    for gate in gates:
        gate.wait_reached()
    assert "delegate" not in str(model.last.body["tools"])
    for gate in gates:
        gate.release()
    run, parent = host.ending(run_id), host.session_id
    for words in "1. A: completed", "Answer A", "Answer B", "3. C: failed", "No good.":
        assert words in model.last.results[0]
    assert run["usage"]["input"] == 400
    for query in {}, {"sessionId": parent}:
        assert host.request("usage.query", **query)["total"]["input"] == 400
    assert [session["id"] for session in host.request("session.list")["sessions"]] == [parent]
    assert not host.request("session.list", query="Answer")["sessions"]
    assert len(host.records("session")) == 1

    child = agents(host)[0]["sessionId"]
    host.open(child)
    assert host.only("session", id=child)["parentId"] == parent
    for op, fields in ("run.start", {"text": "More"}), ("session.update", {"mode": "full"}), ("session.delete", {}):
        assert "sub-agent" in host.refused(op, sessionId=child, **fields)["message"]
    host.request("session.delete", sessionId=parent)
    assert host.refused("session.open", sessionId=child)["code"] == "not_found"


def test_the_parents_host_approves_for_a_child_and_a_rewind_undoes_it(cli, model, spawn_host, tmp_path, workspace):
    host = spawn_host(args=["--record", str(tmp_path / "tape")])
    delegates(model, "A", "B").says("Done.")
    model.on("A").calls("write_file", path="a.md", content="a").says("Wrote.")
    model.on("B").calls("ask_user", question="Which?").says("Asked.")
    run_id = host.submit("Go")
    for _ in "AB":
        host.until("run", status="waiting")
        (asked,) = host.records("approval", status="pending") + host.records("question", status="pending")
        assert (asked["runId"], asked["toolId"]) == (run_id, host.only("tool")["id"])
        if asked["type"] == "approval":
            assert "+a" in asked["diff"]
            host.request("approval.respond", approvalId=asked["id"], allow=True)
        else:
            host.request("question.respond", questionId=asked["id"], answer="The red one")
    assert host.ending(run_id)["status"] == "completed"
    assert any(b"The red one" in request.raw for request in model.requests)
    assert host.request("session.rewind", sessionId=host.session_id)["removed"] == ["a.md"]
    assert not (workspace / "a.md").exists()
    host.stop()
    replayed = cli("replay", tmp_path / "tape")
    assert replayed.code == 0, replayed.stdout


def test_with_nobody_to_ask_a_childs_call_is_blocked_in_the_parents_run(cli, model, tmp_path):
    delegates(model, "A").says("Done.")
    model.on("A").calls("write_file", path="a.md", content="a").says("Denied.")
    finished = cli("run", "Go", "--record", tmp_path / "tape")
    assert (finished.code, finished.stdout) == (4, "Done.\n")
    assert "write_file was denied" in finished.stderr
    replayed = cli("replay", tmp_path / "tape")
    assert replayed.code == 0, replayed.stdout


def test_a_child_asks_at_the_terminal_and_the_grant_holds_for_the_continued_parent(cli, model, workspace):
    delegates(model, "A").says("Done.")
    model.on("A").calls("write_file", path="a.md", content="a").calls("write_file", path="a.md", content="b").says(
        "Ok."
    )
    terminal = cli.on_terminal("run", "Go")
    terminal.expect("Allow?")
    terminal.type("s\n")
    assert terminal.wait() == 0
    model.calls("read_file", path="a.md").calls("write_file", path="a.md", content="c").says("Again.")
    assert cli("run", "--continue", "More").code == 0
    assert (model.last.contents("user"), (workspace / "a.md").read_text()) == (["Go", "More"], "c")


def test_a_signal_interrupts_the_tree(host, model):
    delegates(model, "A")
    gate = model.on("A").holds()
    host.submit("Go")
    gate.wait_reached()
    host.kill(signal.SIGTERM)
    assert (host.only("run")["status"], agents(host)[0]["status"]) == ("interrupted", "interrupted")


def test_a_child_has_its_parents_tools_and_follows_a_tighter_mode(host, model, workspace):
    host.new_session(mode="full", tools=["delegate", "write_file"])
    delegates(model, "A")
    gate = model.on("A").holds(then=[steps.call("write_file", path="a.md", content="a")])
    model.says("Denied.").says("Done.")
    run_id = host.submit("Go")
    gate.wait_reached()
    assert [tool["function"]["name"] for tool in model.last.body["tools"]] == ["write_file"]
    host.request("session.update", sessionId=host.session_id, mode="plan")
    gate.release()
    assert host.ending(run_id)["status"] == "completed"
    assert not (workspace / "a.md").exists() and "plan mode" in model.requests[2].prompt


def test_the_tree_shares_one_budget(host, model):
    for budget, reason in ({"tokens": 200}, "budget"), ({"rounds": 2}, "max_rounds"):
        host.new_session()
        delegates(model, "A")
        model.on("A").calls("list_files", path=".")
        run = host.run("Go", budget=budget)
        assert (run["reason"], run["usage"]["input"]) == (reason, 200)
        assert f"incomplete ({reason})" in host.only("tool", runId=run["id"])["output"]


def test_a_cancel_stops_one_child_or_the_whole_tree(cli, model, spawn_host, tmp_path):
    host = spawn_host(args=["--record", str(tmp_path / "tape")])
    delegates(model, "A", "B")
    model.on("A").calls("write_file", path="a.md", content="a")
    gate = model.on("B").holds()
    run_id = host.submit("Go")
    approval = host.until("approval", status="pending")
    gate.wait_reached()
    host.request("run.cancel", sessionId=approval["childId"])
    host.until("approval", status="withdrawn")
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"
    gate.wait_abandoned()
    assert [agent["status"] for agent in agents(host)] == ["cancelled", "cancelled"]
    assert "2. B: cancelled" in host.only("tool")["output"]
    host.stop()
    replayed = cli("replay", tmp_path / "tape")
    assert replayed.code == 0, replayed.stdout


def test_a_timeout_stops_the_tree(host, model):
    delegates(model, "A")
    model.on("A").calls("write_file", path="a.md", content="a")
    assert host.run("Go", budget={"seconds": 1})["reason"] == "timeout"
    assert not host.records("approval", status="pending")
    assert host.only("session")["activity"] == "idle"


def test_recovery_covers_the_tree_and_its_usage(host, model):
    delegates(model, "A")
    model.on("A").calls("write_file", path="a.md", content="a")
    host.submit("Go")
    host.until("approval", status="pending")
    host.kill()
    host.restart()
    parent = host.session_id
    host.open()
    assert (host.only("run")["usage"]["input"], host.only("approval")["status"]) == (200, "expired")
    assert (host.only("tool")["status"], agents(host)[0]["status"]) == ("unknown", "interrupted")
    host.open(agents(host)[0]["sessionId"])
    assert host.only("tool", name="write_file")["status"] == "not_run"
    host.session_id = parent
    host.assert_usable()


def test_after_a_crash_the_model_gets_the_answers_of_the_children_that_had_finished(host, model):
    delegates(model, "A", "B")
    model.on("A").says("Answer A")
    model.on("B").holds()
    host.submit("Go")
    host.until("tool", status="running")
    while [agent["status"] for agent in host.only("tool").get("display", {}).get("agents", [])][:1] != ["completed"]:
        host.until("tool")
    host.kill()
    host.restart()
    host.open()
    assert host.only("tool")["status"] == "unknown"
    model.on("Next").says("Done.")
    host.run("Next")
    assert "From A, which had completed ---\nAnswer A" in model.last.results[0]
    assert "From B" not in model.last.results[0] and "Outcome unknown" in model.last.results[0]


def test_a_child_in_a_worktree_leaves_the_checkout_alone_and_keeps_to_the_rules(host, model, workspace):
    commit(workspace, {"private.txt": "made-up secret"})
    host.new_session(mode="auto", rules={"deny": {"read": [f"{workspace}/private.txt"]}})
    delegates(model, "A", "B", worktree=True).says("Done.")
    model.on("A").calls("write_file", path="a.md", content="a").says("Wrote.")
    model.on("B").calls("read_file", path="private.txt").says("Denied.")
    host.run("Go")
    assert not any(b"made-up secret" in request.raw for request in model.requests)
    assert not (workspace / "a.md").exists()
    assert agents(host)[0]["branch"] in model.last.results[0]
    for words in "has no commits. It left uncommitted changes", "has no commits. It left no uncommitted changes":
        assert words in model.last.results[0]
    left = host.request("session.rewind", sessionId=host.session_id)["notUndone"]
    assert [item["reason"] for item in left] == ["worktree", "worktree"]
    (kept,) = host.request("session.delete", sessionId=host.session_id)["keptWorktrees"]
    assert [item["path"] for item in left if os.path.exists(item["path"])] == [kept["path"]]


def test_the_parent_is_told_of_a_childs_commits(host, model, workspace):
    commit(workspace, {"keep.txt": "kept"})
    host.new_session(mode="full")
    delegates(model, "A", worktree=True).says("Done.")
    model.on("A").calls("shell", command="git -c user.name=A -c user.email=a@b commit --allow-empty -m A").says("Ok.")
    host.run("Go")
    assert "has 1 commit, not merged. It left no uncommitted changes" in model.last.results[0]


def test_a_rewind_covers_commands_that_children_ran_together(host, model, workspace):
    commit(workspace, {"keep.txt": "kept"})
    host.new_session(mode="full")
    delegates(model, "A", "B").says("Done.")
    for own, other in "AB", "BA":
        model.on(own).calls("shell", command=f"touch {own}; until [ -e {other} ]; do sleep 0.02; done").says("Met.")
    host.run("Go")
    rewound = host.request("session.rewind", sessionId=host.session_id)
    assert (rewound["removed"], rewound["conflicts"]) == (["A", "B"], [])
