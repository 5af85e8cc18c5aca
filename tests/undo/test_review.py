import asyncio
import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support import altered, steps
from tests.support.waiting import eventually
from tests.undo.conftest import edit, shell, tree, write
from yuuki_runtime.client import Client


@pytest.fixture(autouse=True)
def repository(user):
    user("git init -q")


def diff(host, run_id=None, **fields):
    return host.request("session.diff", sessionId=host.session_id, runId=run_id, **fields)


def listed(host, run_id=None, **fields):
    return {file["path"]: file for file in diff(host, run_id, **fields)["files"]}


def summary(host, run_id=None):
    return {path: (x["status"], x["added"], x["removed"]) for path, x in listed(host, run_id).items()}


def changed_lines(file):
    return [line for line in file["diff"].partition("@@")[2].split("\n") if line.startswith(("+", "-"))]


def test_it_lists_what_tools_and_commands_changed_net_of_later_changes(agent, host, user):
    user("echo one > a.txt; echo old > gone.txt")
    agent.does(write("src/new.py", "x = 1\ny = 2\n"), shell("echo two > a.txt; rm gone.txt; echo t > passing"))
    second = agent.does(edit("src/new.py", "y = 2", "y = 3"), shell("rm passing"))

    assert summary(host) == {"a.txt": ("changed", 1, 1), "gone.txt": ("removed", 0, 1), "src/new.py": ("added", 2, 0)}
    assert summary(host, second) == {"passing": ("removed", 0, 1), "src/new.py": ("changed", 1, 1)}
    assert list(listed(host, path="src")) == list(listed(host, path="./src/new.py")) == ["src/new.py"]
    assert listed(host)["src/new.py"]["certain"]

    agent.rewind(second, all=True)
    assert changed_lines(listed(host)["src/new.py"]) == ["+x = 1", "+y = 2"]
    assert summary(host, second) == {}


@pytest.mark.parametrize(
    "program",
    [["git", "apply"], pytest.param(["patch", "-p1", "--binary"], marks=pytest.mark.needs("patch"))],
    ids=["git", "patch"],
)
def test_the_diffs_are_a_patch_that_makes_the_same_files(program, agent, host, user, workspace, home, tmp_path):
    user(r"""printf 'a\r\nb\r\n' > crlf; printf 'a\nb' > open; echo a > 'run me.sh'; ln -s crlf link; : > empty
        echo 一 > '中文 名.txt'; echo a > becomes-link; printf '\xef\xbb\xbfa\n' > bom; echo a > both""")
    copy = shutil.copytree(workspace, tmp_path / "copy", symlinks=True)
    script = r"""printf 'a\r\nc\r\n' > crlf; printf 'a\nb\nc' > open; chmod +x 'run me.sh' both; ln -sfn open link
        rm empty; : > 'new empty'; echo 二 >> '中文 名.txt'; ln -sf crlf becomes-link; echo b >> bom; echo b >> both
        mkdir -p d/e; printf 'a\rb\f\n' > 'd/e/"q"'; echo x > "$(printf 'two\nlines')"; echo x > x.sh; chmod +x x.sh"""
    agent.does(shell(script))

    patch = "".join(file["diff"] for file in diff(host)["files"])
    subprocess.run(program, input=patch.encode(), cwd=copy, env=home.environment(), check=True)

    def files(root):
        return {path: found for path, found in tree(root).items() if not path.startswith(".git")}

    assert files(copy) == files(workspace)


def test_the_users_lines_are_not_passed_off_as_the_agents(agent, host, user):
    names = "between", "after", "reverted", "redone"
    agent.does(*(write(name, "agent\n") for name in names))
    user("echo user >> between; echo user >> after; rm reverted redone")
    agent.does(shell("echo more >> between"), write("redone", "again\n"))

    files = listed(host)
    assert {path: file["certain"] for path, file in files.items()} == {"after": False, "between": False, "redone": True}
    assert changed_lines(files["after"]) == ["+agent"]
    preview = agent.rewind(host.records("run")[0]["id"], preview=True)
    assert preview["conflicts"] == [path for path, file in files.items() if file["conflict"]] == ["after", "between"]
    assert preview["removed"] == ["redone"]


def test_what_cannot_be_shown_has_a_note_and_no_content(agent, host, user, workspace):
    (workspace / "gbk.txt").write_bytes("你好\n".encode("gbk"))
    (workspace / "wide.txt").write_bytes("你好\n".encode("utf-16"))
    user("echo A=1 > .env")
    script = r"echo x >> gbk.txt; printf 'a\0' >> wide.txt; printf '\0\1' > bin; echo B=2 >> .env; truncate -s 17M big"
    agent.does(shell(script))

    files = listed(host)
    notes = {"gbk.txt": "encoding", "wide.txt": "encoding", "bin": "binary", "big": "large"}
    assert {path: file["note"] for path, file in files.items()} == notes
    assert [(x["path"], x["reason"]) for x in diff(host)["unlisted"]] == [(".env", "secret")]
    assert files["bin"]["remark"] == "There is no diff: it is not text."
    assert {(x["diff"], x["added"], x["removed"]) for x in files.values()} == {("", 0, 0)}


def test_replies_fit_a_line_and_a_path_gives_more_of_its_file(agent, host):
    agent.does(shell("for n in 0 1 2 3 4 5 6 7 8 9; do seq 40000 > f$n; done; seq 400000 > huge"))

    files, pages, more = [], 0, True
    while more:
        page = diff(host, after=files[-1]["path"] if files else None)
        files, pages, more = files + page["files"], pages + 1, page["more"]

    assert pages > 1
    assert [file["path"] for file in files] == [*(f"f{n}" for n in range(10)), "huge"]
    assert (files[0]["note"], files[0]["added"]) == ("cut", 40000)
    whole, huge = listed(host, path="f0")["f0"], listed(host, path="huge")["huge"]
    assert whole["note"] is None
    assert whole["diff"].endswith("+40000\n")
    assert (huge["note"], huge["added"]) == ("cut", 400000)
    assert 512 * 1024 < len(huge["diff"]) < 1024 * 1024


@pytest.mark.usefixtures("any_bytes")
def test_a_name_that_is_not_utf8_is_quoted(agent, host):
    agent.does(shell(r"""echo x > "$(printf 'caf\351')" """))

    assert '+++ "b/caf\\351"' in listed(host)["caf\ufffd"]["diff"]


def test_a_fork_says_that_its_changes_are_not_known(agent, host):
    agent.does(write("a.txt", "a\n"))
    fork = host.request("session.fork", sessionId=host.session_id)["sessionId"]

    found = host.request("session.diff", sessionId=fork)
    assert (found["files"], found["unlisted"]) == (
        [],
        [{"reason": "no_snapshot", "path": "a.txt", "why": "nothing was saved for it"}],
    )


def test_a_secret_is_redacted_also_by_a_runtime_that_has_run_nothing(agent, host, home, user):
    home.env |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/bash"}
    (home.user / ".bash_profile").write_text("export PGPASSWORD=made-up-Xk9mQ2vLp7wZ\n")
    host.restart()
    user("echo password = made-up-Xk9mQ2vLp7wZ > app.ini")
    agent.does(shell("echo port = 1 >> app.ini"))
    host.restart()

    file = listed(host)["app.ini"]
    assert (file["note"], changed_lines(file)) == ("redacted", ["+port = 1"])
    assert "Xk9mQ2" not in file["diff"]

    (home.user / ".bash_profile").unlink()
    host.restart()
    assert (listed(host)["app.ini"]["note"], listed(host)["app.ini"]["diff"]) == ("secret", "")


def test_it_works_during_a_run_and_from_another_process(agent, host, model, cli, workspace):
    model.responds(write("a.txt", "a\n"), shell("touch started; sleep 60"))
    run_id = host.submit("Do it")
    eventually((workspace / "started").exists, "the command")

    assert summary(host) == {"a.txt": ("added", 1, 0)}
    assert cli("sessions", "diff", host.session_id).stdout == listed(host)["a.txt"]["diff"]

    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"
    assert list(listed(host)) == ["a.txt", "started"]


def test_a_device_gets_only_what_it_may_read(home, spawn_host, model):
    home.set(mode="full")
    admin = spawn_host()
    model.responds(write("a.txt", "a\n"), write("~/notes.txt", "private\n"), write(".env", "A=1\n")).says("Done.")
    admin.run("Do it")
    device = spawn_host(transport="http", admin=False)

    assert list(listed(admin)) == [str(home.user / "notes.txt"), "a.txt"]
    assert [(x["path"], x["reason"]) for x in diff(admin)["unlisted"]] == [(".env", "secret")]
    seen = device.request("session.diff", sessionId=admin.session_id)
    assert ([x["path"] for x in seen["files"]], seen["unlisted"]) == (["a.txt"], [])


def test_an_unknown_run_is_refused_and_an_empty_session_has_no_changes(host):
    host.new_session()

    assert listed(host) == {}
    assert host.refused("session.diff", sessionId=host.session_id, runId="nope")["code"] == "not_found"


def test_a_runs_ending_counts_its_own_changes(agent, host):
    first = agent.does(write("a", "1\n2\n"), shell("echo 3 >> a; echo x > b; touch gone; rm gone"))
    second = agent.does(edit("b", "x", "y"))
    idle = agent.does(shell("cat a"), shell("touch c; rm c"))

    assert host.ending(first)["changes"] == {"files": 2, "added": 4, "removed": 0}
    assert host.ending(second)["changes"] == {"files": 1, "added": 1, "removed": 1}
    assert "changes" not in host.ending(idle)


def test_a_sub_agents_work_is_listed_and_counted(agent, host, model):
    model.on("Write b").responds(write("b", "1\n2\n")).says("Written.")
    run_id = agent.does(steps.call("delegate", tasks=[{"title": "B", "prompt": "Write b"}]))

    assert summary(host) == {"b": ("added", 2, 0)}
    assert host.ending(run_id)["changes"] == {"files": 1, "added": 2, "removed": 0}


@pytest.mark.parametrize("ending", ["cancelled", "failed", "interrupted"])
def test_a_run_that_does_not_complete_has_its_count_too(ending, home, spawn_host, model):
    home.set(mode="full")
    host = spawn_host(command=altered.serve("patient_counting"))
    model.responds(write("a", "1\n"))
    gate = model.fails(400) if ending == "failed" else model.holds()
    run_id = host.submit("Do it")
    if ending != "failed":
        gate.wait_reached()
    if ending == "cancelled":
        host.request("run.cancel", runId=run_id)
    if ending == "interrupted":
        host.kill()
        host.restart()
        host.open(after=0)

    run = host.ending(run_id)
    assert (run["status"], run["changes"]) == (ending, {"files": 1, "added": 1, "removed": 0})


def test_a_stopped_run_with_a_job_waits_for_its_count(home, spawn_host, model):
    home.set(mode="full")
    host = spawn_host(command=altered.serve("slow_counting"))
    model.responds(write("a", "1\n"), steps.call("shell", command="sleep 60", background=True))
    gate = model.holds()
    run_id = host.submit("Do it")
    gate.wait_reached()
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["changes"] == {"files": 1, "added": 1, "removed": 0}


def test_a_run_killed_in_a_command_has_no_count_and_its_diff_is_still_whole(agent, host, model, workspace):
    model.responds(write("a", "1\n"), shell("echo 1 > b; sleep 60"))
    run_id = host.submit("Do it")
    eventually((workspace / "b").exists, "the command")
    host.kill()
    host.restart()

    assert list(listed(host)) == ["a", "b"]
    host.open(after=0)
    assert "changes" not in host.ending(run_id)


def test_yuuki_run_says_how_much_changed(home, model, cli):
    home.set(mode="full")
    model.responds(write("a", "1\n2\n"), write("b", "3\n")).says("Done.")
    assert cli("run", "Do it").stderr.endswith("2 files changed, +3 -0\n")

    model.responds(write("c", "1\n")).says("Done.")
    assert cli("run", "--json", "Do it").lines[-1]["changes"] == {"files": 1, "added": 1, "removed": 0}


def test_a_pipe_gets_a_patch_and_is_told_what_it_lacks(agent, host, cli):
    agent.does(write("a", "1\n"))
    second = agent.does(shell(r"printf '\0' > bin; seq 40000 > long"))

    piped = cli("sessions", "diff", host.session_id, "--run", second)
    assert piped.stdout == listed(host, path="long")["long"]["diff"]
    assert piped.code == 3
    assert "left out: bin" in piped.stderr
    result = json.loads(cli("sessions", "diff", host.session_id, "--json").stdout)
    assert [file["path"] for file in result["files"]] == ["a", "bin", "long"]


@pytest.mark.parametrize("lines", [1, 100])
def test_a_terminal_gets_a_list_and_inert_text_and_a_pager_if_it_is_long(lines, agent, host, cli):
    agent.does(write("a\x1b[2J.py", "print('\x1b]0;title\x07')\n" * lines))

    terminal = cli.on_terminal("sessions", "diff", host.session_id, env={"PAGER": "echo paged; cat"})
    assert terminal.wait() == 0
    assert f"1 file changed, +{lines} -0" in terminal.output
    assert ("paged" in terminal.output) == (lines == 100)
    assert "\\x1b" in terminal.output
    assert not re.search(r"\x1b\[2J|\x1b\]|\x07", terminal.output)


def test_a_change_whose_copies_are_gone_is_listed_as_expired(agent, host, home):
    agent.does(write("a", "1\n"))
    with closing(sqlite3.connect(home.path / "yuuki.db")) as db, db:
        db.execute("DELETE FROM undo_contents")

    assert (listed(host)["a"]["note"], listed(host)["a"]["diff"]) == ("expired", "")


def test_small_changes_to_files_that_do_not_fit_one_batch_are_all_shown(agent, host, user):
    user("for n in 1 2 3; do seq $n 300000 > f$n; done")
    run_id = agent.does(shell("for n in 1 2 3; do echo end >> f$n; done"))

    assert [changed_lines(file) for file in diff(host)["files"]] == [["+end"]] * 3
    assert host.ending(run_id)["changes"] == {"files": 3, "added": 3, "removed": 0}


def test_the_python_client_joins_the_pages(agent, host, home, workspace):
    agent.does(shell("for n in 0 1 2 3 4 5 6 7 8 9; do seq 40000 > f$n; done"))

    async def read():
        async with Client.spawn(cwd=workspace, env=home.environment()) as client:
            return await client.diff(host.session_id)

    changes = asyncio.run(read())

    assert diff(host)["more"]
    assert [file.path for file in changes.files] == [f"f{n}" for n in range(10)]


def test_a_workspace_that_is_gone_is_no_obstacle(agent, host, user, workspace, cli, home):
    user("echo one > a")
    agent.does(edit("a", "one", "two"))
    host.stop()
    shutil.rmtree(workspace)

    piped = cli("sessions", "diff", host.session_id, cwd=home.user)
    assert piped.stdout.endswith("-one\n+two\n")
    assert "uncertain: a" in piped.stderr


def test_a_sub_agent_that_is_still_working_shows(agent, host, model):
    gate = model.on("Write b").responds(write("b", "1\n")).holds()
    model.responds(steps.call("delegate", tasks=[{"title": "B", "prompt": "Write b"}]))
    host.submit("Do it")
    gate.wait_reached()

    eventually(lambda: summary(host) == {"b": ("added", 1, 0)}, "the sub-agent's file")


def test_ignored_files_are_listed_without_their_folders(agent, host, user):
    user("echo data/ > .gitignore; mkdir data; echo 1 > data/moved; echo 1 > data/edited; echo 1 > data/away")
    agent.does(shell("mv data/moved data/back"))
    script = "mkdir data/sub; echo 1 > data/sub/new; echo 2 > data/edited; mv data/back data/moved; rm data/away"
    agent.does(shell(script))

    assert {path: (file["status"], file["note"]) for path, file in listed(host).items()} == {
        "data/away": ("removed", "ignored"),
        "data/edited": ("changed", "ignored"),
        "data/sub/new": ("added", "ignored"),
    }


@pytest.mark.parametrize("call", [edit(".env", "A=1", "A=2"), shell("echo B=2 >> .env"), shell("rm .env")])
def test_a_secret_file_is_named_apart_from_the_files_that_hosts_tick(agent, host, user, call):
    user("echo A=1 > .env")
    agent.does(call, write("a.txt", "a\n"))
    changes = diff(host)
    assert [file["path"] for file in changes["files"]] == ["a.txt"]
    assert [(x["path"], x["why"]) for x in changes["unlisted"]] == [(".env", "secrets are never copied")]
    assert diff(host, path="a.txt")["unlisted"] == []


def test_a_secret_file_that_was_only_renamed_is_listed_since_it_can_go_back(agent, host, user):
    user("echo A=1 > .env")
    agent.does(shell("mv .env .env.local"))
    assert (list(listed(host)), diff(host)["unlisted"]) == ([".env", ".env.local"], [])
    assert agent.rewind()["restored"] == [".env"] and diff(host)["files"] == diff(host)["unlisted"] == []
