"""Snapshots rely on git's blobs and on file events, and stay right where those fall short."""

import os
import random
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.store import saved_contents
from tests.support.waiting import eventually
from tests.undo.conftest import Agent, reasons, shell, tree
from yuuki_runtime.store.undo import State
from yuuki_runtime.undo import states

# Git trusts only what is older than its index.
COMMIT = "sleep 0.02; git add -A; git commit -qm start"
CHECK_OUT = f"{COMMIT}; rm f; git checkout -q f; sleep 0.02; git status -s >/dev/null; touch .git/index"
WARM_UP = shell("echo x >>log")


def files(root):
    return {path: state for path, state in tree(root).items() if ".git" not in Path(path).parts}


def rows(home, table):
    with closing(sqlite3.connect(home.path / "yuuki.db")) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_a_file_that_git_holds_is_copied_only_once_it_changes(agent, home, user, workspace):
    user(f"git init -q; echo stays >stays; echo goes >goes; chmod 640 goes; ln -s stays link; {COMMIT}")
    before = files(workspace)
    agent.does(shell("rm goes link"))
    assert rows(home, "undo_contents") == 2

    user("rm -rf .git")
    agent.rewind(all=True)
    assert files(workspace) == before


@pytest.mark.parametrize(
    "setup",
    [
        pytest.param(rf"git config core.autocrlf true; printf 'a\nb\n' >f; {CHECK_OUT}", id="autocrlf"),
        pytest.param(
            rf"git config core.autocrlf true; printf 'a\nb\n' >f; {CHECK_OUT}; git config core.autocrlf false",
            id="autocrlf switched off since",
        ),
        pytest.param(rf"echo 'f text' >.gitattributes; printf 'a\r\nb\n' >f; {COMMIT}", id="text"),
        pytest.param(f"echo 'f ident' >.gitattributes; echo '$Id$' >f; {CHECK_OUT}", id="ident"),
        pytest.param(
            f"echo 'f filter=up' >.gitattributes; git config filter.up.clean 'tr a-z A-Z'; echo abc >f; {COMMIT}",
            id="a filter that keeps the size",
        ),
        pytest.param(
            rf"echo 'f working-tree-encoding=UTF-16LE' >.gitattributes; printf 'a\0\x2d\x4e' >f; {COMMIT}",
            id="an encoding that keeps the size",
        ),
        pytest.param(f"echo a >f; {COMMIT}; git update-index --assume-unchanged f; echo b >f", id="assume-unchanged"),
        pytest.param(f"echo a >f; {COMMIT}; git update-index --skip-worktree f; echo b >f", id="skip-worktree"),
        pytest.param(f"echo a >f; {COMMIT}; cp -p f ../t; echo b >f; touch -r ../t f", id="the same size and time"),
        pytest.param(
            f"echo a >f; {COMMIT}; rm -f .git/objects/$(git rev-parse :f | sed 's|..|&/|')", id="a missing blob"
        ),
        pytest.param(f"echo a >f; {COMMIT}; git replace :f $(echo b | git hash-object -w --stdin)", id="replaced"),
        pytest.param("echo a >f; git add -N f", id="intent to add"),
    ],
)
def test_a_file_comes_back_exactly_whatever_git_holds(agent, user, workspace, setup):
    user(f"git init -q; {setup}")
    before = files(workspace)
    agent.does(shell("rm f"))
    assert agent.rewind(all=True)["restored"] == ["f"]
    assert files(workspace) == before


def test_files_are_copied_once_the_user_has_removed_the_repository(agent, user, workspace):
    user(f"git init -q; mkdir d; echo 0 >d/f; {COMMIT}")
    agent.does(WARM_UP)
    user("rm -rf .git; git init -q")
    agent.does(shell("rm d/f"))
    agent.rewind(all=True)
    assert (workspace / "d/f").read_text() == "0\n"


def test_a_blob_that_a_command_has_destroyed_is_declared(agent, user, workspace):
    user(f"git init -q; echo 0 >f; {COMMIT}; echo 'rm -rf .git/objects/??; echo 1 >f' >../wreck")
    agent.does(shell("sh ../wreck"))
    assert reasons(agent.rewind(all=True))["f"] == "unreadable"
    assert (workspace / "f").read_text() == "1\n"


@pytest.mark.parametrize(
    "command",
    [
        "mv a/b a/c; mkdir -p a/b/deep; echo 2 | tee a/b/deep/f a/c/deep/f",
        "rm -r a; mkdir -p a/b/deep; echo 2 >a/b/deep/g",
        "mv ../elsewhere a/in; mv a/b ../out",
        "ln a/b/deep/f other/link; echo 2 >>other/link",
        "rm -r a/b; ln -s ../other a/b",
        "cd ..; cp -a $OLDPWD copy; mv $OLDPWD was; mv copy $OLDPWD; echo 2 >$OLDPWD/a/b/deep/f",
        pytest.param(
            f"{sys.executable} ../flood.py; echo 2 >a/b/deep/f",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="The queue is inotify's."),
            id="overflow",
        ),
    ],
)
def test_changes_that_no_event_names_are_found_and_so_are_later_ones(agent, user, workspace, command):
    user("mkdir -p a/b/deep other ../elsewhere/deep; echo 1 | tee a/b/deep/f other/f ../elsewhere/deep/f")
    (workspace.parent / "flood.py").write_text(FLOOD)
    agent.does(WARM_UP, WARM_UP)
    before = files(workspace)
    run_id = agent.does(shell(command))
    between = files(workspace)
    assert between != before

    agent.does(shell("for folder in $(find a -type d); do echo 3 >$folder/later; done"))
    agent.rewind(all=True)
    assert files(workspace) == between
    agent.rewind(run_id, all=True)
    assert files(workspace) == before


@pytest.mark.parametrize("setup", ["true", f"git init -q; {COMMIT}"], ids=["outside git", "in git"])
@pytest.mark.parametrize("seed", range(2))
def test_a_step_holds_just_the_paths_that_differ(agent, home, user, workspace, setup, seed):
    user(f"mkdir -p a/a/a b/b; echo 0 | tee a/a/a/f a/f b/b/f; {setup}")
    chance = random.Random(seed)
    forms = ["mkdir -p {}", "mv {} {}", "rm -r {}", "echo $RANDOM >{}/f", "echo x >{}", "cp -pR {} {}", "chmod 750 {}"]
    forms += ["mkdir -p {}", "mv {} ../out", "mv ../out {}"]

    def script():
        def path():
            return "/".join(chance.choices("ab", k=chance.randint(1, 3)))

        return f"{{ {'; '.join(x.format(path(), path()) for x in chance.choices(forms, k=8))}; }} 2>/dev/null || true"

    for _ in range(20):
        user(script())
        before = files(workspace)
        (workspace.parent / "script").write_text(script())
        agent.does(shell("bash ../script"))
        with closing(sqlite3.connect(home.path / "yuuki.db")) as db:
            stored = db.execute("SELECT path FROM undo_changes WHERE pos = (SELECT max(pos) FROM undo_steps)")
            assert {path.decode() for (path,) in stored} == {x for x, _ in before.items() ^ files(workspace).items()}


FLOOD = """
import os
for _ in range(int(open("/proc/sys/fs/inotify/max_queued_events").read())):
    os.utime("log"), os.utime("other/f")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the kinds of mounts.")
def test_a_file_system_without_events_is_scanned(home, spawn_host, model, user, workspace):
    home.set(mode="full")
    user("mkdir -p a/b; echo 1 >a/b/f")
    blind = "from yuuki_runtime.system import watch; watch.LOCAL_FILE_SYSTEMS.clear()\n"
    agent = Agent(spawn_host(command=[sys.executable, "-c", blind + MAIN, "serve"]), model)
    agent.does(WARM_UP, WARM_UP)
    agent.does(shell("echo 2 >a/b/f"))
    assert agent.rewind(all=True)["restored"] == ["a/b/f"]


MAIN = "from yuuki_runtime.cli.main import main; main()"


def test_past_the_limit_on_paths_the_user_is_told(home, spawn_host, model, user):
    home.set(mode="full")
    user("touch a b c")
    lower = "from yuuki_runtime.undo import survey; survey.MAX_PATHS = 2\n"
    host = spawn_host(command=[sys.executable, "-c", lower + MAIN, "serve"])
    agent = Agent(host, model)
    agent.does(shell("touch d"), shell("touch e"))
    assert "more than 2 paths" in host.only("notice")["text"]
    assert reasons(agent.rewind()) == {"touch d": "no_snapshot", "touch e": "no_snapshot"}


def test_outside_git_all_but_regenerable_and_secret_files_is_copied(agent, home, user, workspace):
    user("mkdir -p src node_modules/x; echo a >src/a; echo package >node_modules/x/i; echo made-up-secret >.env")
    agent.does(shell("rm -r src; mkdir __pycache__; touch new b.pyc __pycache__/c; echo 2 >node_modules/x/i"))
    result = agent.rewind(all=True)
    assert (result["restored"], result["removed"], reasons(result)) == (["src/a"], ["new"], {})
    assert set(saved_contents(home)) == {b"a\n", b""}


def test_ignored_files_come_back_unless_regenerable_and_tracked_ones_are_ordinary(agent, user, workspace):
    user(f"""git init -q; printf 'data\\ndist\\n*.log\\n' >.gitignore; mkdir data dist node_modules
        echo 0 | tee data/labels dist/out kept.log node_modules/patched; git add -f kept.log; {COMMIT}""")
    agent.does(WARM_UP)
    agent.does(shell("rm data/labels; echo 1 | tee dist/out kept.log node_modules/patched"))
    result = agent.rewind(all=True)
    assert (result["restored"], reasons(result)) == (["data/labels", "kept.log", "node_modules/patched"], {})


@pytest.mark.parametrize("apart", [False, True], ids=["one process", "two processes"])
def test_sessions_share_one_snapshot(agent, home, host, spawn_host, model, user, workspace, apart):
    user("mkdir a b; echo 0 | tee a/f b/f")
    first = host.new_session()
    agent.does(shell("echo 1 >a/f"))
    stored = rows(home, "undo_folders")
    other = spawn_host() if apart else host
    other.new_session()
    Agent(other, model).does(shell("echo 1 >b/f"))
    assert rows(home, "undo_folders") == stored == 3

    host.session_id = first
    agent.does(shell("echo 2 >b/f"))
    assert agent.rewind(all=True)["restored"] == ["b/f"]
    assert (workspace / "b/f").read_text() == "1\n"


def test_a_killed_command_is_covered_after_another_session_has_moved_the_snapshot_on(
    agent, host, model, user, workspace
):
    user(f"git init -q; echo 0 >tracked; {COMMIT}; echo 0 >loose")
    before = files(workspace)
    model.responds(shell("echo 1 | tee tracked loose; touch ../started; sleep 60"))
    host.submit("Do it")
    killed = host.session_id
    eventually((workspace.parent / "started").exists, "the command")
    host.kill(signal.SIGKILL)
    host.restart()
    other = host.new_session()
    agent.does(shell("touch ../elsewhere"))
    host.request("session.delete", sessionId=other)

    host.request("session.rewind", sessionId=killed, all=True)
    assert files(workspace) == before


def test_a_command_that_was_cut_off_in_store_format_7_is_covered(agent, home, host, user, workspace):
    user("git init -q; mkdir d cache; echo cache >.gitignore; echo 0 | tee d/f same cache/c")
    before, changed = files(workspace), workspace / "d/f"
    old = [(path, states.look(str(workspace / path))) for path in (".gitignore", "d", "d/f", "same")]
    old.append(("cache", State("ignored", 0, bytes(8))))
    agent.does(shell("echo 1 | tee d/f new"))
    host.stop()
    with closing(sqlite3.connect(home.path / "yuuki.db")) as db, db:
        for table in "undo_snapshots", "undo_holds", "undo_folders", "undo_copies", "undo_changes":
            db.execute(f"DELETE FROM {table}")
        db.execute("UPDATE undo_steps SET alive = ?", (changed.stat().st_ctime_ns + 10**9,))
        own = ((host.session_id, path.encode(), *state) for path, state in old)
        db.executemany("INSERT INTO undo_files VALUES (?, ?, ?, ?, ?, 1, 1)", own)

    result = agent.rewind(all=True)
    assert (result["restored"], result["removed"], reasons(result)) == (["d/f"], ["new"], {})
    assert files(workspace) == before and not rows(home, "undo_files")


def test_a_file_past_the_budget_comes_back_too(home, spawn_host, model, user, workspace):
    home.set(mode="full")
    user("mkdir d; echo s >small; echo larger | tee d/named other; echo 'rm small other' >../clear")
    lower = "from yuuki_runtime.undo import snapshots; snapshots.MAX_PLAIN_FILES = 1\n"
    agent = Agent(spawn_host(command=[sys.executable, "-c", lower + MAIN, "serve"]), model)
    agent.does(shell("sh ../clear"), shell("rm -r d"))
    result = agent.rewind(all=True)
    assert (result["restored"], reasons(result)) == (["d/named", "other", "small"], {})


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_changing_files_do_not_wake_an_idle_runtime(agent, host, workspace):
    agent.does(WARM_UP)
    process = Path(f"/proc/{host.process.pid}")
    assert any("inotify" in os.readlink(link) for link in (process / "fd").iterdir())

    def wakeups():
        texts = (status.read_text() for status in process.glob("task/*/status"))
        return [line for text in texts for line in text.splitlines() if "ctxt_switches" in line]

    def sleeps_through_changes():
        before = wakeups()
        for number in range(1000):
            (workspace / "log").write_text(str(number))
        return wakeups() == before

    eventually(sleeps_through_changes, "a runtime that sleeps")
