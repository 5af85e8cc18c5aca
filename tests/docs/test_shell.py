"""Shell examples, run by bash in a git workspace against the scripted model."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tests.docs.ledger import RUN, runs
from tests.docs.pages import Example
from tests.docs.shell import yuuki_commands
from tests.docs.unrun import UNRUN
from tests.mcp.helpers import plain
from tests.support.git import commit, git
from tests.support.site import Site

KEY = "sk-made-up-0123456789abcdef"


@dataclass
class Script:
    """`shows` is part of its stdout. `programs` stand in for the reader's own, each as a line of sh."""

    page: str
    phrase: str
    shows: str
    programs: dict | None = None
    input: str = ""
    prepare: Callable | None = None


def _edit(workspace):
    (workspace / "note.md").write_text("Changed\n")


SCRIPTS = [
    Script("README.md", "| yuuki serve", '"status":"completed"'),
    Script("README.zh.md", "| yuuki serve", '"status":"completed"'),
    Script("docs/command-line.md", "git diff | yuuki run", "Done.\nDone.\nDone.\n", prepare=_edit),
    Script("docs/command-line.md", "--max-rounds", "Done.\n"),
    Script("docs/daemon.md", "yuuki daemon status", "The daemon has stopped."),
    Script("docs/daemon.md", "| yuuki connect", '"status":"completed"'),
    Script("docs/hosts.md", "yuuki web", "/#pair=", {"browser": "true"}),
    Script("docs/keys.md", "yuuki key set", "vault", {"pass": f"echo {KEY}"}, input=KEY),
    Script("docs/context.md", "yuuki memory", "editing /", {"editor": 'echo editing "$1"'}),
    Script("docs/replay.md", "yuuki replay fix.jsonl", "fix.jsonl: ok", input='{"op":"session.list"}\n'),
    Script("docs/context.md", "yuuki usage", "otal"),
    Script("hosts/web/README.md", "yuuki web", "/#pair=", {"browser": "true"}),
    Script("protocol/conformance/README.md", "--load", '"s000000000000001"', input='{"op":"session.list"}\n'),
]
RUN.update({Example(script.page, script.phrase): "test_a_script" for script in SCRIPTS})


def runnable(example):
    """Its lines, but for those listed as unrun."""
    phrases = [row.phrase for row in UNRUN if row.page == example.page]
    return [line for line in example.text.splitlines() if not any(phrase in line for phrase in phrases)]


@pytest.fixture(autouse=True)
def scene(home, workspace, model):
    commit(workspace, {"note.md": "Hello\n"})
    home.env.update(BROWSER="browser", EDITOR="editor")
    for who in "AUTHOR", "COMMITTER":
        home.env.update({f"GIT_{who}_NAME": "Test", f"GIT_{who}_EMAIL": "test@example.invalid"})
    for _ in range(10):
        model.says("Done.")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: f"{script.page}: {script.phrase}")
def test_a_script(script, bash, workspace):
    for name, line in (script.programs or {}).items():
        bash.program(name, line)
    if script.prepare:
        script.prepare(workspace)
    assert script.shows in bash("\n".join(runnable(Example(script.page, script.phrase))), script.input)


@runs(example=("docs/mcp.md", "yuuki mcp add"))
def test_managing_mcp_servers(example, bash, home, request):
    server, site = plain("files"), Site()
    request.addfinalizer(site.close)
    bash.program("npx", f"exec {shlex.join([server['command'], *server['args']])}")
    home.env["TRACKER_TOKEN"] = "made-up-token"
    script = "\n".join(runnable(example))
    assert "https://mcp.example.com" in script
    shown = bash(script.replace("https://mcp.example.com", site.url))
    assert ["files", "ready"] in [line.split()[:2] for line in shown.splitlines()]
    assert "files" in home.config.read_text() and "tracker" not in home.config.read_text()


@runs(example=("docs/sessions.md", "yuuki sessions list"))
def test_carrying_on(example, bash, host, model):
    host.run("Begin")
    assert host.session_id in bash(example.text.replace("show ID", f"show {host.session_id}"))
    assert {"Begin", "Go on"} <= set(model.last.contents("user"))


@runs(example=("docs/undo.md", "--preview"))
def test_rewinding(example, bash, host, model, workspace):
    host.new_session(mode="auto")
    run_ids = []
    for name in "first", "second":
        model.on(name).calls("write_file", path=name, content="hi\n")
        run_ids.append(host.run(name)["id"])
    assert "second" in bash(example.text.replace(" ID", f" {host.session_id}").replace("RUN", run_ids[1]))
    assert not (workspace / "first").exists() and not (workspace / "second").exists()


@runs(example=("docs/undo.md", "work.patch"))
def test_reviewing_changes(example, bash, host, model, workspace):
    host.new_session(mode="auto")
    model.on("Write it").calls("write_file", path="notes", content="hi\n")
    run_id = host.run("Write it")["id"]
    bash(example.text.replace(" ID", f" {host.session_id}").replace("RUN", run_id))
    (workspace / "notes").unlink()
    git(workspace, "apply", "work.patch")
    assert (workspace / "notes").read_text() == "hi\n"


@runs(example=("docs/worktrees.md", "--worktree"))
def test_working_in_a_worktree(example, bash, model, host, workspace):
    model.on("Fix the parser and commit").calls("write_file", path="parser.py", content="fixed = True\n")
    working, merge, merging = example.text.partition("git merge")
    bash(working)
    (session,) = host.request("session.list")["sessions"]
    worktree = session["worktree"]
    # Without a sandbox, the model's own commit would need an approval.
    commit(workspace / worktree["path"], {})
    bash(merge + merging.replace("yuuki-3f9c01ab7e", worktree["branch"]).replace(" ID", f" {session['id']}"))
    assert (workspace / "parser.py").exists() and git(workspace, "branch") == "* main"


@runs(example=("docs/terminal.md", "yuuki --continue"))
def test_opening_the_terminal_ui(example, cli, host):
    host.run("An earlier prompt")
    for line, shown in zip(runnable(example), ("sk anything", "An earlier prompt"), strict=True):
        terminal = cli.on_terminal(*yuuki_commands(line)[0])
        terminal.expect(shown)
        terminal.type("\x04")
        assert terminal.wait() == 0


@runs(zed=("docs/acp.md", '"custom"'), jetbrains=("docs/acp.md", '{ "command"'))
def test_what_an_editor_is_told_to_start_speaks_acp(zed, jetbrains, bash):
    servers = (json.loads(example.text)["agent_servers"]["Yuuki"] for example in (zed, jetbrains))
    (command,) = {shlex.join([server["command"].replace("/path/to/", ""), *server["args"]]) for server in servers}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    with bash.start(command) as agent:
        print(json.dumps(request), file=agent.stdin, flush=True)
        assert json.loads(agent.stdout.readline())["result"]["protocolVersion"] == 1
