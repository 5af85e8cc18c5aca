"""However a command or the runtime ends, nothing that the command started lives on."""

import asyncio
import contextlib
import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support import PATIENCE
from tests.support.home import CHECKOUT, YUUKI
from tests.support.waiting import eventually, is_gone, process_named_in
from yuuki_runtime.system import supervisor as supervisor_module
from yuuki_runtime.system.processes import Launcher

# Each descendant ignores SIGTERM and SIGHUP, and writes its id once it has escaped as far as it is going to.
FAMILY = """
import os, signal, time

for number in signal.SIGTERM, signal.SIGHUP:
    signal.signal(number, signal.SIG_IGN)

def descend(name, escape=None, orphan=False):
    if child := os.fork():
        return orphan and os.waitpid(child, 0)
    if escape:
        escape()
    parent = os.getpid()
    if orphan and os.fork():
        os._exit(0)
    while orphan and os.getppid() == parent:
        time.sleep(0.01)
    with open(name, "w") as file:
        print(os.getpid(), file=file)
    time.sleep(100)
    os._exit(0)

descend("stubborn")
descend("own_session", os.setsid)
descend("orphan", orphan=True)
descend("orphan_in_own_group", os.setpgrp, orphan=True)
descend("daemon", os.setsid, orphan=True)
# This one goes at the first warning, and orphans the rest.
signal.signal(signal.SIGTERM, signal.SIG_DFL)
time.sleep(100)
"""
# Only a subreaper can trace a daemon, which has left both its session and its parent.
TRACEABLE = ["stubborn", "own_session", "orphan", "orphan_in_own_group"]
EVERYONE = [*TRACEABLE, "daemon"] if sys.platform == "linux" else TRACEABLE
COMMAND = f"{shlex.quote(sys.executable)} -I -S family.py & until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def family(workspace):
    """Waits for the descendants and returns them by name. Whichever survive the test are ended."""
    (workspace / "family.py").write_text(FAMILY)
    members = {}

    def gather():
        members.update((name, process_named_in(workspace / name)) for name in (*TRACEABLE, "daemon"))
        assert not any(map(is_gone, members.values()))
        return members

    yield gather
    for member in members.values():
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


@pytest.fixture
def start(host, model):
    def submit(**arguments):
        model.on("Run it").calls("shell", command=COMMAND, **arguments).says("Done.")
        host.new_session(mode="full")
        return host.submit("Run it")

    return submit


def survivors(members, names=EVERYONE):
    return [name for name in names if not is_gone(members[name])]


def supervisor_of(host):
    (supervisor,) = psutil.Process(host.process.pid).children()
    return supervisor


def test_a_cancel_ends_every_descendant_before_the_run_ends(host, start, family):
    run_id, members = start(), family()
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"
    assert not survivors(members)


def test_a_timeout_ends_every_descendant(host, start, family):
    run_id, members = start(timeout=2), family()
    host.ending(run_id)
    assert host.only("tool")["display"]["timedOut"]
    assert not survivors(members)


def test_a_command_that_returns_leaves_no_descendant(host, start, family, workspace):
    run_id, members = start(), family()
    (workspace / "go").touch()
    host.ending(run_id)
    assert host.only("tool")["status"] == "succeeded"
    assert not survivors(members)


@pytest.mark.parametrize(
    ("stop", "run_status", "call_status"),
    [
        pytest.param(lambda host: host.request("shutdown"), "cancelled", "cancelled", id="shutdown"),
        pytest.param(lambda host: host.kill(signal.SIGTERM), "interrupted", "cancelled", id="SIGTERM"),
        pytest.param(lambda host: host.close_stdout(), "interrupted", "cancelled", id="stdout closed"),
        pytest.param(lambda host: host.kill(), "interrupted", "unknown", id="SIGKILL"),
    ],
)
def test_the_end_of_the_runtime_ends_every_descendant(host, start, family, stop, run_status, call_status):
    start()
    members, supervisor = family(), supervisor_of(host)
    stop(host)
    host.wait()
    eventually(lambda: is_gone(supervisor), "the supervisor to end")
    assert not survivors(members)
    host.restart()
    host.open()
    assert (host.only("run")["status"], host.only("tool")["status"]) == (run_status, call_status)


def test_a_killed_host_takes_the_runtime_and_every_descendant_along(home, host, model, workspace, family, tmp_path):
    model.calls("shell", command=COMMAND)
    home.set(mode="full")
    script = """
import subprocess, sys
runtime = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
runtime.stdin.write(b'{"op":"run.start","text":"Run it"}\\n')
runtime.stdout.read()
"""
    with (tmp_path / "stderr").open("w") as stderr:
        command = [sys.executable, "-c", script, *YUUKI, "serve"]
        doomed = subprocess.Popen(command, cwd=workspace, env=home.env, stderr=stderr)
    try:
        members = family()
        (runtime,) = psutil.Process(doomed.pid).children()
    finally:
        doomed.kill()
        doomed.wait(PATIENCE)
    eventually(lambda: is_gone(runtime), "the runtime to end")
    assert not survivors(members)
    assert not (tmp_path / "stderr").read_text()
    host.open(host.request("session.list")["sessions"][0]["id"])
    assert (host.only("run")["status"], host.only("tool")["status"]) == ("interrupted", "cancelled")


def test_a_killed_supervisor_leaves_nothing_traceable_and_an_unknown_outcome(host, model, start, family):
    run_id, members = start(), family()
    supervisor_of(host).kill()
    host.until("tool", status="unknown")
    assert not survivors(members, TRACEABLE)
    host.ending(run_id)
    model.calls("shell", command="true").says("Done.")
    assert host.only("tool", runId=host.run("Another")["id"])["status"] == "succeeded"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGSTOP], ids=lambda n: n.name)
def test_a_stray_signal_does_not_keep_a_supervisor_from_its_job(host, start, family, number):
    run_id, members = start(), family()
    supervisor_of(host).send_signal(number)
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"
    assert host.only("tool")["status"] == "cancelled"
    assert not survivors(members)


@pytest.mark.skipif(sys.platform != "linux", reason="on a Mac, every other test here goes this way")
@pytest.mark.needs("cc")
def test_with_a_macs_process_calls_a_supervisor_ends_all_that_is_traceable(workspace, family, tmp_path, monkeypatch):
    library, script = tmp_path / "libproc.so", tmp_path / "portable_supervisor.py"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, CHECKOUT / "tests/shell/libproc.c"], check=True)
    script.write_text(
        f"import ctypes, sys; sys.path.append({os.path.dirname(supervisor_module.__file__)!r}); import supervisor\n"
        f"ctypes.CDLL({str(library)!r}, ctypes.RTLD_GLOBAL); sys.platform = 'darwin'\n"
        "sys.modules['subprocess'] = None; supervisor.HAS_PROC = False; supervisor.Supervisor().serve()"
    )
    monkeypatch.setattr(supervisor_module, "__file__", str(script))

    async def start_and_stop():
        with contextlib.closing(Launcher()) as launcher:
            async with launcher.start(["/bin/sh", "-c", COMMAND], str(workspace), {"PATH": os.defpath}):
                return family()

    assert not survivors(asyncio.run(start_and_stop()), TRACEABLE)


def test_a_command_stopped_before_its_supervisor_is_up_never_starts(workspace, tmp_path, monkeypatch):
    script = tmp_path / "slow_supervisor.py"
    script.write_text(
        f"import os, runpy, time\nwhile not os.path.exists({str(tmp_path / 'up')!r}): time.sleep(0.01)\n"
        f"runpy.run_path({supervisor_module.__file__!r}, run_name='__main__')"
    )
    monkeypatch.setattr(supervisor_module, "__file__", str(script))

    async def stop_at_once():
        with contextlib.closing(Launcher()) as launcher:
            async with launcher.start(["/bin/sh", "-c", ": > started; sleep 100"], str(workspace), {}) as child:
                asyncio.get_running_loop().call_soon((tmp_path / "up").touch)
                await child.stop()
                return await child.wait()

    assert asyncio.run(stop_at_once()).ended == 0
    assert not (workspace / "started").exists()


def test_fifty_sessions_leave_no_more_processes_or_descriptors_than_two(host, model):
    def use_sessions(count):
        for _ in range(count):
            model.calls("shell", command="true").says("Done.")
            host.new_session(mode="full")
            assert host.only("tool", runId=host.run("Run it")["id"])["status"] == "succeeded"
            host.request("session.close", sessionId=host.session_id)

    def held():
        runtime = psutil.Process(host.process.pid)
        family = [runtime, *runtime.children(recursive=True)]
        return len(family), sum(member.num_fds() for member in family)

    use_sessions(2)
    processes, descriptors = held()
    use_sessions(48)
    eventually(lambda: held()[0] <= processes and held()[1] <= descriptors, "the counts to fall back")
