"""Hooks around sessions, sub-agents, compactions and approvals, their transcript, and those in the background."""

import json
import stat

import pytest

from tests.agent.test_context import OVERFLOW
from tests.hooks.defining import hooks, notices, prints, rules, write
from tests.support import steps
from tests.support.waiting import eventually, is_gone, process_named_in
from yuuki_runtime.config.redaction import PLACEHOLDER

LOG = "cat >> log"
LOG_END = {"command": LOG, "timeout": 60}


@pytest.fixture
def define(home):
    home.set(mode="full")
    return lambda *matcher, **events: write(home.path / "hooks.json", hooks(*matcher, **events))


@pytest.fixture
def logged(workspace):
    def read(count=0, name="log"):
        def lines():
            return (workspace / name).read_text().split("\n")[:-1] if (workspace / name).exists() else []

        eventually(lambda: len(lines()) >= count, "the hooks to write")
        return [json.loads(line) for line in lines()]

    return read


def last_sent(model):
    return json.dumps(model.last.messages)


def test_a_session_starts_once_ends_when_it_is_left_and_is_resumed(define, host, model, logged):
    define(SessionStart=f"{LOG}; echo On branch main.", SessionEnd=LOG_END)
    model.says("One.").says("Two.").says("Three.")
    host.run("Go")
    host.run("More")
    host.request("session.close", sessionId=host.session_id)
    logged(2)
    host.open()
    host.run("Again")
    assert last_sent(model).count("On branch main.") == 1
    host.close_stdin()
    host.wait()
    assert [x.get("source") or x["reason"] for x in logged()] == ["startup", "other", "resume", "other"]


def test_yuuki_run_starts_and_ends_its_session(define, cli, model, workspace, logged):
    define(SessionStart=[LOG, "echo No. >&2; exit 2"], SessionEnd=LOG_END, Notification=LOG)
    model.says("Done.")
    assert "Done." in cli("run", "--workspace", str(workspace), "Go").stdout
    assert [x["hook_event_name"] for x in logged()] == ["SessionStart", "SessionEnd"]


def test_clearing_ends_one_session_and_starts_the_next(define, host, model, logged):
    define("clear", SessionStart=LOG, SessionEnd=LOG_END)
    model.says("One.").says("Two.")
    host.run("Go")
    first = host.session_id
    host.new_session(replaces=first)
    logged(1)
    host.run("Go")
    assert [(x["hook_event_name"], x["session_id"]) for x in logged()] == [
        ("SessionEnd", first),
        ("SessionStart", host.session_id),
    ]


def test_a_compaction_can_be_blocked_and_starts_the_session_again(define, host, model, workspace, logged):
    define("manual|compact", PreCompact=f"{LOG}; test -e saved || exit 2", SessionStart="echo Mind the tests.")
    model.says("One.").says("A summary.").says("Two.")
    host.run("Go")
    assert "Mind the tests." not in last_sent(model)

    def compact():
        return host.ending(host.request("session.compact", sessionId=host.session_id)["runId"])

    assert compact()["error"]["code"] == "blocked_by_hook"
    (workspace / "saved").touch()
    assert compact()["status"] == "completed"
    host.run("More")
    assert "Mind the tests." in last_sent(model) and logged()[0]["trigger"] == "manual"


def test_a_subagent_is_briefed_and_sent_back(define, host, model, logged):
    once = f"{LOG}; test -e once && exit; touch once; echo Check it. >&2; exit 2"
    define("general-purpose", SubagentStart=rules(additionalContext="Be brief."), SubagentStop=once)
    model.calls("delegate", tasks=[{"prompt": "Child"}]).says("First.").says("Checked.").says("Done.")
    host.run("Go")
    first, second = logged()
    assert (first["stop_hook_active"], second["last_assistant_message"]) == (False, "Checked.")
    assert first["session_id"] == host.session_id != first["agent_id"]
    with open(second["agent_transcript_path"]) as own, open(second["transcript_path"]) as parents:
        assert all(text in "".join(lines) for lines in [own.readlines()] for text in ("Be brief.", "Check it."))
        assert json.loads(parents.readline())["message"]["content"] == "Go"


def test_a_failed_call_has_its_own_hooks(define, host, model, logged):
    define("Bash", PostToolUse=LOG, PostToolUseFailure=[LOG, rules(additionalContext="Try make.")])
    model.calls("shell", command="echo broken; exit 3").says("Done.")
    host.run("Go")
    (told,) = logged()
    assert told["error"].startswith("Exit code 3\nbroken") and host.only("tool")["status"] == "failed"
    assert host.only("tool")["output"].count("broken") == 1 and "Try make." in last_sent(model)


@pytest.mark.parametrize(
    ("owner", "entry", "behavior", "path", "outcome"),
    [
        ("user", {}, "allow", "a", "succeeded"),
        ("user", {}, "allow", ".envrc", "asks"),
        ("user", {"if": "Write(a)"}, "allow", "a", "asks"),
        ("user", {"async": True}, "allow", "a", "asks"),
        ("project", {"sandbox": False}, "allow", "a", "asks"),
        ("project", {}, "deny", "a", "denied"),
    ],
)
def test_only_the_users_hook_allows(host, model, home, cli, workspace, owner, entry, behavior, path, outcome):
    file = workspace / ".claude/settings.json" if owner == "project" else home.path / "hooks.json"
    write(file, hooks("Write", PermissionRequest={"command": rules(decision={"behavior": behavior})} | entry))
    cli("trust", "--yes", "--workspace", str(workspace))
    host.new_session(mode="ask")
    model.calls("write_file", path=path, content="1").says("Done.")
    host.submit("Go")
    assert host.until("approval", status="pending") if outcome == "asks" else host.until("tool", status=outcome)
    assert (workspace / path).exists() == (outcome == "succeeded")


def test_notifications_come_when_a_person_is_needed_and_hold_nothing_up(define, host, model, logged):
    define(Notification=f"{LOG}; exec sleep 600")
    host.new_session(mode="ask")
    model.calls("write_file", path="a", content="1").says("Done.")
    host.submit("Go")
    logged(1)
    host.respond(True)
    assert [x["notification_type"] for x in logged(2)] == ["permission_prompt", "idle_prompt"]


def test_the_transcript_follows_the_conversation_and_goes_with_its_session(define, host, model, home, logged):
    copy = LOG + """; cp "$(tail -1 log | sed 's/.*"transcript_path":"\\([^"]*\\)".*/\\1/')" copy"""
    define(PreToolUse=LOG, Stop=copy, SessionEnd=LOG_END)
    model.calls("write_file", path="a", content="你好").says("Done.").says("Two.").says("Three.")
    host.run("Go")
    asked, called, result, answer = logged(name="copy")
    (use,) = called["message"]["content"]
    assert (asked["type"], asked["message"]["content"], called["parentUuid"]) == ("user", "Go", asked["uuid"])
    assert (use["name"], use["input"]) == ("Write", logged()[0]["tool_input"])
    assert use["id"] == result["message"]["content"][0]["tool_use_id"] == logged()[0]["tool_use_id"]
    assert answer["message"]["content"] == [{"type": "text", "text": "Done."}]

    host.run("Regretted")
    host.request("record.drop", recordId=host.only("message", text="Regretted")["id"])
    host.run("More")
    (file,) = (home.path).rglob("transcripts/*")
    assert "Regretted" not in file.read_text() and file.read_text().count("Done.") == 1
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    host.request("session.delete", sessionId=host.session_id)
    assert logged(5)[-1]["hook_event_name"] == "SessionEnd" and not file.exists()


def test_a_hook_in_the_background_decides_nothing_and_reaches_a_later_request(define, host, model, workspace):
    late = f"until test -e go; do sleep 0.02; done; {prints(decision='block', reason='Two tests fail.')}"
    define(PreToolUse={"command": late, "async": True})
    model.calls("write_file", path="a", content="1").says("Done.")
    assert host.run("Go")["status"] == "completed" and (workspace / "a").exists()
    (workspace / "go").touch()

    def is_told():
        model.says("Well.")
        host.run("And?")
        return "Two tests fail." in last_sent(model)

    eventually(is_told, "the model to be told")
    assert is_told() and last_sent(model).count("Two tests fail.") == notices(host, "hook").count("tests fail") == 1


def test_a_hook_in_the_background_ends_with_the_runtime(define, host, model, workspace):
    define(Stop={"command": "echo $$ > pid; exec sleep 600", "async": True})
    model.says("Done.")
    host.run("Go")
    process = process_named_in(workspace / "pid")
    host.close_stdin()
    assert host.wait() == 0
    eventually(lambda: is_gone(process), "the hook to end")


def test_a_plugins_trust_does_not_cover_hooks_for_a_sessions_start(host, model, home, cli, workspace):
    write(workspace / ".yuuki/plugins/p/plugin.json", {"name": "p"})
    write(workspace / ".yuuki/plugins/p/hooks/hooks.json", hooks(Stop="touch stopped", SessionStart="touch started"))
    # As commit 579cc54 stored it.
    write(
        home.path / "trust.json", {str(workspace): ["6f25fd4af0f2356ab666318ba90ad558ecd0a9dfa9576f25401e751405118d0b"]}
    )
    model.says("One.").says("Two.")
    host.run("Go")
    assert (workspace / "stopped").exists() and not (workspace / "started").exists()
    assert "touch started" in cli("trust", "--yes", "--workspace", str(workspace)).stdout
    host.new_session()
    host.run("Go")
    assert (workspace / "started").exists()


def test_a_run_through_the_daemon_ends_its_session_as_it_leaves(define, daemon, cli, model, workspace, logged):
    define(SessionStart=LOG, SessionEnd=LOG_END)
    daemon("start")
    model.says("Done.")
    assert "Done." in cli("run", "--workspace", str(workspace), "Go").stdout
    assert [x["hook_event_name"] for x in logged(2)] == ["SessionStart", "SessionEnd"]


def test_a_recording_with_these_hooks_replays(define, cli, model, spawn_host, tmp_path, logged):
    define(
        SessionStart="echo On branch main.",
        UserPromptSubmit={"command": "echo Late.", "async": True},
        PermissionRequest=rules(decision={"behavior": "allow"}),
        PostToolUseFailure=rules(additionalContext="Try make."),
        Notification=LOG,
    )
    host = spawn_host(args=["--record", str(file := tmp_path / "recording.jsonl")])
    host.new_session(mode="ask")
    model.calls("shell", command="touch a; exit 3").says("One.").says("Two.")
    host.run("Go")
    logged(1)
    host.run("More")
    host.stop()
    finished = cli("replay", file)
    assert (finished.code, finished.stderr) == (0, ""), finished.stdout


def test_doctor_names_what_is_left_out(home, cli):
    table = hooks(Stop=[{"command": "true", "once": True}, {"type": "prompt", "prompt": "Done?"}], TeammateIdle="true")
    table["hooks"] |= hooks("logout", SessionEnd="true")["hooks"]
    write(home.path / "hooks.json", table)
    said = cli("doctor").stdout
    assert [word for word in ("'once'", "`prompt`", "'TeammateIdle'", "'logout'") if word not in said] == [], said


def test_the_transcript_holds_no_key(define, spawn_host, model, workspace, logged):
    key = "sk-made-up-0123456789abcdefghijklmn"
    define(Stop=LOG)
    write(workspace / "note.txt", f"Read {key}")
    host = spawn_host(env={"DEEPSEEK_API_KEY": key})
    model.calls("shell", command=f"cat note.txt # Called {key}").says(f"Answered {key}")
    host.run(f"Asked {key}")
    with open(logged(1)[0]["transcript_path"]) as file:
        text = file.read()
    assert all(f"{word} {PLACEHOLDER}" in text for word in ("Asked", "Called", "Read", "Answered")) and key not in text


@pytest.mark.parametrize("blocks", [False, True])
def test_an_automatic_compaction_asks_its_hook(define, host, model, logged, blocks):
    define("auto", PreCompact=f"{LOG}; exit {2 * blocks}")
    model.says("One. " * 300)
    host.run("Go")
    model.fails(400, OVERFLOW)
    if not blocks:
        model.says("A summary.").says("Two.")
    assert host.run("More")["status"] == ("failed" if blocks else "completed")
    assert {(x["hook_event_name"], x["trigger"]) for x in logged(1)} == {("PreCompact", "auto")}
    assert ("A summary." in last_sent(model)) != blocks


def test_a_folder_joins_the_path_though_another_ends_like_it(define, host, model):
    folders = "/made/up/tools", "/up/tools"
    define(SessionStart=[f"""echo 'export PATH="{folder}:$PATH"' >> "$CLAUDE_ENV_FILE\"""" for folder in folders])
    model.calls("shell", command="echo $PATH").says("Done.")
    host.run("Go")
    assert host.only("tool")["output"].startswith("/up/tools:/made/up/tools:")


def test_in_the_transcript_a_call_of_a_command_file_has_its_use(define, host, model, home, workspace):
    (workspace / ".claude/commands").mkdir(parents=True, exist_ok=True)
    (workspace / ".claude/commands/go.md").write_text("!`echo one`")
    define(Stop=LOG)
    model.says("Done.")
    host.run("/go")
    (file,) = home.path.rglob("transcripts/*")
    contents = [json.loads(line)["message"]["content"] for line in file.read_text().splitlines()]
    use, result, _answer = (content[0] for content in contents if isinstance(content, list))
    assert (use["name"], use["input"], use["id"]) == ("Bash", {"command": "echo one"}, result["tool_use_id"])


def guarded_by(kind, matcher="Write"):
    return hooks(matcher, PreToolUse={"type": kind, "prompt": "Is it safe?"})


@pytest.mark.parametrize(
    ("kind", "whose", "matcher"),
    [
        ("prompt", "user", "Write"),
        ("http", "project", "Edit|Write"),
        ("agent", "skill", "Write"),
        ("mcp_tool", "project", "(.*.*)*" * 20 + "!"),
    ],
    ids=["user", "project", "skill", "slow matcher"],
)
def test_calls_ask_behind_a_guard_of_a_type_that_cannot_run(home, host, model, workspace, kind, whose, matcher):
    table, prompt = guarded_by(kind, matcher), "Go"
    if whose == "skill":
        prompt, front = "/careful", f"description: Careful\nhooks: {json.dumps(table['hooks'])}"
        write(workspace / ".claude/skills/careful/SKILL.md", f"---\n{front}\n---\nTake care.")
    else:
        write(home.path / "hooks.json" if whose == "user" else workspace / ".claude/settings.json", table)
    host.new_session(mode="full")
    model.calls("write_file", path="a", content="").says("Done.")
    run = host.submit(prompt)
    assert f"`{kind}` guard" in host.respond(False)["reason"]
    host.ending(run)
    assert not (workspace / "a").exists()


def test_a_guard_that_cannot_run_leaves_other_calls_alone(define, host, model, workspace):
    define("Bash", PreToolUse={"type": "prompt", "prompt": "Is it safe?"})
    model.calls("write_file", path="a", content="").says("Done.")
    host.run("Go")
    assert (workspace / "a").exists()


@pytest.mark.parametrize("whose", ["user", "project"])
def test_a_prompt_waits_for_the_user_behind_a_guard_of_a_type_that_cannot_run(home, host, model, workspace, whose):
    file = home.path / "hooks.json" if whose == "user" else workspace / ".claude/settings.json"
    write(file, hooks(UserPromptSubmit={"type": "prompt", "prompt": "Is it private?"}))
    model.says("Done.")
    for prompt, answer, status in ("Private", "No", "failed"), ("Unsure", None, "failed"), ("Public", "y", "completed"):
        run = host.submit(prompt)
        question = host.until("question", status="pending")
        assert all(x in question["text"] for x in ("`prompt` guard", str(file), prompt)) and not model.requests
        host.request("question.respond", questionId=question["id"], answer=answer)
        assert host.ending(run)["status"] == status
    assert [word in json.dumps(model.last.messages) for word in ("Private", "Unsure", "Public")] == [False, False, True]


def test_a_steer_waits_for_the_user_too(define, host, model):
    define(UserPromptSubmit={"type": "http", "url": "http://localhost/check"})
    gate, run = model.holds(steps.text("Working.")), host.submit("Go")
    host.request("question.respond", questionId=host.until("question", status="pending")["id"], answer="Yes")
    host.until_shown("message", text="Working.")
    host.request("run.steer", runId=run, text="Private")
    gate.release()
    host.request("question.respond", questionId=host.until("question", status="pending")["id"], answer="No")
    assert host.ending(run)["status"] == "completed" and host.only("steer")["status"] == "handed_back"


def test_with_nobody_to_ask_the_prompt_is_blocked_and_the_error_says_what_to_do(define, home, cli, model):
    define(UserPromptSubmit={"type": "agent", "prompt": "Is it private?"})
    finished = cli("run", "Go")
    assert finished.code and not model.requests
    assert all(x in finished.stderr for x in ("`agent` guard", str(home.path / "hooks.json"), "`command` hook"))
    define(UserPromptSubmit={"type": "agent", "prompt": "Is it private?", "async": True})
    model.says("Done.")
    assert cli("run", "Go").code == 0
