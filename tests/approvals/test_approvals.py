"""The four modes, and the life of an approval."""

import pytest

from tests.support import steps

pytestmark = pytest.mark.every_transport


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (
            "plan",
            {"read": "runs", "edit": "denied", "command": "denied", "read outside": "asks", "edit outside": "denied"},
        ),
        ("ask", {"read": "runs", "edit": "asks", "command": "asks", "read outside": "asks", "edit outside": "asks"}),
        ("auto", {"read": "runs", "edit": "runs", "command": "asks", "read outside": "asks", "edit outside": "asks"}),
        ("full", {"read": "runs", "edit": "runs", "command": "runs", "read outside": "runs", "edit outside": "runs"}),
    ],
)
def test_the_mode_decides_what_runs_asks_or_is_denied(host, model, workspace, mode, expected):
    (workspace / "inside.txt").write_text("inside")
    (workspace.parent / "outside.txt").write_text("beyond the workspace")
    calls = {
        "read": steps.call("read_file", path="inside.txt"),
        "edit": steps.call("write_file", path="edited", content=""),
        "command": steps.call("shell", command="touch touched"),
        "read outside": steps.call("read_file", path="../outside.txt"),
        "edit outside": steps.call("write_file", path="../edited", content=""),
    }
    model.responds(*calls.values()).says("Done.")
    host.new_session(mode=mode)
    host.request("bootstrap", attended=False)
    host.run("Try everything")

    asked = {approval["toolId"] for approval in host.records("approval")}
    outcomes = [
        "asks" if tool["id"] in asked else tool["status"].replace("succeeded", "runs") for tool in host.records("tool")
    ]
    if mode == "auto" and host.only("tool", name="shell")["display"].get("sandboxed"):
        expected = {**expected, "command": "runs"}
    assert dict(zip(calls, outcomes, strict=True)) == expected
    assert (workspace / "edited").exists() == (expected["edit"] == "runs")
    assert (workspace / "touched").exists() == (expected["command"] == "runs")
    assert (workspace.parent / "edited").exists() == (expected["edit outside"] == "runs")
    assert (b"beyond the workspace" in model.last.results[3].encode()) == (expected["read outside"] == "runs")


def test_the_home_folder_as_a_workspace_counts_as_beyond_it(home, host, model):
    model.calls("write_file", path="note.md", content="hi")
    host.new_session(workspace=str(home.user), mode="auto")
    host.submit("Save a note")
    host.until("approval", status="pending")
    assert not (home.user / "note.md").exists()


def test_an_edit_waits_with_its_diff_until_it_is_allowed(host, model, workspace):
    model.calls("write_file", path="note.md", content="hi\n").says("Saved.")
    run_id = host.submit("Save a note")
    approval = host.until("approval", status="pending")
    host.until_shown("session", activity="waiting")
    host.view.clear()
    host.open()
    assert "+hi" in approval["diff"] and host.only("approval") == approval
    assert not (workspace / "note.md").exists()

    host.request("approval.respond", approvalId=approval["id"], allow=True)
    host.ending(run_id)
    host.until_shown("session", activity="idle")
    assert (workspace / "note.md").read_text() == "hi\n"
    assert host.statuses(approval["id"]) == ["pending", "allowed"]
    assert host.statuses(approval["toolId"])[-3:] == ["waiting", "running", "succeeded"]
    assert host.statuses(run_id) == ["running", "waiting", "running", "completed"]


def test_a_denial_and_its_note_reach_the_model_and_the_run_goes_on(host, model, workspace):
    model.calls("shell", command="touch made").says("Understood.")
    run_id = host.submit("Make a file")
    host.respond(False, note="Use the other folder.")
    run = host.ending(run_id)
    assert run["status"] == "completed"
    assert not run.get("blocked")
    assert host.only("tool")["status"] == host.only("approval")["status"] == "denied"
    assert "Use the other folder." in model.last.results[0]
    assert not (workspace / "made").exists()


@pytest.mark.parametrize("first", [True, False])
def test_the_first_answer_wins(host, model, workspace, first):
    model.calls("shell", command="echo x >> log").says("Done.")
    (workspace / "log").touch()
    run_id = host.submit("Append")
    approval_id = host.until("approval", status="pending")["id"]
    sent = [host.send("approval.respond", approvalId=approval_id, allow=allow) for allow in (first, not first, True)]
    host.ending(run_id)
    assert [host.answer(command).get("code") for command in sent] == [None, "already_settled", "already_settled"]
    assert (workspace / "log").read_text() == ("x\n" if first else "")


def test_allowing_once_allows_only_once(host, model):
    model.calls("shell", command="touch a").calls("shell", command="touch a").says("Done.")
    run_id = host.submit("Twice")
    host.respond(True)
    host.respond(False)
    host.ending(run_id)
    assert [tool["status"] for tool in host.records("tool")] == ["succeeded", "denied"]


def test_a_reloaded_host_finds_the_pending_approval_while_other_sessions_work(host, model):
    command = "echo " + "long " * 2000 + "> out"
    model.on("Ask").calls("shell", command=command).says("Done.")
    model.on("Chat").says("Hello")
    run_id, waiting_session = host.submit("Ask"), host.session_id
    host.until("approval", status="pending")
    host.new_session()
    assert host.run("Chat")["status"] == "completed"

    host.view.clear()
    host.open(waiting_session, limit=1)
    approval = host.only("approval", status="pending")
    assert approval["command"] == command
    assert host.only("tool")["status"] == host.only("run")["status"] == "waiting"
    host.request("approval.respond", approvalId=approval["id"], allow=True)
    assert host.ending(run_id)["status"] == "completed"


def test_an_approved_search_beyond_the_workspace_returns_what_it_finds(host, model, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "a.txt").write_text("needle in here\n")
    model.calls("search_text", pattern="needle", path=str(tmp_path / "elsewhere"))
    model.says("Found.")
    run_id = host.submit("Look")
    host.respond(allow=True)
    host.ending(run_id)
    assert "needle in here" in host.only("tool")["output"]


def unattended(host, model, *calls, **session):
    """The records of these calls, in a run where nobody answers."""
    host.request("bootstrap", attended=False)
    model.responds(*calls).says("Done.")
    host.new_session(**session)
    host.run("Go on")
    return host.records("tool")


def test_a_rule_for_a_command_does_not_cover_what_is_joined_to_it(home, host, model, workspace):
    home.set(rules={"allow": {"command": ["git status", "head"]}})
    commands = ["git status | head", "git status && touch m", "git status $(touch m)", "git status > m", "git status )"]
    tools = unattended(host, model, *(steps.call("shell", command=command) for command in commands))
    assert [tool["status"] for tool in tools] == ["succeeded"] + ["denied"] * 4
    assert [approval["command"] for approval in host.records("approval")] == commands[1:]
    assert not (workspace / "m").exists()


def test_always_stores_what_was_shown_and_holds_until_it_is_revoked(host, model):
    def run(command, *answer, **scope):
        model.calls("shell", command=command).says("Done.")
        run_id = host.submit("Go on")
        approval = host.respond(*answer, **scope) if answer else None
        host.ending(run_id)
        return approval

    shown = run("git status && rm tmp/a", True, scope="project")["grants"]
    (stored,) = host.request("grant.list")["grants"]
    assert shown == [{"kind": "command", "pattern": "rm tmp/a"}] == [{key: stored[key] for key in shown[0]}]
    host.new_session()
    run("git status && rm tmp/a")
    run("rm src/b", False)
    host.request("grant.revoke", grantId=stored["id"])
    run("rm tmp/a", False)


def test_the_rule_that_a_blocked_run_names_lets_the_next_one_through(home, host, model, workspace):
    call = steps.call("shell", command="touch 'a b' && ls > list")
    unattended(host, model, call)
    home.config.write_text(host.only("run")["blocked"][0]["rule"] + "\n" + home.config.read_text())
    model.responds(call).says("Done.")
    assert not host.run("Again").get("blocked")
    assert "a b" in (workspace / "list").read_text()


@pytest.mark.parametrize("mode", ["plan", "auto"])
def test_a_secret_reaches_no_request_event_or_stored_row_without_approval(home, host, model, workspace, mode):
    for path in workspace / ".env", workspace / ".ENV", workspace.parent / "far.txt":
        path.write_text("KEY=made-up-marker\n")
    (workspace / "innocent.txt").symlink_to(".env")
    (workspace / "out").symlink_to(workspace.parent)
    (workspace / "far.txt").symlink_to("../far.txt")
    paths = [".env", ".ENV", "innocent.txt", "out/far.txt", "far.txt"]
    calls = [steps.call("search_text", pattern="KEY", include_ignored=True), steps.call("list_files", path="out")]
    for path in paths:
        calls += [steps.call(name, path=path) for name in ("read_file", "file_info")]
        calls += [steps.call("search_text", pattern="KEY", path=path), steps.call("shell", command="cat innocent.txt")]
        calls += [steps.call("edit_file", path=path, old_text="KEY", new_text="K")]
        calls += [steps.call("write_file", path=path, content="")]
    tools = unattended(host, model, *calls, mode=mode)
    assert [tool["status"] for tool in tools] == ["succeeded"] + ["denied"] * (len(calls) - 1)
    host.close_stdin()
    host.wait()
    stored = [path.read_bytes() for path in home.path.rglob("*") if path.is_file()]
    assert not any(b"made-up-marker" in data for data in [model.last.raw, str(host.lines).encode(), *stored])


def test_an_approved_command_can_read_the_secret_that_it_names(host, model, workspace):
    (workspace / ".env").write_text("KEY=made-up-marker\n")
    model.calls("shell", command="cat .env").says("Done.")
    host.new_session(mode="auto")
    run_id = host.submit("Look")
    assert ".env may hold secrets" in host.respond(True)["reason"]
    host.ending(run_id)
    assert "made-up-marker" in model.last.results[0]
