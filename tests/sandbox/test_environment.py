"""The environment that a command gets."""

import platform
import subprocess
import sys

import pytest

from tests.hooks.defining import hooks, write
from tests.mcp.helpers import call, plain
from tests.support.waiting import eventually, is_gone, process_named_in

KEY = "made-up-key-0123456789"


@pytest.fixture
def docked(home):
    """As from the Dock, with a program that only the login profile puts on PATH. Returns the profile."""
    (folder := home.user / ".local/bin").mkdir(parents=True)
    (folder / "mine").write_text("#!/bin/sh\necho found mine\n")
    (folder / "mine").chmod(0o755)
    home.env |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/bash", "DEEPSEEK_API_KEY": KEY}
    return home.user / ".bash_profile"


@pytest.fixture
def output_of(host, model):
    def run(command, **options):
        model.calls("shell", command=command).says("Done.")
        host.new_session(mode="full", **options)
        return host.only("tool", runId=host.run("Run it")["id"])["output"]

    return run


def test_a_noisy_profile_is_asked_once_and_gives_its_path_but_no_key(docked, host, home, output_of):
    docked.write_text(
        "echo asked >> ~/count; echo Welcome; echo PATH=/nowhere; sleep 100 &\n"
        f"export PATH=~/.local/bin:$PATH MINE='two\nlines' DEEPSEEK_API_KEY={KEY}-other ALIAS={KEY}-other\n"
    )
    host.request("bootstrap")
    assert not (home.user / "count").exists()
    output = output_of("mine; env")
    assert "found mine" in output and "MINE=two\nlines" in output
    assert KEY not in output
    assert "found mine" in output_of("mine")
    assert (home.user / "count").read_text() == "asked\n"


def test_a_hanging_profile_can_be_cancelled_and_is_then_given_up_on(docked, spawn_host, home, model):
    docked.write_text("echo $$ > ~/pid; sleep 100")
    impatient = "from yuuki_runtime.system import environment as e; e.PROBE_SECONDS = 1"
    host = spawn_host(command=[sys.executable, "-c", f"{impatient}; import yuuki_runtime.__main__", "serve"])
    host.new_session(mode="full")
    model.calls("shell", command="mine")
    run_id = host.submit("Run it")
    eventually((home.user / "pid").exists, "the profile to be read")
    shell = process_named_in(home.user / "pid")
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled" and is_gone(shell)
    model.calls("shell", command="mine").says("Done.")
    assert "found mine" in host.only("tool", runId=host.run("Again")["id"])["output"]


def test_the_hosts_variables_win_and_spare_the_probe(docked, home, output_of):
    docked.write_text("touch ~/asked")
    env = {
        "PATH": f"{home.user}/.local/bin:/usr/bin:/bin",
        "PYTHONPATH": "src",
        "TERM": "vt100",
        "DEEPSEEK_API_KEY": KEY,
    }
    assert output_of("mine; echo $PYTHONPATH $TERM $DEEPSEEK_API_KEY", env=env) == "found mine\nsrc vt100\n"
    assert not (home.user / "asked").exists()


@pytest.mark.skipif(sys.prefix == sys.base_prefix, reason="the tests do not run in a virtual environment")
def test_the_runtimes_virtualenv_is_not_the_commands(home, output_of):
    home.env |= {"PATH": f"{sys.prefix}/bin:/made/up:/usr/bin:/bin", "VIRTUAL_ENV": sys.prefix}
    assert output_of("echo $VIRTUAL_ENV $PATH") == "/made/up:/usr/bin:/bin\n"


@pytest.mark.parametrize("mode", ["ask", "auto", "full"])
@pytest.mark.mcp
def test_the_users_search_paths_reach_commands_hooks_and_servers(home, host, workspace, mode):
    own = f":{sys.prefix}/lib" if sys.prefix != sys.base_prefix else ""
    home.env |= {"PYTHONPATH": f"src:/made/up{own}", "PYTHONHASHSEED": "7", "UV": "/made/up/uv"}
    home.env |= {"LD_LIBRARY_PATH": f"/made/up/cuda{own}"}
    show = "echo $PYTHONPATH $PYTHONHASHSEED $UV $LD_LIBRARY_PATH"
    write(home.path / "hooks.json", hooks(PreToolUse=f"{show} > hook"))
    write(workspace / "show.sh", show)
    rules = {"allow": {"command": ["sh show.sh"], "tool": ["mcp__s__env"]}}
    host.new_session(mode=mode, mcpServers={"s": plain("s")}, rules=rules)
    expected = "src:/made/up 7 /made/up/cuda\n"
    assert call(host, "shell", command="sh show.sh")["output"] == expected
    # What runs outside the sandbox must not import what the model wrote.
    assert (workspace / "hook").read_text() == (expected if mode == "full" else expected.removeprefix("src:"))
    assert call(host, "mcp__s__env", name="PYTHONPATH")["output"] == (workspace / "hook").read_text().split()[0]


def test_what_runs_unasked_and_uncontained_loads_no_library_from_the_workspace(home, host, workspace):
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("it needs a loader that lists where it looks")
    subprocess.run(["git", "init", "-q"], cwd=workspace, env=home.env, check=True)
    home.env |= {"LD_LIBRARY_PATH": f"/made/up:{workspace}/lib:", "YUUKI_BWRAP": "/usr/bin/false"}
    host.new_session(mode="ask", env={"LD_DEBUG": "libs"})
    for command in "ls", "git status":
        output = call(host, "shell", command=command)["output"]
        assert "trying file=/made/up/" in output
        assert f"trying file={workspace}" not in output and "trying file=lib" not in output


def test_the_users_modules_stand_in_for_none_of_yuukis_own(home, host, model, tmp_path):
    for name in "genai_prices", "keyring", "httpx", "secrets":
        write(tmp_path / "project" / f"{name}.py", "raise SystemExit('not the library')")
    home.env["PYTHONPATH"] = str(tmp_path / "project")
    home.provider("deepseek", base_url=model.url)
    host.request("key.set", provider="deepseek", key=KEY)
    host.new_session(model="deepseek/deepseek-chat")
    model.says("Hello")
    assert host.run("Hi")["usage"]["cost"] > 0
