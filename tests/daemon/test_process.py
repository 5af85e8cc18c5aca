"""Starting, stopping and replacing the daemon."""

import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from tests.support import steps
from tests.support.waiting import eventually, is_gone, process_named_in
from yuuki_runtime.config.folders import find_folders

STATUS = '{"op":"daemon.status"}\n'


def of_version(version, *args):
    patched = f"import yuuki_runtime as y; y.__version__ = {version!r}; from yuuki_runtime.cli.main import main; main()"
    return [sys.executable, "-c", patched, *args]


def test_start_status_and_stop_can_each_be_repeated(cli, daemon):
    assert (cli("daemon", "status").code, cli("daemon", "stop").code) == (3, 0)
    state = daemon("start")
    assert daemon("start") == daemon("status") == state
    assert stat.S_IMODE(os.stat(state["socket"]).st_mode) == 0o600
    assert str(state["pid"]) in cli("daemon", "run").stderr
    process = daemon.process
    assert cli("daemon", "stop").code == 0
    assert not os.path.exists(state["socket"]) and cli("daemon", "status").code == 3
    eventually(lambda: is_gone(process), "the daemon to end")


@pytest.mark.cold_start
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_daemon_is_no_bare_fork_in_which_a_macs_frameworks_would_crash(cli, daemon):
    assert cli("daemon", "start").code == 0
    flags = int(Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(") ")[2].split()[6])
    forked_without_exec = 0x40
    assert not flags & forked_without_exec


def test_hosts_that_start_together_share_one_daemon(cli, daemon):
    started = [cli.start("connect") for _ in range(6)]
    answers = [cli.finish(process, STATUS.encode()).lines[0]["result"]["pid"] for process in started]
    assert set(answers) == {daemon.process.pid}


@pytest.mark.parametrize(("number", "call"), [(signal.SIGTERM, "cancelled"), (signal.SIGKILL, "unknown")])
def test_when_the_daemon_ends_so_do_its_commands_and_the_next_one_tells_the_truth(host, model, workspace, number, call):
    model.calls("shell", command="sleep 100 & echo $! > pid; wait")
    host.new_session(mode="full")
    host.submit("Wait")
    grandchild = process_named_in(workspace / "pid")
    assert host.kill(number) == 1 and "daemon has stopped" in host.stderr
    eventually(lambda: is_gone(grandchild), "the command to end")
    host.stop()
    host.open()
    assert (host.only("run")["status"], host.only("tool")["status"]) == ("interrupted", call)


def test_a_deleted_socket_is_made_again_by_the_same_daemon(cli, daemon):
    state = daemon("start")
    os.unlink(state["socket"])
    assert cli("connect", input=STATUS).lines[0]["result"]["pid"] == state["pid"]
    os.unlink(state["socket"])
    assert daemon("status")["pid"] == state["pid"]


def test_a_home_too_long_for_a_socket_works(cli, tmp_path):
    env = {"YUUKI_HOME": str(tmp_path / ("很长的名字" * 10))}
    try:
        assert cli("connect", input=STATUS, env=env).lines[0]["type"] == "reply"
    finally:
        assert cli("daemon", "stop", env=env).code == 0


def test_a_daemon_that_cannot_start_says_why(cli, tmp_path):
    (tmp_path / "file").touch()
    finished = cli("connect", input=STATUS, env={"YUUKI_HOME": str(tmp_path / "file" / "home")})
    assert finished.code == 1 and "Not a directory" in finished.stderr and not finished.stdout


@pytest.mark.cold_start
def test_a_package_in_the_hosts_folder_is_not_run_as_the_daemon(daemon, home, workspace):
    (workspace / "yuuki_runtime").mkdir()
    (workspace / "yuuki_runtime" / "__init__.py").write_text("open('ran', 'w')")
    command = [sys.executable, "-P", "-m", "yuuki_runtime", "daemon", "start"]
    subprocess.run(command, cwd=workspace, env=home.env, check=True, capture_output=True)
    assert not (workspace / "ran").exists()


@pytest.mark.cold_start
def test_an_older_daemon_gives_way_only_when_it_is_idle(spawn_host, home, model):
    with subprocess.Popen(of_version("0.0.9", "daemon", "run"), env=home.env, stderr=subprocess.PIPE) as old:
        try:
            old.stderr.readline()
            gate = model.holds(then=[steps.text("Done")])
            its_own = spawn_host(command=of_version("0.0.9", "connect"))
            run_id = its_own.submit("Work")
            newer = spawn_host()
            assert newer.request("bootstrap")["version"] == "0.0.9" and "yuuki daemon stop" in newer.stderr
            gate.release()
            assert its_own.ending(run_id)["status"] == "completed"
            its_own.stop()
            newer.stop()
            assert newer.request("bootstrap")["version"] != "0.0.9"
            assert old.wait() == 0
            assert its_own.request("bootstrap")["version"] != "0.0.9"
        finally:
            old.kill()


@pytest.mark.cold_start
def test_connect_imports_almost_nothing(daemon, home):
    daemon("start")
    script = "from yuuki_runtime.cli.main import main; main()"
    command = [sys.executable, "-S", "-X", "importtime", "-c", f"import os; {script}", "connect"]
    done = subprocess.run(command, env=home.env, input=STATUS, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["type"] == "reply"
    imported = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    later = {name for name in imported[imported.index("os") + 1 :] if not name.startswith("yuuki_runtime")}
    if not (home.path / "daemon.sock").exists():
        # The scratch folder's path is too long, as on a Mac, so the socket is named by a digest.
        later -= {"hashlib", "_hashlib", "_blake2"}
    assert later <= {"gc", "_socket", "select", "__future__", "contextvars", "_contextvars"}


@pytest.mark.parametrize("xdg", [None, "", "relative", "/elsewhere"])
@pytest.mark.parametrize(("platform", "library"), [("linux", "unix.Unix"), ("darwin", "macos.MacOS")])
def test_the_folders_are_the_platforms_usual_ones(monkeypatch, tmp_path, xdg, platform, library):
    module, name = library.split(".")
    usual = getattr(__import__(f"{platformdirs.__name__}.{module}", fromlist=[name]), name)("yuuki")
    env = {"HOME": str(tmp_path)} | ({} if xdg is None else {"XDG_CONFIG_HOME": xdg, "XDG_DATA_HOME": xdg + "2"})
    monkeypatch.setattr(os, "environ", env)
    monkeypatch.setattr(sys, "platform", platform)
    assert tuple(map(Path, find_folders())) == (usual.user_config_path.resolve(), usual.user_data_path.resolve())


@pytest.mark.stdio_only
def test_a_runtime_that_is_no_daemon_says_so(spawn_host):
    host = spawn_host(transport="stdio")
    assert host.refused("daemon.status")["code"] == "no_daemon"
    assert "device.pair" not in host.request("bootstrap")["capabilities"]
