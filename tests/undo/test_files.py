"""A rewind puts back what the agent changed, and nothing else."""

import signal
import sys
from pathlib import Path

import pytest

from tests.support import steps
from tests.support.caseless import takes_any_bytes
from tests.support.store import saved_contents
from tests.support.waiting import eventually
from tests.undo.conftest import edit, last_heartbeat, reasons, shell, tree, write

COMMIT = "git add -A; git commit -qm start"


def test_a_rewind_restores_and_removes_but_keeps_the_users_later_edit(agent, host, user, workspace):
    user(f"git init -q; printf 'a\\r\\n\\xff' >A; echo b >B; {COMMIT}; echo mine >loose; git init -q in; echo n >in/n")
    expected = tree(workspace)
    run_id = agent.does(shell("echo more >>A"), edit("B", "b", "agent"), write("new/C", "c"), shell("echo x >in/n"))
    user("echo user >B")
    expected["B"], changed = tree(workspace)["B"], tree(workspace)

    preview = agent.rewind(run_id, preview=True)
    assert (preview["restored"], preview["removed"], preview["conflicts"]) == (["A", "in/n"], ["new/C"], ["B"])
    assert tree(workspace) == changed and not host.records("message", removed="rewound")

    result = agent.rewind(run_id)
    rewind_id = host.only("run", kind="rewind", status="completed")["id"]
    assert result == preview | {"token": None, "summary": None, "rewindId": rewind_id}
    assert tree(workspace) == expected
    assert host.only("rewind")["outcome"]["conflicts"] == ["B"]


def test_bytes_modes_links_and_folders_come_back_exactly_and_no_filter_runs(agent, user, workspace):
    user(r"""git init -q; printf '* text eol=lf filter=spy\n' >.gitattributes; git config core.autocrlf true
        git config filter.spy.clean 'touch ../ran; cat'; git config core.fsmonitor 'touch ../ran; false'
        printf 'a\r\nb\n' >mixed; echo p >private; chmod 600 private; ln -s mixed link; echo f >file
        mkdir -p empty folder/deep; echo d >folder/deep/d; chmod 750 folder; echo l >$'line\nbreak'""")
    if takes_any_bytes(workspace):
        user(r"echo odd >$'\xff'")
    before = tree(workspace)
    agent.does(
        shell("rm -rf ./*; echo x >mixed; echo p >private; echo x >link; mkdir -p file/in; ln -s .. folder; exit 1")
    )
    after = tree(workspace)

    rewind = agent.rewind()
    assert tree(workspace) == before and not rewind["conflicts"] and not reasons(rewind)
    agent.rewind(rewind["rewindId"])
    assert tree(workspace) == after
    assert not (workspace.parent / "ran").exists()


def test_an_edit_between_two_of_the_agents_calls_is_kept(agent, user, workspace):
    user("git init -q; echo 0 >shared; echo 0 >own")
    first = agent.does(shell("echo 1 | tee -a shared own"))
    user("echo user | tee -a shared unrelated")
    agent.does(shell("echo 2 | tee -a shared own"))

    result = agent.rewind(first)
    assert (result["restored"], result["removed"], result["conflicts"]) == (["own", "shared"], [], [])
    assert [(workspace / name).read_text() for name in ("shared", "own")] == ["0\nuser\n", "0\n"]


def test_nothing_is_restored_through_a_link_that_the_user_has_made(agent, user, workspace):
    user("git init -q; mkdir folder ../elsewhere; echo 0 >folder/f")
    agent.does(shell("rm folder/f; mkdir made"))
    user("rmdir folder; ln -s ../elsewhere folder; echo mine >made/mine")
    before = tree(workspace)

    assert agent.rewind()["conflicts"] == ["folder/f"]
    assert tree(workspace) == before and not tree(workspace.parent / "elsewhere")


@pytest.mark.parametrize("setup", ["mkdir place", "git worktree add -q place"])
def test_commands_are_covered_in_a_subfolder_and_a_worktree(agent, host, user, workspace, setup):
    user(f"git init -q; echo 0 >top; {COMMIT}; {setup}; echo 0 >place/f")
    before = tree(workspace)
    host.new_session(workspace=str(workspace / "place"))
    agent.does(shell("mv f g"))
    agent.rewind()
    assert tree(workspace) == before


def test_what_is_not_copied_is_declared_and_left_alone(agent, home, user, workspace):
    home.set(undo={"max_bytes": 16 * 2**20})
    user("""git init -q; printf 'cache/\\n*.log\\n/data\\n' >.gitignore; mkdir cache data logs
        echo c | tee cache/c data/d logs/old.log; echo made-up-secret | tee .env id_rsa; truncate -s 17M big""")
    agent.does(
        shell("echo made-up-secret-2 >>.env; mv id_rsa plain; mv data moved"),
        shell("echo x | tee -a big logs/{old.log,new}"),
        write("server.key", "made-up-secret-3"),
        shell("rm .gitignore"),
    )
    result = agent.rewind()

    assert (result["restored"], result["removed"]) == (
        [".gitignore", "data/d", "id_rsa"],
        ["logs/new", "moved/d", "plain"],
    )
    secrets = dict.fromkeys((".env", "server.key"), "secret")
    assert reasons(result).items() >= (secrets | {"big": "large", "logs/old.log": "ignored"}).items()
    assert all((workspace / name).exists() for name in ("cache/c", "data/d", "logs/old.log", "id_rsa"))
    assert not any(b"made-up-secret" in content for content in saved_contents(home))


def test_files_come_back_after_a_command_that_removed_the_repository(agent, user, workspace):
    user(f"git init -q; echo 0 >f; {COMMIT}")
    agent.does(shell("rm -rf .git f"))
    assert [(x["reason"], x["command"]) for x in agent.rewind()["notUndone"]] == [("git", "rm -rf .git f")]
    assert (workspace / "f").read_text() == "0\n"


def test_in_the_home_folder_a_command_runs_and_is_declared(agent, home, host):
    folder = Path(home.environment()["HOME"])
    host.new_session(workspace=str(folder))
    agent.does(write("written", "w"), shell("touch made"), shell("touch job", background=True))
    result = agent.rewind()

    assert result["removed"] == ["written"] and (folder / "made").exists()
    assert {"reason": "no_git", "command": "touch made", "why": "no copy of this workspace was kept"} in result[
        "notUndone"
    ]
    assert {"reason": "job", "command": "touch job", "why": "it ran in the background"} in result["notUndone"]
    assert "were not undone" in agent.told()[0]


def test_a_broken_repository_is_covered_like_a_plain_folder(agent, user):
    user("echo broken >.git; echo 0 >f")
    agent.does(shell("mv f g"))
    assert agent.rewind()["restored"] == ["f"]


@pytest.mark.parametrize("ending", ["cancel", "kill"])
def test_a_command_that_is_cut_off_is_covered(agent, home, host, model, user, workspace, ending):
    user("git init -q; echo 0 | tee f mine")
    command = "echo 1 | tee f mine new; touch ../started; sleep 60"
    model.responds(shell(command))
    run_id = host.submit("Do it")
    eventually((workspace.parent / "started").exists, "the command")
    assert host.refused("session.rewind", sessionId=host.session_id)["code"] == "busy"
    if ending == "cancel":
        host.request("run.cancel", runId=run_id)
        host.ending(run_id)
    else:
        eventually(lambda: last_heartbeat(home) > (workspace.parent / "started").stat().st_ctime_ns, "a heartbeat")
        host.kill(signal.SIGKILL)
        host.restart()
    # The user edits for longer than a kill leaves in doubt.
    mine, doubt = workspace / "mine", 1.1 if ending == "kill" else 0.1
    since = (workspace.parent / "started").stat().st_ctime if ending == "cancel" else last_heartbeat(home) / 1e9
    eventually(lambda: mine.write_text("user") and mine.stat().st_ctime > since + doubt, "the clock")

    result = agent.rewind()
    # On a slow disk the cancel does not wait for the snapshot, which then finds the user's edit already made.
    kept = result["conflicts"] + result["uncertain"]
    assert (result["restored"], result["removed"], kept, mine.read_text()) == (["f"], ["new"], ["mine"], "user")
    assert reasons(result) == ({command: "unknown"} if ending == "kill" else {})


def test_a_rewind_that_is_killed_says_how_far_it_got_and_can_be_finished(agent, home, host, spawn_host, workspace):
    for name in "abc":
        (workspace / name).write_text("old")
    before = tree(workspace)
    run_id = agent.does(*(edit(name, "old", "new") for name in "abc"))
    dying = spawn_host(command=[sys.executable, "-c", DIES_AT_B, "serve"])
    dying.send("session.rewind", sessionId=host.session_id)
    assert dying.wait() == -signal.SIGKILL

    host.open(after=0)
    assert host.only("run", kind="rewind")["status"] == "interrupted"
    outcome = host.only("rewind", chat=False)["outcome"]
    assert outcome["restored"] == ["a"] and reasons(outcome) == {"b": "failed", "c": "failed"}
    assert tree(workspace).keys() == before.keys() and not host.records("message", removed="rewound")
    assert "Put back as they were earlier: a." in agent.told()[-1]
    assert agent.rewind(run_id)["restored"] == ["b", "c"] and tree(workspace) == before


DIES_AT_B = """
import os
from yuuki_runtime.cli.main import main
replace = os.replace
os.replace = lambda old, new: os.kill(os.getpid(), 9) if str(new).endswith("/b") else replace(old, new)
main()
"""


def test_undo_data_is_shared_counted_and_deleted_with_its_sessions(agent, home, host, user, workspace):
    user("git init -q; head -c 300000 /dev/urandom >noise")
    first = host.new_session()
    agent.does(shell("touch a"))
    host.new_session()
    agent.does(shell("rm noise"), steps.call("list_files", path="."))
    assert host.request("session.prune", olderThanDays=0, dryRun=True)["bytes"] > 300_000

    host.request("session.delete", sessionId=first)
    assert agent.rewind()["restored"] == ["noise"]
    host.request("session.delete", sessionId=host.session_id)
    assert saved_contents(home) == []
