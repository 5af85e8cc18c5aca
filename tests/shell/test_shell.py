"""The `shell` tool: streamed, bounded, unattended, and gone with its whole tree."""

import re
import shlex
import subprocess
import sys

import psutil
import pytest

from tests.support.waiting import is_gone, process_named_in

PYTHON = shlex.quote(sys.executable)


@pytest.fixture
def shell(host, model):
    """Has the model run a command, and returns the call's final record."""

    def run(command, **arguments):
        model.calls("shell", command=command, **arguments).says("Done.")
        host.new_session(mode="full")
        run = host.run("Run it")
        assert run["status"] == "completed", run
        return host.only("tool", runId=run["id"])

    return run


def test_a_command_runs_in_the_workspace_and_reports_both_streams_and_its_status(shell, model, workspace):
    tool = shell("pwd; echo complaint >&2")
    assert (tool["status"], tool["display"]["exitCode"]) == ("succeeded", 0)
    assert f"{workspace}\ncomplaint" in model.last.results[0]

    tool = shell("exit 37")
    assert (tool["status"], tool["display"]) == ("failed", {"kind": "command", "command": "exit 37", "exitCode": 37})
    assert "status 37" in model.last.results[0]

    assert shell("kill -KILL $$")["display"]["exitCode"] == 137
    assert shell("true")["status"] == "succeeded"
    assert model.last.results[0], "some providers refuse an empty result"


def test_a_command_that_closes_its_output_still_runs_to_its_end(shell, workspace):
    tool = shell("exec > log 2>&1; sleep 0.2; echo finished")
    assert (tool["status"], (workspace / "log").read_text()) == ("succeeded", "finished\n")


def test_output_streams_while_the_command_runs(host, model, workspace):
    model.calls("shell", command="echo early; until [ -e go ]; do sleep 0.02; done; echo late").says("Done.")
    host.new_session(mode="full")
    run_id = host.submit("Run it")
    host.until_shown("tool", status="running", output="early\n")
    (workspace / "go").touch()
    host.ending(run_id)
    assert "early\nlate" in host.only("tool")["output"]


def test_a_timeout_ends_the_tree_and_returns_the_output_so_far(shell, model, workspace):
    tool = shell("echo begun; sleep 100 & echo $! > pid; wait", timeout=1)
    assert tool["status"] == "failed"
    assert tool["display"]["timedOut"] and "exitCode" not in tool["display"]
    assert "begun" in model.last.results[0]
    assert not psutil.pid_exists(int((workspace / "pid").read_text()))


def test_a_server_in_the_foreground_times_out_by_default(spawn_host, model):
    impatient = "from yuuki_runtime.tools import shell; shell.DEFAULT_SECONDS = 1"
    host = spawn_host(command=[sys.executable, "-c", f"{impatient}; import yuuki_runtime.__main__", "serve"])
    model.calls("shell", command="echo listening; sleep 100").says("Done.")
    host.new_session(mode="full")
    assert host.run("Serve")["status"] == "completed"
    assert host.only("tool")["display"]["timedOut"] and "listening" in model.last.results[0]


def test_a_background_process_does_not_hold_up_the_call_or_outlive_it(shell, model, workspace):
    assert shell("sleep 100 & echo $! > pid; echo started")["status"] == "succeeded"
    assert "started" in model.last.results[0] and "they were ended" in model.last.results[0]
    assert not psutil.pid_exists(int((workspace / "pid").read_text()))


def test_cancel_reaches_a_descendant_that_left_the_process_group(host, model, workspace):
    script = "import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(100)"
    model.calls("shell", command=f"{PYTHON} -c '{script}' > pid & wait")
    host.new_session(mode="full")
    run_id = host.submit("Run it")
    escaped = process_named_in(workspace / "pid")
    host.request("run.cancel", runId=run_id)
    host.ending(run_id)
    assert is_gone(escaped)


def test_a_command_that_reads_stdin_gets_nothing_and_takes_no_protocol_bytes(host, model, workspace):
    model.calls("shell", command="echo ready; until [ -e go ]; do sleep 0.02; done; cat > taken").says("Done.")
    host.new_session(mode="full")
    run_id = host.submit("Run it")
    host.until_shown("tool", output="ready\n")
    (workspace / "go").touch()
    for _ in range(50):
        host.request("bootstrap")
    host.ending(run_id)
    assert (workspace / "taken").read_bytes() == b""


def test_a_command_cannot_reach_the_users_terminal(cli, model):
    model.calls("shell", command="if (: < /dev/tty) 2> /dev/null; then echo attached; else echo detached; fi")
    model.says("Done.")
    assert cli.on_terminal("run", "Run it", "--mode", "full").wait() == 0
    assert "detached" in model.last.results[0]


def test_git_opens_neither_the_users_pager_nor_their_editor(home, shell, workspace):
    home.env |= dict.fromkeys(["PAGER", "GIT_PAGER", "EDITOR", "VISUAL", "GIT_EDITOR"], "touch opened; false")
    (home.user / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    subprocess.run(
        "git init -q && git commit -q --allow-empty -m Begin", shell=True, check=True, cwd=workspace, env=home.env
    )
    assert "Begin" in shell("git --paginate log")["output"]
    assert shell("git commit --allow-empty")["status"] == "failed"
    assert not (workspace / "opened").exists()


def test_a_command_does_not_see_the_providers_key(home, shell):
    home.provider("mock", api_key_env="MOCK_KEY")
    home.env |= {"MOCK_KEY": "made-up-mock-key", "DEEPSEEK_API_KEY": "made-up-deepseek-key", "ORDINARY": "kept"}
    output = shell("env")["output"]
    assert "ORDINARY=kept" in output
    assert "made-up" not in output


def test_a_flood_leaves_a_head_a_tail_and_a_capped_artifact(host, shell, model):
    limits = host.request("bootstrap")["limits"]
    tool = shell("echo BEGUN; yes 'a line of the flood, which goes on and on' | head -c 200000000; echo FAILED; exit 3")
    (result,) = model.last.results
    assert len(result.encode()) <= limits["toolOutputBytes"] + 1024
    assert result.startswith("BEGUN") and "FAILED" in result[-200:] and "status 3" in result[-200:]
    assert int(re.search(r"(\d+) of \d+ bytes left out", result)[1]) > 199_000_000
    assert tool["cut"]["field"] == "output" and tool["cut"]["bytes"] >= 200_000_000
    page = host.request("artifact.read", artifactId=tool["cut"]["artifactId"], length=5)
    assert page["text"] == "BEGUN"
    assert page["size"] <= limits["artifactBytes"]
    assert psutil.Process(host.process.pid).memory_info().rss < 150 << 20
    assert sum(len(str(line)) for line in host.lines) < 20 << 20


def test_the_model_can_read_what_was_left_out_without_asking(host, model):
    model.calls("shell", command="seq 100000").says("Done.")
    host.run("Count")
    (result,) = model.last.results
    assert "\n50000\n" not in result

    model.calls("read_file", path=re.search(r" in (/.+); use read_file", result)[1], offset=50000, limit=1).says(
        "Seen."
    )
    assert host.run("Show the middle")["status"] == "completed"
    assert "50000\t50000\n" in host.only("tool", name="read_file", status="succeeded")["output"]


def test_one_huge_line_is_bounded_too(shell, model):
    shell(f"{PYTHON} -c \"print('中' * 1_700_000 + 'FAILED')\"; exit 3")
    (result,) = model.last.results
    assert len(result.encode()) < 64 << 10
    assert "FAILED" in result
    assert "\ufffd" not in result


def test_the_model_is_spared_nuls_and_colour_codes(host, shell, model):
    shell(r"printf 'a\000b\377 \033[31mFAILED\033[0m\n'; exit 3")
    (result,) = model.last.results
    assert "FAILED" in result
    assert "\0" not in result and "\x1b" not in result and "[31m" not in result
    host.assert_usable()
