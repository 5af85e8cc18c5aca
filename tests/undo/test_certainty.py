"""Which changes a default rewind takes back, when the user works while a command runs."""

import shlex
import signal
import sys
import time

import pytest

from tests.sandbox.conftest import SHOW_PYTHON
from tests.support.waiting import eventually, is_gone, process_named_in
from tests.undo.conftest import Agent, edit, last_heartbeat, shell, tree

PYTHON = shlex.quote(sys.executable)
# No snapshot holds these two files, and the command waits between them.
WAIT = "echo $$ >.tox/started; until [ -e .tox/go ]; do sleep 0.01; done"
# A command that speaks of a debugger is not traced, like every command on macOS.
UNTRACED = " # gdb"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has a trace")


@pytest.fixture(params=["", UNTRACED], ids=["traced", "words"])
def ending(request):
    return request.param


@pytest.fixture(autouse=True)
def project(user):
    user("git init -q; echo a >a.txt; echo b >b.txt; mkdir -p src/deep; echo x >src/x.py; echo y >src/deep/y.py")
    user("mkdir .tox; echo .tox >.git/info/exclude; git add .; git commit -qm First")


@pytest.fixture
def traced(agent, home, host):
    """Unless it has the sandbox, only root can trace."""
    home.set(mode="auto")
    agent.does(shell("touch .tox/probe"))
    if not host.records("tool")[-1]["display"].get("sandboxed"):
        pytest.skip("This machine has no sandbox")


def files(workspace):
    """The sandbox tidies `.git` after a run has ended, so a walk in there would race with it."""
    return tree(workspace, without=(".git", ".tox"))


def begin(host, model, workspace, *calls):
    model.responds(*calls)
    model.says("Done.")
    run_id = host.submit("Do it")
    eventually((workspace / ".tox/started").exists, "the command")
    return run_id


def finish(host, workspace, run_id):
    (workspace / ".tox/go").touch()
    assert host.ending(run_id)["status"] == "completed"


def gaps(result):
    return {item["reason"] for item in result["notUndone"]}


def test_what_the_user_saves_during_a_command_stays(agent, host, model, user, workspace, ending):
    run_id = begin(host, model, workspace, edit("a.txt", "a", "agent"), shell(WAIT + ending))
    user("echo mine >b.txt; echo mine >notes.md; rm src/x.py")
    finish(host, workspace, run_id)
    result = agent.rewind()
    assert (result["restored"], result["uncertain"]) == (["a.txt"], ["b.txt", "notes.md", "src/x.py"])
    assert (workspace / "b.txt").read_text() == (workspace / "notes.md").read_text() == "mine\n"


@pytest.mark.parametrize(
    "command",
    [
        "sed -i.bak s/a/b/ a.txt && rm a.txt.bak; echo x >>b.txt; mkdir -p n/e; echo y | tee n/e/w; chmod +x src/*.py",
        "rm -r src; ln -s a.txt link",
        "mv src lib; mv a.txt b.txt; touch lib/new",
        "cp -R src copy; cp a.txt src; chmod -R g+w src/deep",
        "find . -name '*.py' -delete",
        "(cd src && rm x.py && cd deep && echo z >>y.py)",
        "git rm -q a.txt; git mv src lib",
    ],
)
def test_what_the_words_name_goes_back(agent, host, model, user, workspace, ending, command):
    before = files(workspace)
    run_id = begin(host, model, workspace, shell(f"{command}; {WAIT}{ending}"))
    user("echo mine >notes.md")
    finish(host, workspace, run_id)
    assert agent.rewind()["uncertain"] == ["notes.md"]
    user("rm notes.md")
    assert files(workspace) == before


@pytest.mark.parametrize(
    "command", ["mv src lib", "cp -R src lib", "rm -r lib; mkdir lib", "mkdir lib; chmod -R g+w lib"]
)
def test_below_a_named_folder_the_users_file_stays(agent, host, model, user, workspace, ending, command):
    run_id = begin(host, model, workspace, shell(f"{command}; {WAIT}{ending}"))
    user("echo mine >lib/mine.py")
    finish(host, workspace, run_id)
    assert "lib/mine.py" in agent.rewind()["uncertain"] and (workspace / "lib/mine.py").exists()


def test_a_name_that_a_cd_leaves_in_doubt_is_not_taken_for_the_users(agent, host, model, user, workspace, ending):
    user("echo b >src/b.txt")
    run_id = begin(host, model, workspace, shell(f"(cd src; echo agent | tee b.txt x.py >b.txt); {WAIT}{ending}"))
    user("echo mine >b.txt")
    finish(host, workspace, run_id)
    assert "b.txt" in agent.rewind()["uncertain"] and (workspace / "b.txt").read_text() == "mine\n"


def test_what_git_checks_out_goes_back_without_a_trace(agent, host, model, user, workspace):
    user("git checkout -qb other; git rm -qr src; mkdir new; echo n >new/n; echo 2 >a.txt; git add .; git commit -qm 2")
    user("git checkout -q -")
    before = files(workspace)
    run_id = begin(host, model, workspace, shell(f"git checkout -q other; {WAIT}{UNTRACED}"))
    user("echo mine >b.txt")
    finish(host, workspace, run_id)
    assert agent.rewind()["uncertain"] == ["b.txt"]
    user("echo b >b.txt")
    assert files(workspace) == before


def test_a_command_that_stages_the_users_file_does_not_make_it_its_own(agent, host, model, user, workspace):
    run_id = begin(host, model, workspace, shell(f"git checkout -qb other; {WAIT}; git add -A{UNTRACED}"))
    user("echo mine >b.txt")
    finish(host, workspace, run_id)
    assert agent.rewind()["uncertain"] == ["b.txt"]


def test_a_formatter_owns_changes_of_layout_below_its_folder(agent, host, model, user, workspace):
    user("""printf '#!/bin/sh\\necho "( x )" >src/x.py' >.tox/black; chmod +x .tox/black""")
    run_id = begin(host, model, workspace, shell(f".tox/black .; {WAIT}{UNTRACED}"))
    user("echo mine >>src/deep/y.py")
    finish(host, workspace, run_id)
    result = agent.rewind()
    assert (result["restored"], result["uncertain"]) == (["src/x.py"], ["src/deep/y.py"])


def test_after_a_kill_only_what_the_words_had_done_goes_back(agent, home, host, model, user, workspace):
    user("mkdir ../photos; echo cat >../photos/cat.jpg")
    begin(host, model, workspace, shell(f"echo agent >a.txt; {WAIT}; rm -r src; echo late >b.txt"))
    command = process_named_in(workspace / ".tox/started")
    written = (workspace / "a.txt").stat().st_ctime_ns
    eventually(lambda: last_heartbeat(home) > written, "a heartbeat")
    host.kill()
    eventually(lambda: is_gone(command), "the command's end")
    let_the_clock_tick()
    user("mv ../photos .; rm src/x.py; echo mine >b.txt")
    host.restart()
    assert agent.rewind()["restored"] == ["a.txt"]
    assert (workspace / "photos/cat.jpg").exists() and not (workspace / "src/x.py").exists()
    assert (workspace / "b.txt").read_text() == "mine\n"


def test_what_a_command_did_just_before_a_kill_goes_back(agent, home, host, model, user, workspace, ending):
    begin(host, model, workspace, shell(f"echo agent >>a.txt; {WAIT}; echo late >b.txt{ending}"))
    host.kill()
    eventually(lambda: list(home.path.rglob("ending-*")), "the supervisor's report")
    let_the_clock_tick()
    user("echo mine >b.txt")
    host.restart()
    assert agent.rewind()["restored"] == ["a.txt"]
    assert (workspace / "b.txt").read_text() == "mine\n" and not list(home.path.rglob("ending-*"))


@pytest.mark.parametrize("command", ["rm a.txt", "mv src 书", "mv a.txt 书", "rm -r src", "find . -name 'a.*' -delete"])
def test_after_a_kill_what_the_words_removed_comes_back(agent, home, host, model, user, workspace, command):
    home.set(mode="auto")
    before = files(workspace)
    begin(host, model, workspace, shell(f"{command}; {WAIT}; echo late >b.txt"))
    processes, done = host.runtime.children(recursive=True), time.time_ns()
    eventually(lambda: last_heartbeat(home) > done, "a heartbeat")
    host.kill()
    eventually(lambda: all(map(is_gone, processes)), "the command's end")
    let_the_clock_tick()
    user("rm b.txt")
    host.restart()
    agent.rewind()
    del before["b.txt"]
    assert files(workspace) == before


def let_the_clock_tick():
    """Files are dated by a coarse clock, and a trace takes a moment to see that one was closed."""
    time.sleep(0.1)


def test_an_edit_while_the_runtime_is_suspended_stays(agent, host, model, user, workspace, ending):
    run_id = begin(host, model, workspace, shell(f"echo agent | tee a.txt b.txt; {WAIT}{ending}"))
    command = process_named_in(workspace / ".tox/started")
    host.runtime.suspend()
    try:
        (workspace / ".tox/go").touch()
        eventually(lambda: is_gone(command), "the command's end")
        let_the_clock_tick()
        user("echo mine >b.txt")
    finally:
        host.runtime.resume()
    host.ending(run_id)
    result = agent.rewind()
    assert (result["restored"], result["uncertain"]) == (["a.txt"], ["b.txt"])


AROUND_SNAPSHOTS = """
import os, pathlib, time
from yuuki_runtime.cli.main import main
from yuuki_runtime.undo.snapshots import Snapshots
refresh = Snapshots.refresh
async def then_the_user_saves(*arguments):
    await refresh(*arguments)
    time.sleep(0.02)
    pathlib.Path({path!r}).write_text("mine")
async def dies(*arguments):
    import asyncio
    await asyncio.sleep(0.3)
    os.kill(os.getpid(), 9)
Snapshots.{replaced} = {by}
main()
"""


def test_an_edit_during_the_snapshot_before_stays(home, spawn_host, model, workspace, ending):
    home.set(mode="full")
    script = AROUND_SNAPSHOTS.format(path=str(workspace / "b.txt"), replaced="refresh", by="then_the_user_saves")
    agent = Agent(spawn_host(command=[sys.executable, "-c", script, "serve"]), model)
    agent.does(shell("echo agent | tee -a a.txt b.txt" + ending))
    result = agent.rewind()
    assert (result["restored"], result["uncertain"]) == (["a.txt"], ["b.txt"])


@pytest.mark.parametrize(("code", "status"), [(0, "succeeded"), (3, "failed")])
def test_a_kill_during_the_snapshot_after_keeps_the_result(agent, host, spawn_host, model, code, status):
    script = AROUND_SNAPSHOTS.format(path="", replaced="settle", by="dies")
    dying = spawn_host(command=[sys.executable, "-c", script, "serve"])
    model.responds(shell(f"echo agent | tee a.txt; exit {code}"))
    dying.submit("Do it")
    assert dying.wait() == -signal.SIGKILL
    host.open(dying.session_id, after=0)
    call = host.only("tool")
    assert (call["status"], call["display"]["exitCode"]) == (status, code)
    assert call["output"] == "agent" + "\n[Exit status 3]" * bool(code)
    assert agent.rewind()["restored"] == ["a.txt"]


@on_linux
def test_a_kill_during_the_snapshot_after_keeps_the_trace(traced, agent, host, spawn_host, model, workspace):
    script = AROUND_SNAPSHOTS.format(path="", replaced="settle", by="dies")
    dying = spawn_host(command=[sys.executable, "-c", script, "serve"])
    (workspace / "make.sh").write_text("echo agent >a.txt; rm b.txt")
    model.responds(shell("sh make.sh"))
    dying.submit("Do it")
    assert dying.wait() == -signal.SIGKILL
    host.open(dying.session_id, after=0)
    result = agent.rewind()
    assert (result["restored"], result.get("uncertain", [])) == (["a.txt", "b.txt"], [])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sed -i.bak s/a/b/ a.txt", set()),
        ("git checkout -qb other", {"git"}),
        ("git mv a.txt c.txt", {"git"}),
        ("git rm -q --cached a.txt", {"git"}),
        ("echo 2 >a.txt; git add a.txt; /usr/bin/env true", {"git", "outside"}),
        ("touch -t 200101010000 a.txt; git status; git update-index --refresh", set()),
        ("touch ~/../elsewhere; /usr/bin/env true", {"outside"}),
    ],
)
def test_only_what_may_be_left_is_declared(agent, command, expected):
    agent.does(shell(command))
    assert gaps(agent.rewind()) == expected


def test_a_command_says_what_it_destroyed_for_good(agent, host, user):
    user("echo KEY=made-up >.env; echo KEY=made-up >.env.local")
    agent.does(shell("mv .env.local .env.moved"), shell("mv .env.moved .env.back; rm .env a.txt"))
    told = "[Undo has no copy of what was removed or overwritten during this command: .env.]"
    assert [call["output"] for call in host.records("tool")] == ["", told]


GENERATOR = """
import os, pathlib, shutil, threading
os.makedirs("gen/deep")
threads = [threading.Thread(target=pathlib.Path(f"gen/deep/{n}").write_text, args=("x",)) for n in range(20)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
with open("gen/tmp", "w") as file:
    os.replace("gen/tmp", "a.txt")
    file.write("replaced")
os.rename("gen", "out"), os.rename("src", "out/src"), shutil.rmtree("out/src/deep")
os.symlink("b.txt", "link"), os.link("a.txt", "hard"), os.chmod("link", 0o700)
"""


@on_linux
def test_a_trace_shows_what_a_generator_did(agent, traced, host, model, user, workspace):
    (workspace / ".tox/generate.py").write_text(GENERATOR)
    before = files(workspace)
    run_id = begin(host, model, workspace, shell(f"{PYTHON} .tox/generate.py; {WAIT}"))
    user("echo mine >notes.md")
    finish(host, workspace, run_id)
    result = agent.rewind()
    assert result["uncertain"] == ["notes.md"] and not result["notUndone"]
    user("rm notes.md")
    assert files(workspace) == before


@on_linux
def test_a_trace_sees_a_save_before_or_after_the_commands_own(agent, traced, host, model, user, workspace):
    run_id = begin(host, model, workspace, shell(f"echo 1 | tee a.txt src/x.py; {WAIT}; echo 2 >>b.txt; mv mine moved"))
    let_the_clock_tick()
    user("echo mine >>a.txt; echo mine >>b.txt; echo mine >mine")
    finish(host, workspace, run_id)
    result = agent.rewind()
    assert (result["restored"], result["uncertain"]) == (["src/x.py"], ["a.txt", "b.txt", "moved"])


@on_linux
def test_what_a_trace_shows_to_be_the_users_is_not_counted(agent, traced, host, model, user, workspace):
    user("echo '*.local' >>.git/info/exclude")
    run_id = begin(host, model, workspace, shell(f"echo 1 >>a.txt; echo 1 >its.local; {WAIT}"))
    user("echo mine >b.txt; echo mine >my.local")
    finish(host, workspace, run_id)
    assert host.ending(run_id)["changes"] == {"files": 2, "added": 1, "removed": 0}
    listed = host.request("session.diff", sessionId=host.session_id)["files"]
    assert [file["certain"] for file in listed if file["path"] == "b.txt"] == [False]
    result = agent.rewind()
    assert result["uncertain"] == ["b.txt"] and [x["path"] for x in result["notUndone"]] == ["its.local"]


DEBUGS = """
import ctypes, os
if not os.fork():
    os._exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0))
exit(bool(os.wait()[1]))
"""
INTERRUPTED = """
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
for number in range(500):
    os.mkdir("folder"), os.rename("folder", f"folder{number}")
signal.setitimer(signal.ITIMER_REAL, 0)
"""


@on_linux
def test_signals_neither_fail_a_traced_call_nor_go_astray(agent, traced, home, host, workspace):
    home.set(sandbox=SHOW_PYTHON)
    stops = "sleep 9 & kill -STOP $!; kill -CONT $!; kill $!; wait $!; echo $?; yes | head -1"
    agent.does(shell(f"{PYTHON} -c {shlex.quote(INTERRUPTED)} && {{ {stops}; }} 2>/dev/null"))
    assert host.records("tool")[-1]["output"] == "143\ny\n"
    assert not agent.rewind()["uncertain"] and not list(workspace.glob("folder*"))


@on_linux
def test_a_command_that_debugs_is_told_why_it_failed_and_works_the_next_time(agent, traced, home, host):
    home.set(sandbox=SHOW_PYTHON)
    debugs = shell(f"{PYTHON} -c {shlex.quote(DEBUGS)}")
    agent.does(debugs, debugs)
    first, second = host.records("tool")[-2:]
    assert "run it again" in first["output"] and (second["output"], second["status"]) == ("", "succeeded")


@on_linux
def test_a_cancel_ends_a_traced_command_whose_supervisor_is_stopped(agent, traced, host, model, workspace):
    run_id = begin(host, model, workspace, shell(f"{WAIT}; while :; do echo x >a.txt; done"))
    for child in host.runtime.children():
        child.suspend()
    (workspace / ".tox/go").touch()
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"


@pytest.mark.parametrize("user_saved", [False, True])
def test_an_edit_may_follow_the_models_own_command_but_not_the_users_save(host, model, workspace, user_saved):
    (workspace / "a.txt").write_text("one\ntwo\n")
    host.new_session(mode="full")
    model.calls("read_file", path="a.txt").says("Read.")
    host.run("Read it")
    if user_saved:
        (workspace / "a.txt").write_text("one\ntwo\nmine\n")
    model.calls("shell", command="echo three >>a.txt").calls("edit_file", path="a.txt", old_text="two", new_text="2")
    model.calls("write_file", path="a.txt", content="").says("Done.")
    host.run("Change it")
    edit, overwrite = host.records("tool")[-2:]
    assert (edit["status"], overwrite["status"]) == ("failed" if user_saved else "succeeded", "failed")
    assert (workspace / "a.txt").read_text() == ("one\ntwo\nmine\nthree\n" if user_saved else "one\n2\nthree\n")
