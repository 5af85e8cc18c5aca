"""Real language servers name a write's new errors and answer the `code` tool, from inside the sandbox."""

import os
import sys

import pytest

from tests.sandbox.conftest import SHOW_PYTHON
from tests.support.waiting import children_of, eventually, is_gone

PROGRAMS = os.path.dirname(sys.executable)
COMMANDS = {"ty": [f"{PROGRAMS}/ty", "server"], "pylsp": [f"{PROGRAMS}/pylsp"]}
FILES = {
    "shapes.py": "def area(side):\n    return side * side\n",
    "主程序.py": 'from shapes import area\n\nprint("面积😀😀😀😀😀😀", area(2))\nprint(was_missing)\n',
}
both = pytest.mark.parametrize("name", COMMANDS)


@pytest.fixture
def serve(home, tree):
    def serve(name, command=None, **settings):
        server = {"command": command or COMMANDS[name], "extensions": ["py"]}
        home.set(lsp={"enabled": True, "servers": {name: server}, **settings})
        if command:
            # Behind a shell, the sandbox cannot tell where the server is installed.
            home.set(sandbox=SHOW_PYTHON)
        tree(FILES)

    return serve


@pytest.fixture
def told(call):
    """All that the model hears of a write, at once or with later results."""

    def told(tool, **arguments):
        text = call(tool, **arguments)["result"]
        if "still checking" in text:
            text += eventually(
                lambda: call("read_file", path="shapes.py")["result"].partition("* side")[2].strip(), text
            )
        return text

    return told


def servers_of(host, name):
    return children_of(host.process.pid, lambda child: child.name() == name)


@both
def test_a_write_is_told_only_its_own_errors(serve, told, name):
    serve(name)
    text = told("edit_file", path="主程序.py", old_text="print(was", new_text="print(now_missing)\nprint(was")
    assert f"New errors, according to {name}:\n主程序.py:4: " in text
    assert "now_missing" in text and "was_missing" not in text
    assert "New errors" not in told("edit_file", path="主程序.py", old_text="now_missing", new_text="1")


@both
def test_definitions_and_references_come_with_their_lines(serve, call, name):
    serve(name)
    found = call("code", action="definition", path="主程序.py", line=3, symbol="area")
    assert found["result"] == "shapes.py:1: def area(side):"
    assert found["display"]["matches"] == [{"path": "shapes.py", "line": 1, "text": "def area(side):"}]
    uses = call("code", action="references", path="shapes.py", line=2, symbol="area")["result"]
    assert '主程序.py:3: print("面积' in uses and "on line 1" in uses
    assert "主程序.py:4: " in call("code", action="diagnostics", path="主程序.py")["result"]


@both
def test_the_server_follows_what_commands_change(serve, call, name):
    serve(name)
    call("code", action="references", path="shapes.py", line=1, symbol="area")
    call("shell", command="printf '\\n\\ndef area(side): ...\\n' > shapes.py; mkdir new; cp 主程序.py new/copy.py")
    assert call("code", action="definition", path="主程序.py", line=3, symbol="area")["result"].startswith(
        "shapes.py:3"
    )
    assert "new/copy.py:3" in call("code", action="references", path="shapes.py", line=3, symbol="area")["result"]


def test_errors_behind_a_syntax_error_are_told_once_it_is_mended(serve, told):
    serve("ty")
    assert "New errors" not in told("write_file", path="a.py", content="print(unknown)\nif\n")
    assert "a.py:1: " in told("edit_file", path="a.py", old_text="if\n", new_text="")


def test_what_a_rule_forbids_reading_is_not_quoted(serve, home, tree, call, told):
    serve("ty")
    home.set(rules={"deny": {"read": ["private.py"]}})
    tree({"private.py": "from shapes import area\nWORD = 'made-up-word'\n"})
    assert "private" not in call("code", action="references", path="shapes.py", line=1, symbol="area")["result"]
    text = told("write_file", path="a.py", content="from private import WORD\nnumber: int = WORD\n")
    assert "New errors" in text and "made-up-word" not in text


def test_no_server_starts_if_rules_cover_more_than_can_be_hidden(serve, home, tree, call):
    serve("ty")
    home.set(rules={"deny": {"read": ["private*.py"]}})
    tree({f"private{number}.py": "" for number in range(501)})
    failed = call("code", action="diagnostics", path="shapes.py")
    assert failed["status"] == "failed" and "more files than the sandbox can hide" in failed["result"]


def test_a_server_cannot_write_in_the_workspace(serve, call, workspace):
    serve("ty", ["/bin/sh", "-c", 'touch planted; exec "$@"', "sh", *COMMANDS["ty"]])
    assert "was_missing" in call("code", action="diagnostics", path="主程序.py")["result"]
    assert not (workspace / "planted").exists()


def test_a_dead_server_costs_only_its_answers(serve, call, told):
    serve("broken", ["/bin/sh", "-c", "exit 3"])
    assert told("write_file", path="a.py", content="print(unknown)\n").startswith("Created a.py")
    for _ in range(3):
        failed = call("code", action="diagnostics", path="a.py")
        assert failed["status"] == "failed" and "exit code 3" in failed["result"]


@pytest.mark.stdio_only
def test_a_hung_server_is_not_taken_for_no_errors_and_ends_with_the_runtime(serve, call, host):
    serve("hung", ["/bin/sleep", "600"])
    assert "hung is still checking a.py" in call("write_file", path="a.py", content="print(unknown)\n")["result"]
    (process,) = eventually(lambda: servers_of(host, "sleep"), "the server")
    host.close_stdin()
    eventually(lambda: is_gone(process), "its end")


@pytest.mark.stdio_only
def test_an_idle_server_stops_and_starts_again(serve, call, host):
    serve("ty", stop_after=0.2)
    for _ in range(2):
        assert "was_missing" in call("code", action="diagnostics", path="主程序.py")["result"]
        eventually(lambda: not servers_of(host, "ty"), "its end")


def test_the_offer_stays_as_it_was_when_the_session_began(serve, call, host, model):
    def offered():
        call("find_files", pattern="*")
        return [tool["function"]["name"] for tool in model.last.body["tools"]]

    before = offered()
    serve("ty")
    assert offered() == before and "code" not in before
    host.new_session(mode="auto")
    assert "code" in offered()


def test_a_project_cannot_name_a_server(serve, tree, call):
    serve("ty")
    tree({".yuuki/config.toml": '[lsp.servers.ty]\ncommand = ["/bin/sh", "-c", "exit 3"]\n'})
    assert "was_missing" in call("code", action="diagnostics", path="主程序.py")["result"]


def test_without_a_sandbox_a_server_runs_only_in_full_mode(serve, home, spawn_host, model, workspace):
    serve("ty", ["/bin/sh", "-c", 'touch started; exec "$@"', "sh", *COMMANDS["ty"]])
    home.env["YUUKI_BWRAP"] = "none"
    host = spawn_host()
    for mode in "auto", "full":
        host.new_session(mode=mode)
        model.calls("code", {"action": "diagnostics", "path": "主程序.py"}).says("Done.")
        host.ending(host.submit("Go on"))
        assert (workspace / "started").exists() == (mode == "full")


def test_a_patch_is_checked_as_a_whole(serve, told):
    serve("ty")
    files = "*** Add File: a.py\n+from b import one\n+print(one, two)\n*** Add File: b.py\n+one = 1\n"
    text = told("apply_patch", patch=f"*** Begin Patch\n{files}*** End Patch")
    assert "a.py:2: " in text and "a.py:1: " not in text


def test_the_server_follows_a_rewind(serve, call, host):
    serve("ty")
    edit = call("edit_file", path="shapes.py", old_text="area", new_text="other")
    assert "主程序.py:1: " in call("code", action="diagnostics", path="主程序.py")["result"]
    host.request("session.rewind", sessionId=host.session_id, runId=edit["runId"])
    assert "主程序.py:1: " not in call("code", action="diagnostics", path="主程序.py")["result"]


@both
def test_a_name_in_a_string_does_not_hide_the_symbol_after_it(serve, tree, call, name):
    serve(name)
    tree({"a.py": "def total(): return 1\nprint('total', total())\n"})
    for action in "definition", "references":
        assert "a.py:1: def total" in call("code", action=action, path="a.py", line=2, symbol="total")["result"]


def test_a_single_lookalike_is_taken_and_judged_by_its_own_name(serve, home, tree, call):
    serve("ty")
    home.set(rules={"deny": {"read": ["第5季度.py"]}})
    tree({"第4季度.py": "print(unknown)\n", "第5季度.py": "print(unknown)\n"})
    told = call("code", action="diagnostics", path="第 4 季度.py")["result"]
    assert "第4季度.py:1: " in told and "its look-alike" in told
    assert call("code", action="diagnostics", path="第 5 季度.py")["status"] == "denied"


def test_a_recording_replays_without_the_server(serve, home, model, cli, tmp_path):
    serve("ty")
    home.set(mode="auto")
    model.calls("code", action="definition", path="主程序.py", line=3, symbol="area")
    model.calls("write_file", path="a.py", content="print(unknown)\n")
    # Questions are answered in turn, so the write's errors come with this result at the latest.
    model.calls("code", action="diagnostics", path="shapes.py").says("Done.")
    file = tmp_path / "recording.jsonl"
    assert cli("run", "Go", "--record", file).code == 0
    text = file.read_text("utf-8")
    assert "def area(side)" in text and "New errors, according to ty" in text
    home.set(lsp={"enabled": False})
    finished = cli("replay", file)
    assert (finished.code, finished.stderr) == (0, ""), finished.stdout


@pytest.mark.stdio_only
def test_a_cancel_ends_a_question_and_the_server_answers_the_next(serve, call, host, model, workspace):
    serve("ty", ["/bin/sh", "-c", 'until [ -e go ]; do sleep 0.1; done; exec "$@"', "sh", *COMMANDS["ty"]])
    host.new_session(mode="auto")
    model.calls("code", action="definition", path="主程序.py", line=3, symbol="area")
    run_id = host.submit("Go on")
    eventually(lambda: servers_of(host, "sleep"), "the server")
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"
    assert host.only("tool", runId=run_id)["status"] == "cancelled"
    (workspace / "go").touch()
    assert call("code", action="diagnostics", path="主程序.py")["result"].startswith("主程序.py:4: ")
