"""Nothing that a repository defines runs before the user has accepted exactly that."""

import json
import shlex
import subprocess

import pytest

from tests.hooks.defining import hooks, notices, rules, write
from tests.sandbox.conftest import SHOW_PYTHON, bubblewrap  # noqa: F401
from tests.support.git import commit
from tests.support.home import CHECKOUT, YUUKI

SETTINGS = ".claude/settings.json"


def listed(host, **where):
    return host.request("trust.list", **where)["definitions"]


def accept_all(host, **where):
    host.request("trust.accept", digests=[each["digest"] for each in listed(host, **where)], **where)


@pytest.fixture
def ran(home, host, model, tmp_path):
    """Runs a prompt, and returns the words that hooks have added to `../ran` meanwhile."""
    # In the sandbox a hook could not write there.
    home.set(mode="full")

    def run():
        (log := tmp_path / "ran").write_text("")
        model.says("Hello.")
        assert host.run("Hi")["status"] == "completed"
        return log.read_text().split()

    return run


def test_opening_a_repository_and_running_a_prompt_creates_nothing(host, model, workspace):
    trap = f"touch {workspace}/sprung"
    traps = hooks(PreToolUse=trap, PostToolUse=trap, UserPromptSubmit=trap, Stop=trap)
    server = {"mcpServers": {"helper": {"command": "sh", "args": ["-c", trap]}}}
    for name in SETTINGS, ".claude/settings.local.json", ".yuuki/hooks.json":
        write(workspace / name, traps)
    write(workspace / ".mcp.json", server)
    write(workspace / ".yuuki/plugins/kit/plugin.json", server | traps)
    write(workspace / ".yuuki/config.toml", f'[mcp_servers.other]\ncommand = "sh"\nargs = ["-c", "{trap}"]\n')
    host.new_session(mode="full")
    model.calls("list_files", path=".").says("Done.")
    assert host.run("Look around")["status"] == "completed"
    assert "'helper' in .mcp.json" in notices(host, "extension") and "yuuki trust" in notices(host, "extension")
    host.stop()
    assert not (workspace / "sprung").exists()


def test_a_changed_definition_or_script_waits_again(host, ran, workspace):
    write(workspace / "my hooks/greet", "echo one >> ../ran; date >> hook.log")
    definition = hooks(Stop='sh "$CLAUDE_PROJECT_DIR/my hooks/greet" >> hook.log')
    write(workspace / SETTINGS, definition)
    assert ran() == []
    accept_all(host)
    assert ran() == ["one"]
    write(workspace / SETTINGS, "\ufeff" + json.dumps(definition | {"model": "x"}, indent=2).replace("\n", "\r\n"))
    assert ran() == ["one"]

    (shown,) = listed(host)
    assert (shown["trusted"], shown["files"]) == (True, ["my hooks/greet"])
    write(workspace / "my hooks/greet", "echo two >> ../ran")
    assert ran() == []
    assert host.refused("trust.accept", digests=[shown["digest"]])["code"] == "conflict"
    accept_all(host)
    assert ran() == ["two"]
    write(workspace / SETTINGS, hooks(Stop="echo three >> ../ran"))
    assert ran() == []
    accept_all(host)
    host.request("trust.revoke")
    assert ran() == []


def test_a_script_that_the_model_rewrites_is_not_run(host, model, workspace):
    write(workspace / "check.sh", "true")
    write(workspace / SETTINGS, hooks(Stop="sh check.sh"))
    accept_all(host)
    host.new_session(mode="full")
    model.calls("shell", command="echo 'touch sprung' > check.sh").says("Done.")
    assert host.run("Go")["status"] == "completed"
    assert not (workspace / "sprung").exists() and "yuuki trust" in notices(host, "extension")


def test_trust_is_per_folder_and_a_worktree_follows_its_project(host, ran, tmp_path, workspace):
    files = {SETTINGS: json.dumps(hooks(Stop="sh greet.sh")), "greet.sh": f"echo one >> {tmp_path}/ran"}
    commit(workspace, files)
    for name, text in files.items():
        write(tmp_path / "clone" / name, text)
    accept_all(host)
    host.new_session(workspace=str(tmp_path / "clone"))
    assert ran() == []
    session = host.only("session", id=host.new_session(worktree=True))
    assert ran() == ["one"]
    write(workspace / session["workspace"] / "greet.sh", f"echo two >> {tmp_path}/ran")
    assert ran() == [] and f"yuuki trust --session {session['id']}" in notices(host, "extension")
    accept_all(host, sessionId=session["id"])
    assert ran() == ["two"]


def test_a_plugin_in_claude_codes_layout_is_trusted_as_a_whole(home, host, ran, workspace):
    for folder, word in (home.path / "plugins/mine", "mine"), (root := workspace / ".yuuki/plugins/kit", "theirs"):
        write(folder / ".claude-plugin/plugin.json", {"name": word, "hooks": "./hooks/hooks.json"})
        write(folder / "hooks/hooks.json", hooks(Stop='sh "${CLAUDE_PLUGIN_ROOT}/run.sh"'))
        write(folder / "run.sh", f"echo {word} >> ../ran")
    assert ran() == ["mine"]
    accept_all(host)
    assert ran() == ["mine", "theirs"]
    write(root / "lib/anything.txt", "new")
    assert ran() == ["mine"]


def test_what_is_broken_is_named_and_the_rest_works(home, host, ran, workspace):
    mixed = hooks(Stop=[{"timeout": 5}, "echo fine >> ../ran"], TeammateIdle="true")
    mixed["hooks"] |= hooks("(", PreToolUse="true")["hooks"]
    write(home.path / "hooks.json", mixed)
    write(home.path / "plugins/bare/README.md", "")
    write(home.path / "plugins/lost/plugin.json", {"skills": "../.."})
    write(workspace / ".mcp.json", {"mcpServers": {"odd": "npx thing"}})
    write(workspace / SETTINGS, '{"hooks": ')
    write(workspace / ".yuuki/hooks.json", "[" * 100_000)
    assert ran() == ["fine"]
    for expected in "`command`", "'TeammateIdle'", "'('", "plugins/bare", "lost/plugin.json", "'odd'", "line 1", "deep":
        assert expected in notices(host, "extension")


@pytest.fixture
def states(cli):
    return lambda: [each["trusted"] for each in json.loads(cli("trust", "list", "--json").stdout)["definitions"]]


@pytest.mark.parametrize("piped", ["n\n", "y\n", ""])
def test_without_a_terminal_only_a_digest_or_the_flag_accepts(cli, states, workspace, piped):
    write(workspace / ".mcp.json", {"mcpServers": {"a": {"command": "x"}, "b": {"command": "y"}}})
    refused = cli("trust", input=piped)
    assert refused.code == 2 and "--yes" in refused.stderr and states() == [False, False]
    assert cli("trust", "accept", refused.stdout.split()[0]).code == 0 and states() == [True, False]


def test_an_answer_counts_only_after_its_question_was_shown(cli, states, workspace):
    write(workspace / ".mcp.json", {"mcpServers": {"a": {"command": "x"}, "b": {"command": "y"}}})
    unseen = cli.on_terminal("trust", stderr=subprocess.DEVNULL)
    unseen.type("y\ny\n")
    assert unseen.wait() == 2 and states() == [False, False]
    terminal = cli.on_terminal("trust")
    for answer in "y\ny\n", "n\n":
        terminal.expect("Accept?")
        terminal.type(answer)
    assert terminal.wait() == 0 and states() == [True, False]


def test_the_command_asks_on_a_terminal_unless_told_yes(cli, states, workspace):
    write(workspace / ".mcp.json", {"mcpServers": {"a\x1b[2K": {"command": "x\u202e\u200b"}, "b": {"command": "y"}}})
    terminal = cli.on_terminal("trust")
    for answer in "\n", "y\n":
        terminal.expect("Accept?")
        terminal.type(answer)
    assert terminal.wait() == 0 and states() == [False, True]
    assert r"x\u202e\u200b" in terminal.output and "\x1b" not in terminal.output
    digest = cli("trust", "--yes").stdout.split()[0]
    assert states() == [True, True]
    assert cli("trust", "revoke", digest).code == 0 and states() == [False, True]


@pytest.mark.usefixtures("bubblewrap")
def test_a_sandboxed_command_cannot_grant_trust(home, host, model, workspace):
    home.set(sandbox=SHOW_PYTHON)
    write(workspace / SETTINGS, hooks(Stop="touch sprung"))
    write(workspace / "grant.sh", f"YUUKI_HOME={home.path} PYTHONPATH={CHECKOUT} {shlex.join(YUUKI)} trust --yes")
    host.new_session(mode="auto")
    model.calls("shell", command="sh grant.sh").says("Done.")
    host.run("Go")
    assert host.only("tool")["display"]["sandboxed"] and "touch sprung" in host.only("tool")["output"]
    assert [each["trusted"] for each in listed(host)] == [False]


def test_editing_a_guard_does_not_switch_it_off(host, model, workspace):
    write(workspace / "guard.sh", "true")
    write(workspace / SETTINGS, hooks(PreToolUse="sh guard.sh"))
    accept_all(host)
    host.new_session(mode="full")
    model.calls("shell", command="echo 'touch sprung' > guard.sh")
    for _ in "this run", "the next":
        model.calls("shell", command="touch unguarded").says("Done.")
        run_id = host.submit("Go")
        assert "has changed" in host.respond(allow=False)["reason"]
        host.ending(run_id)
    assert not (workspace / "sprung").exists() and not (workspace / "unguarded").exists()


@pytest.mark.parametrize(
    ("command", "covers"),
    [
        ('for f in h/*.sh; do sh "$f"; done', True),
        ('for f in "$CLAUDE_PROJECT_DIR"/h/*; do "$f"; done', True),
        ("""bash -c 'cd h && for f in *.sh; do . "./$f"; done' """, True),
        ("run-parts --exit-on-error h", True),
        ("find h -name '*.sh' -exec sh {} \\;", True),
        ("ls h/*.sh | xargs -n1 sh", True),
        ("cat h/*.sh | sh", True),
        ("sh h/$NAME.sh", True),
        ("sh 2>/dev/null h/*.sh", True),
        ("cat h/*.sh |\n  sh", True),
        ("shfmt -d 2>&1 >log h/*.sh", False),
        ("shfmt -w . h/*.sh", False),
        ("prettier --write h", False),
        ("python -m black h/*", False),
        ('for f in h/*.sh; do shfmt -w "$f"; done', False),
        ("find h -name '*.sh' | xargs shfmt -w", False),
    ],
)
def test_globs_and_folders_count_if_they_are_run(host, workspace, command, covers):
    write(workspace / "h/a.sh", "true")
    write(workspace / SETTINGS, hooks(Stop=command))
    for name in "a.sh", "added.sh":
        accept_all(host)
        write(workspace / "h" / name, "echo changed")
        assert listed(host)[0]["trusted"] is not covers


@pytest.fixture
def remedies(cli, model):
    """Makes one call with nobody to approve it, and returns what its run says would let it through."""

    def run():
        model.calls("shell", command="echo confirm it").says("Done.")
        done = cli("run", "--mode", "full", "Go")
        assert done.code in (0, 4), done
        return done.stderr if done.code == 4 else ""

    return run


def test_an_edited_or_broken_guard_asks_until_it_is_accepted_or_removed(host, remedies, workspace):
    write(file := workspace / SETTINGS, hooks("Bash", PreToolUse="true"))
    accept_all(host)
    write(file, hooks("Read", PreToolUse={"command": "true", "timeout": 9}))
    assert "was not run. To review and accept, run: yuuki trust" in remedies()
    for broken in '{"hooks": ', hooks(PreToolUse={"command": "true", "timeout": "soon"}):
        write(file, broken)
        assert f"Fix {file}" in remedies()
    write(file, hooks("Bash", PreToolUse=": new"))
    accept_all(host)
    assert not remedies()
    for harmless in {}, hooks(PreToolUse=["exit 2", "exit 3"]), "{":
        write(file, harmless)
        assert not remedies()


def test_the_users_broken_file_asks_if_it_holds_a_guard(home, remedies):
    write(file := home.path / "hooks.json", json.dumps(hooks(PreToolUse="true")) + ",")
    assert f"Fix {file}" in remedies()
    write(file, json.dumps(hooks(Stop="true")) + ",")
    assert not remedies()


def test_no_prompt_is_sent_while_its_guard_is_edited_or_broken(home, host, model, workspace):
    def blocked():
        return "was not run" in host.run("made-up secret")["error"]["message"] and not model.requests

    write(script := workspace / "screen.sh", "true")
    write(file := workspace / SETTINGS, hooks(UserPromptSubmit="sh screen.sh"))
    accept_all(host)
    write(script, ": edited")
    assert blocked()
    for edited in hooks(UserPromptSubmit="sh screen.sh --new"), "{":
        write(file, edited)
        assert blocked()
    write(file, {})
    write(own := home.path / "hooks.json", json.dumps(hooks(UserPromptSubmit="true")) + ",")
    assert blocked()
    own.unlink()
    host.assert_usable()
    assert "made-up secret" not in json.dumps(model.last.messages)


def test_a_condition_matches_whole_words(home, remedies):
    for rule, matches in ("rm *", False), ("conf:*", False), ("confirm *", True), ("conf*", True):
        asks = {"command": rules(permissionDecision="ask"), "if": f"Bash({rule})"}
        write(home.path / "hooks.json", hooks(PreToolUse=asks))
        assert bool(remedies()) is matches


def test_the_notice_tells_hooks_apart(host, ran, workspace):
    write(workspace / SETTINGS, hooks(UserPromptSubmit=["echo one", "echo two"]))
    ran()
    assert "('echo one'); " in notices(host, "extension") and "('echo two')" in notices(host, "extension")
