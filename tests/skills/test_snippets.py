import json
import subprocess

import pytest

from tests.skills.files import problems, put, skill
from tests.skills.test_commands import sent
from tests.support.git import commit
from tests.support.waiting import eventually
from yuuki_runtime.policy.shell.quoting import Value, quoted_into

AWKWARD = "a'b\" $(touch ran) `touch ran`; touch ran \\ * 中文\n!`touch ran` @note.txt $1"


def command(workspace, text, name="go"):
    return put(workspace / f".claude/commands/{name}.md", text)


def invoke(host, model, how):
    """Starts the skill `go`, and returns the run's id."""
    if how == "model":
        model.calls("skill", {"name": "go"})
    return host.submit("/go" if how == "user" else "Use it")


def told(model):
    return json.dumps(model.last.messages[1:], ensure_ascii=False)


both_ways = pytest.mark.parametrize("how", ["user", "model"])


@both_ways
def test_outputs_stand_in_place_once_and_are_not_expanded(host, model, workspace, how):
    put(workspace / "out.txt", "!`touch ran` @note.txt $ARGUMENTS")
    put(workspace / "note.txt", "never")
    body = (
        "A: !`cat out.txt`\n```!\necho one\necho two >&2\n```\nB: !`echo bad; exit 3` K=!`touch ran` `` !`touch ran` ``"
    )
    skill(workspace / ".claude/skills", "go", body=body)
    host.new_session(mode="full")
    run = invoke(host, model, how)
    model.says("Done.")
    assert host.ending(run)["status"] == "completed"
    assert [x["status"] for x in host.records("tool", name="shell")] == ["succeeded", "succeeded", "failed"]
    first = model.last.messages
    assert (model.last.prompt if how == "user" else model.last.results[0]).endswith(
        "A: !`touch ran` @note.txt $ARGUMENTS\none\ntwo\nB: [`echo bad; exit 3` did not succeed:]\nbad\n"
        "[Exit status 3] K=!`touch ran` `` !`touch ran` ``"
    )
    assert told(model).count("Exit status") == 1 and not (workspace / "ran").exists()
    host.restart()
    sent(host, model, "More")
    assert model.last.messages[: len(first)] == first


@both_ways
def test_a_snippet_is_asked_about_whatever_its_file_allows_and_is_undone(host, model, workspace, how):
    skill(workspace / ".claude/skills", "go", body="!`touch no` !`touch yes`", more="allowed-tools: Bash(touch *)\n")
    host.new_session(mode="ask")
    run = invoke(host, model, how)
    model.says("Done.")
    for line, allow in ("touch no", False), ("touch yes", True):
        asked = host.until("approval", status="pending", command=line)
        host.request("approval.respond", approvalId=asked["id"], allow=allow)
    assert host.ending(run)["status"] == "completed" and "The user denied this call" in told(model)
    assert (workspace / "yes").exists() and not (workspace / "no").exists()
    host.request("session.rewind", sessionId=host.session_id, runId=run)
    eventually(lambda: not (workspace / "yes").exists(), "the file to be gone")


@both_ways
@pytest.mark.parametrize("stop", ["cancel", "crash"])
def test_a_stop_is_told_truly_and_a_retry_repeats_nothing(host, model, workspace, how, stop):
    skill(workspace / ".claude/skills", "go", body="!`echo x >> count` !`touch began; sleep 60` !`touch late`")
    host.new_session(mode="full")
    run = invoke(host, model, how)
    eventually((workspace / "began").exists, "the snippet to begin")
    if stop == "cancel":
        host.request("run.cancel", runId=run)
        host.ending(run)
        sent(host, model, "What happened?")
    else:
        host.kill()
        host.restart()
        model.says("Done.")
        assert host.ending(host.request("run.retry", sessionId=host.session_id)["runId"])["status"] == "completed"
    assert ("Cancelled while running" if stop == "cancel" else "Outcome unknown") in told(model)
    assert "2. shell: touch began" in told(model)
    assert (workspace / "count").read_text() == "x\n" and not (workspace / "late").exists()


@both_ways
def test_a_hook_can_end_the_run_at_a_snippet(host, model, home, workspace, how):
    halt = {"type": "command", "command": """echo '{"continue": false, "stopReason": "No."}'"""}
    put(home.path / "hooks.json", json.dumps({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [halt]}]}}))
    skill(workspace / ".claude/skills", "go", body="!`touch ran`")
    host.new_session(mode="full")
    assert host.ending(invoke(host, model, how))["error"]["code"] == "blocked_by_hook"
    assert not (workspace / "ran").exists()
    assert [x["status"] for x in host.records("tool")] == ["failed"] * (how == "model") + ["denied"]


def test_long_outputs_do_not_cut_a_loaded_skill(host, model, workspace):
    skill(workspace / ".claude/skills", "go", body="!`seq 6000` The middle. !`seq 10001 16000` The end.")
    host.new_session(mode="full")
    model.calls("skill", {"name": "go"})
    assert sent(host, model, "Use it").endswith("16000\n")
    assert model.last.results[0].endswith(
        "6000 The middle. [The output of `seq 10001 16000` is result 1 of those that follow this one.] The end."
    )


def test_arguments_stay_text(host, model, workspace):
    put(workspace / "note.txt", "never")
    command(workspace, 'Said $ARGUMENTS and !`printf %s "$ARGUMENTS"`')
    command(workspace, "!`touch first` !`eval echo $ARGUMENTS`", "again")
    host.new_session(mode="full")
    assert sent(host, model, f"/go {AWKWARD}") == f"Said {AWKWARD} and {AWKWARD}"
    assert "would not stay text" in host.run(f"/again {AWKWARD}")["error"]["message"]
    assert len(host.records("tool")) == 1 and not (workspace / "ran").exists()


@pytest.mark.parametrize(
    "script",
    [
        "printf %s §",
        "printf %s '§'",
        'printf %s "§"',
        "printf %s \"$(printf %s '§')\"",
        'X=§; printf %s "$X"',
        "# it's 中文 §\nprintf %s §",
        "cat <<'END'\n§\nEND",
        "cat <<END\n§\nEND",
        'if [ -n "§" ]; then printf %s "§"; fi',
    ],
)
def test_bash_reads_a_value_as_text(script, tmp_path):
    quoted = quoted_into(_pieces(script, AWKWARD))
    output = subprocess.run(["bash", "-c", quoted], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert output.removesuffix("\n") == AWKWARD and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "script",
    [
        "echo $((§))",
        "echo `echo §`",
        "echo ${X:-§}",
        "echo $'§'",
        "echo $§",
        "bash -lc '§'",
        "cat <<'END'\n§\nEND",
        "echo '§",
    ],
)
def test_a_place_where_no_quoting_holds_is_refused(script):
    assert quoted_into(_pieces(script, "a\nEND\ntouch ran")) is None


def _pieces(script, text):
    return [piece for part in script.split("§") for piece in (Value(text, [text]), part)][1:]


def test_named_files_follow_the_text_but_no_secret_and_nothing_outside(host, model, workspace, tmp_path):
    put(workspace / "a.txt", "first @b.txt")
    put(workspace / "b.txt", "never")
    put(workspace / "src/my file.py", "second")
    put(workspace / ".env", "TOKEN=made-up")
    (workspace / "link.txt").symlink_to(put(tmp_path / "outside.txt", "never"))
    command(workspace, "参考@a.txt，@$1 and @src. Not `@b.txt`, me@b.txt, @alice, @.env or @link.txt.")
    host.new_session(mode="full")
    prompt = sent(host, model, '/go "src/my file.py"')
    assert [x["input"]["path"] for x in host.records("tool")] == ["a.txt", "src/my file.py", "src"]
    assert "first @b.txt" in prompt and "second" in prompt and "never" not in prompt and "made-up" not in prompt
    assert "@.env in" in problems(host) and "@link.txt in" in problems(host)


def test_the_model_of_a_command_holds_for_its_run(host, model, workspace):
    sent(host, model, "Hello")
    usual = model.last.body["model"]
    provider = host.only("session")["model"].partition("/")[0]
    for wanted, used in (f"{provider}/other", "other"), ("haiku", usual), ("elsewhere/big", usual):
        command(workspace, f"---\nmodel: {wanted}\neffort: xhigh\n---\n${{CLAUDE_EFFORT}} ${{CLAUDE_SESSION_ID}}")
        assert sent(host, model, "/go") == f"max {host.session_id}" and model.last.body["model"] == used
        sent(host, model, "More")
        assert model.last.body["model"] == usual
    assert "elsewhere/big" in problems(host)


@both_ways
def test_a_forked_skill_is_a_subagents_prompt(host, model, workspace, how):
    skill(workspace / ".claude/skills", "go", body="Count !`echo 41`.", more="context: fork\n")
    host.new_session(mode="full")
    if how == "model":
        model.calls("skill", {"name": "go"})
    model.says("It is 42.")
    sent(host, model, "/go" if how == "user" else "Use it")
    assert model.requests[-2].prompt.endswith("Count 41.")
    assert "It is 42." in told(model) and "Count 41" not in told(model)


def test_snippets_replay_without_running(cli, model, workspace, tmp_path):
    command(workspace, "!`echo x >> count` @count")
    put(workspace / "count", "")
    skill(workspace / ".claude/skills", "more", body="!`echo y >> count`")
    model.calls("skill", {"name": "more"})
    model.says("Done.")
    assert cli("run", "/go", "--mode", "full", "--record", tmp_path / "r.jsonl").code == 0
    replayed = cli("replay", tmp_path / "r.jsonl")
    assert replayed.code == 0, replayed
    assert (workspace / "count").read_text() == "x\ny\n"


def test_a_snippet_runs_in_the_sandbox(host, model, workspace):
    put(workspace / ".env", "TOKEN=made-up")
    folder = skill(workspace / ".claude/skills", "go", body="!`sh $CLAUDE_SKILL_DIR/look.sh`")
    put(folder / "look.sh", "cat .env; echo looked")
    host.new_session(mode="auto")
    prompt = sent(host, model, "/go")
    assert "looked" in prompt and "made-up" not in prompt and host.only("tool")["display"]["sandboxed"]


def test_what_cannot_be_honoured_is_said(host, model, workspace):
    command(workspace, "---\neffort: huge\ndisallowed-tools: Wrte\n---\nWork. K=!`date`")
    command(workspace, "!`ls ${CLAUDE_PLUGIN_DATA}/cache`", "data")
    assert sent(host, model, "/go") == "Work. K=!`date`" and "!`date` stays text" in problems(host)
    assert "`effort: huge` is left out" in problems(host) and "`Wrte` (Yuuki has no such tool)" in problems(host)
    assert "has no value here" in host.run("/data")["error"]["message"] and not host.records("tool")


def test_codex_and_cursor_files_are_read_in_their_own_way(spawn_host, model, home, workspace, tmp_path):
    put(tmp_path / "codex/prompts/pr.md", "Open $TITLE for $FILE, $$HOME !`touch ran`")
    skill(tmp_path / "codex/skills", "tidy", body="Tidy !`touch ran`")
    put(workspace / ".cursor/commands/check.md", "Check !`touch ran`")
    folders = {"XDG_CONFIG_HOME": str(tmp_path / "config"), "XDG_DATA_HOME": str(tmp_path / "data")}
    put(tmp_path / "config/yuuki/config.toml", (home.path / "config.toml").read_text())
    host = spawn_host(env={"YUUKI_HOME": "", "CODEX_HOME": str(tmp_path / "codex"), **folders})
    assert sent(host, model, '/prompts:pr FILE=a.py TITLE="My fix"') == "Open My fix for a.py, $$HOME !`touch ran`"
    assert "takes TITLE=… FILE=…" in host.run("/pr FILE=a.py")["error"]["message"]
    assert sent(host, model, "/tidy").endswith("Tidy !`touch ran`")
    assert sent(host, model, "/check it") == "Check !`touch ran`\n\nARGUMENTS: it"
    assert not host.records("tool")


def test_doctor_names_what_is_left_out(cli, workspace):
    skill(workspace / ".claude/skills", "go", more="allowed-tools: Bash\npaths: src/**\nlicense: MIT\n")
    command(workspace, "Hidden by the skill.")
    command(workspace, "```!\necho open", "open")
    report = " ".join(cli("doctor").stdout.split())
    for phrase in "`allowed-tools` grants nothing", "`paths` is left out", "has the same name", "is never closed":
        assert phrase in report
    assert "`license`" not in report


@pytest.mark.parametrize(
    "script",
    [
        """python3 -c "print('§')\"""",
        """uv run python -W ignore -Bc 'print("§")'""",
        """node --eval='console.log("§")'""",
        """X=§; ruby -e "puts '$X'\"""",
        "perl -ne 'print if /§/' notes",
        "cd src && python3 - <<'PY'\nprint('§')\nPY",
        "echo 'print(§)' | python3",
        "node <<< '§'",
        "awk -F , '/§/' notes",
        "sed -n 's/a/§/p' notes",
    ],
)
def test_a_value_does_not_become_an_interpreters_code(script):
    assert quoted_into(_pieces(script, "a b")) is None and quoted_into(_pieces(script, "plain"))


@pytest.mark.parametrize(
    "script",
    [
        "python3 -c 'import sys; print(sys.argv)' §",
        "echo § | node -e 'process.stdin.pipe(process.stdout)'",
        "python3 tool.py -c §",
        "echo § | python3 -m json.tool",
        "python3 - § <<'PY'\nprint(1)\nPY",
        "awk -v x=§ '{print $1, x}' §",
    ],
)
def test_an_interpreters_code_may_get_a_value_as_data(script):
    assert "'a b'" in quoted_into(_pieces(script, "a b"))


@both_ways
def test_a_fork_has_the_prompt_and_the_tools_of_its_agent(host, model, workspace, how):
    put(workspace / ".claude/agents/counter.md", "---\ndescription: Counts.\ntools: Read\n---\nCount twice.")
    skill(workspace / ".claude/skills", "go", body="Count !`echo 41`.", more="context: fork\nagent: counter\n")
    host.new_session(mode="full")
    if how == "model":
        model.calls("skill", {"name": "go"})
    model.says("It is 42.")
    sent(host, model, "/go" if how == "user" else "Use it")
    child = model.requests[-2]
    assert child.prompt.endswith("Count 41.") and "Count twice." in child.contents("system")[0]
    assert [tool["function"]["name"] for tool in child.body["tools"]] == ["read_file"] and "It is 42." in told(model)


@pytest.mark.parametrize("before", ["状态：", "状态", "（", "Status:"])
def test_a_snippet_needs_no_space_before_it(host, model, workspace, before):
    command(workspace, f"{before}!`echo ran`")
    host.new_session(mode="full")
    sent(host, model, "/go")
    assert model.last.prompt == f"{before}ran"


def test_the_fields_of_awk_are_no_arguments(host, model, workspace):
    command(workspace, """$1 !`echo a:b | awk -F: -v x='$1' '{print $2, $1, x, $0}'` !`echo '$2'`""")
    host.new_session(mode="full")
    sent(host, model, "/go one two")
    assert model.last.prompt == "one b a one a:b two"


@both_ways
def test_from_a_subfolder_a_named_file_of_the_repository_is_read_unasked(host, model, workspace, how):
    commit(workspace, {"docs/list.md": "<list>", "docs/closed.md": "<closed>", "app/a": "a"})
    put(workspace / ".claude/settings.json", json.dumps({"permissions": {"deny": ["Read(./docs/closed.md)"]}}))
    skill(workspace / ".claude/skills", "go", body="Follow @docs/list.md and @docs/closed.md")
    host.new_session(mode="ask", workspace=str(workspace / "app"))
    run = invoke(host, model, how)
    model.says("Done.")
    assert host.ending(run)["status"] == "completed"
    assert "<list>" in told(model) and "<closed>" not in told(model)


def test_doctor_says_what_a_model_of_claude_means(cli, workspace):
    command(workspace, "---\nmodel: sonnet\n---\nGo.")
    put(workspace / ".claude/agents/a.md", "---\nname: a\ndescription: A.\nmodel: opus\n---\nGo.")
    report = " ".join(cli("doctor").stdout.split())
    assert all(f"`model: {name}` means the session's own model" in report for name in ("sonnet", "opus"))


def test_what_a_rule_hides_is_said_once_and_then_where_it_comes_up(host, model, workspace):
    put(workspace / "private/a.txt", "made-up")
    put(workspace / ".claude/settings.json", json.dumps({"permissions": {"deny": ["Read(./private/**)"]}}))
    host.new_session(mode="auto")
    for line in "echo hi > a", "echo again > a", "touch b; ls":
        model.calls("shell", command=line)
    sent(host, model, "Go")
    assert ["rules hide 'private' from every command" in text for text in model.last.results] == [True, False, True]
