"""`yuuki daemon install` and `uninstall`, against stand-ins for `systemctl` and `launchctl`."""

import json
import plistlib
import sys
from pathlib import Path

import pytest

# It starts the daemon from the installed file, with no variables but that file's, as a real manager would.
STAND_IN = """
import os, plistlib, shlex, subprocess, sys
from pathlib import Path

here, words = Path(sys.argv[0]).parent, [word for word in sys.argv[1:] if word != "--user"]
action, loaded, started = words[0], here / "loaded", here / "started"
if (here / f"fail-{action}").exists():
    sys.exit("The stand-in refuses.")
if action == "cat" or (action == "print" and words[1].count("/") == 2):
    sys.exit(not loaded.exists())
if action == "bootstrap" or (action == "enable" and words[1].startswith("/")):
    loaded.write_text(words[-1])
if action == "bootstrap":
    agent = plistlib.loads(Path(loaded.read_text()).read_bytes())
    command, env = agent["ProgramArguments"], agent["EnvironmentVariables"]
if action == "start":
    lines = [line.replace("%%", "%").partition("=") for line in Path(loaded.read_text()).read_text().splitlines()]
    (command,) = (shlex.split(value.replace("$$", "$")) for key, _, value in lines if key == "ExecStart")
    env = dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")
if action in ("bootstrap", "start") and not (here / "dud").exists():
    env["HOME"] = os.environ["HOME"]
    daemon = subprocess.Popen(command, env=env, cwd="/", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if b"Listening" in daemon.stderr.readline():
        started.touch()
if action in ("bootout", "stop") and started.exists():
    started.unlink()
    subprocess.run([sys.executable, "-m", "yuuki_runtime", "daemon", "stop"])
if action in ("bootout", "disable"):
    loaded.unlink()
"""
LAUNCHER = """
import sys
from yuuki_runtime.cli.daemon import managers, service
from yuuki_runtime.cli.main import main
service.MANAGER = getattr(managers, sys.argv.pop(1))
service.START_SECONDS = 0
main()
"""
ODD = """家 100% $HOME "it's" \\n"""


@pytest.fixture
def stand_ins(tmp_path, home):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in "systemctl", "launchctl":
        (folder / name).write_text(f"#!{sys.executable} -S\n{STAND_IN}")
        (folder / name).chmod(0o755)
    # Nothing else is on it, so the machine's own manager is out of reach.
    home.env["PATH"] = str(folder)
    return folder


@pytest.fixture(params=["Systemd", "Launchd"])
def daemon(request, monkeypatch, cli, stand_ins):
    monkeypatch.setattr("tests.support.cli.YUUKI", [sys.executable, "-c", LAUNCHER, request.param])
    yield lambda *arguments, **options: cli("daemon", *arguments, **options)
    cli("daemon", "stop")


def installed(home):
    return [path for pattern in ("*.service", "*.plist") for path in home.user.rglob(pattern)]


def pid_of(daemon):
    return json.loads(daemon("status", "--json").stdout or "{}").get("pid")


def test_a_service_for_an_odd_home_starts_stays_through_a_second_install_and_goes(daemon, home, tmp_path):
    home.env |= {"YUUKI_HOME": str(tmp_path / ODD), "DEEPSEEK_API_KEY": "made-up-key"}
    printed = daemon("install", "--print").stdout
    assert not installed(home) and "made-up-key" not in printed

    said, pid = daemon("install").stdout, pid_of(daemon)
    assert f"running as process {pid}" in said
    assert [path.read_text() for path in installed(home)] == [printed]
    assert daemon("install").code == 0 and pid_of(daemon) == pid

    assert "No service" in daemon("uninstall", env={"YUUKI_HOME": str(home.path)}).stdout
    assert "has stopped" in daemon("uninstall").stdout
    assert not installed(home) and pid_of(daemon) is None


def test_a_daemon_that_the_service_did_not_start_is_left_alone(daemon, home):
    pid = json.loads(daemon("start", "--json").stdout)["pid"]
    assert f"process {pid}, goes on undisturbed" in daemon("install").stdout
    assert f"still running, as process {pid}" in daemon("uninstall").stdout
    assert not installed(home)


def test_a_failure_is_explained_and_leaves_nothing_half_done(daemon, home, stand_ins, tmp_path):
    def fails(why, action="install", **options):
        finished = daemon(action, **options)
        assert finished.code and why in finished.stderr, finished

    fails("cannot be run", env={"PATH": str(tmp_path)})
    fails("not plain UTF-8", env={"XDG_DATA_HOME": "/a\nExecStartPre=false"})
    (stand_ins / "dud").touch()
    fails("did not start the daemon")
    assert not installed(home) and not (stand_ins / "loaded").exists()

    (stand_ins / "dud").unlink()
    daemon("install")
    daemon("stop")
    before = [path.read_bytes() for path in installed(home)]
    for action in "start", "stop", "bootout":
        (stand_ins / f"fail-{action}").touch()
    fails("The stand-in refuses", env={"LANG": "zh_CN.UTF-8"})
    fails("is still there", "uninstall")
    assert [path.read_bytes() for path in installed(home)] == before != []


def test_the_files_restart_only_after_a_failure_and_spare_the_supervisors(daemon):
    printed = daemon("install", "--print").stdout
    if printed.startswith("<?xml"):
        agent = plistlib.loads(printed.encode())
        assert agent["KeepAlive"] == {"SuccessfulExit": False} and agent["AbandonProcessGroup"]
    else:
        assert {"Restart=on-failure", "KillMode=process"} <= set(printed.splitlines())


def test_a_file_that_was_edited_by_hand_is_copied_before_it_is_replaced_or_removed(daemon, home):
    assert "copy" not in daemon("install").stdout + daemon("install").stdout
    (file,) = installed(home)
    for action in "install", "uninstall":
        file.write_text(edited := file.read_text().replace("\n", "\n" * len(action), 1))
        copy = daemon(action).stdout.partition("a copy of it is in ")[2].partition(".bak")[0]
        assert Path(f"{copy}.bak").read_text() == edited
