"""A script can destroy ignored files without a question, so undo copies the small ones and links to the rest."""

import os
import shlex
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.waiting import eventually
from tests.undo.conftest import reasons, shell, tree
from yuuki_runtime.system.coverage import MAX_IGNORED_FILE_BYTES, MAX_SPARES


@pytest.fixture(autouse=True)
def project(user):
    user("git init -q; printf 'data/\\n*.db\\n*.log\\n.env\\n' >.gitignore; git add .; git commit -qm First")
    user("mkdir -p data/第一; echo cat >data/第一/labels.csv; echo 1 >data/b.csv; chmod 700 data; echo rows >dev.db")


def runs_script(agent, workspace, text):
    (workspace.parent / "script.sh").write_text(text)
    return agent.does(shell("sh ../script.sh"))


@pytest.mark.parametrize(
    "scripts",
    [["rm -r data dev.db"], ["echo 2 >dev.db", "echo 3 >dev.db", "rm dev.db"], ["mv data old; rm dev.db"]],
    ids=["removed", "overwritten", "renamed"],
)
def test_what_a_script_destroys_comes_back_and_can_go_again(agent, host, workspace, scripts):
    before = tree(workspace, without=[".git"])
    first, *_ = [runs_script(agent, workspace, text) for text in scripts]
    after = tree(workspace, without=[".git"])
    host.restart()
    result = agent.rewind(first, all=True)
    assert (tree(workspace, without=[".git"]), reasons(result)) == (before, {})
    agent.rewind(result["rewindId"], all=True)
    assert tree(workspace, without=[".git"]) == after


def test_a_diff_names_them_and_holds_none_of_their_text(agent, host, workspace):
    runs_script(agent, workspace, "rm data/b.csv; echo 2 >dev.db; cat data/*/labels.csv")
    files = host.request("session.diff", sessionId=host.session_id)["files"]
    assert [(x["path"], x["note"], x.get("diff", "")) for x in files] == [
        ("data/b.csv", "ignored", ""),
        ("dev.db", "ignored", ""),
    ]


def test_what_the_user_writes_afterwards_stays(agent, user, workspace):
    runs_script(agent, workspace, "echo 2 >dev.db")
    user("echo mine >dev.db")
    assert agent.rewind(all=True)["conflicts"] == ["dev.db"]
    assert (workspace / "dev.db").read_text() == "mine\n"


@pytest.fixture
def large(user, workspace):
    user("echo KEY=made-up >.env; echo started >app.log; echo weights >model.pt; truncate -s 17M model.pt")
    (workspace / "data/第一/big.bin").write_bytes(b"x" * (MAX_IGNORED_FILE_BYTES + 1))


def spares(home):
    return [x for x in home.path.glob("undo/*/*/*") if not x.is_symlink()]


@pytest.mark.parametrize("mode", ["auto", "full"])
def test_large_files_and_logs_come_back_but_no_secret(agent, home, host, workspace, large, mode):
    home.set(mode=mode)
    before = tree(workspace, without=[".git"])
    (workspace / "clean.sh").write_text("rm -r app.log data model.pt" + " .env" * (mode == "full"))
    agent.does(shell("sh clean.sh"))
    assert len(spares(home)) == 3
    host.restart()
    result = agent.rewind(all=True)
    (workspace / "clean.sh").unlink()
    if mode == "full":
        del before[".env"]
    assert tree(workspace, without=[".git"]) == before and reasons(result).keys() <= {".env"}
    assert (workspace / "model.pt").stat().st_nlink == 1 and not spares(home)


def test_a_replaced_file_comes_back_and_so_does_its_replacement(agent, workspace, large):
    before = tree(workspace)
    runs_script(agent, workspace, "truncate -s 18M new; mv new model.pt")
    after = tree(workspace)
    result = agent.rewind(all=True)
    assert tree(workspace) == before and result["restored"] == ["model.pt"]
    agent.rewind(result["rewindId"], all=True)
    assert tree(workspace) == after


def test_a_new_file_of_the_user_is_not_replaced(agent, user, workspace, large):
    runs_script(agent, workspace, "rm model.pt")
    user("echo mine >model.pt")
    assert agent.rewind(all=True)["conflicts"] == ["model.pt"]
    assert (workspace / "model.pt").read_text() == "mine\n"


def test_files_that_survive_are_not_held_or_reported(agent, home, workspace, large):
    first = runs_script(agent, workspace, "touch one data/第一/two; rm data/第一/two")
    runs_script(agent, workspace, "mv model.pt moved.pt")
    assert not spares(home) and (workspace / "moved.pt").stat().st_nlink == 1
    result = agent.rewind(first, all=True)
    assert (result["restored"], result["removed"], reasons(result)) == (["model.pt"], ["moved.pt", "one"], {})


def test_a_file_that_git_tracks_is_left_untouched(agent, user, workspace, large):
    user("git add model.pt")
    changed = (workspace / "model.pt").stat().st_ctime_ns
    runs_script(agent, workspace, "touch one")
    assert (workspace / "model.pt").stat().st_ctime_ns == changed


def test_a_compressor_is_not_stopped_by_a_link(agent, host, model, user, workspace, large):
    user("echo other >other.log")
    agent.does(shell("gzip app.log"))
    assert (workspace / "app.log.gz").exists()
    (workspace.parent / "pack.sh").write_text("gzip other.log")
    model.responds(shell("sh ../pack.sh"))
    agent.does(shell("test -f other.log.gz || sh ../pack.sh"))
    assert (workspace / "other.log.gz").exists(), [x["output"] for x in host.records("tool")]


def test_a_write_in_place_is_undone_or_told(agent, home, host, workspace, large):
    before = tree(workspace)
    agent.does(shell("echo short >model.pt; : gdb"))
    # Without a trace only a clone survives it, and the disk decides whether there is one.
    cloned = bool(spares(home))
    assert ("model.pt" in host.records("tool")[-1]["output"]) != cloned
    agent.rewind(all=True)
    assert (tree(workspace) == before) == cloned


@pytest.fixture
def sandboxed(agent, home, host, workspace):
    """Runs a script where it is traced."""
    if sys.platform != "linux":
        pytest.skip("only Linux has a trace")
    home.set(mode="auto")

    def run(text):
        run_id = agent.does(shell(f"python3 -c {shlex.quote(f'import os; assert not os.system({text!r})')}"))
        assert host.records("tool")[-1]["display"]["exitCode"] == 0, host.records("tool")[-1]
        return run_id

    return run


@pytest.mark.parametrize(
    "script",
    [
        "echo short >model.pt",
        "echo more >>model.pt; echo again >>model.pt",
        "printf patch | dd of=data/第一/big.bin bs=1 seek=9 conv=notrunc",
        "python3 -c 'import os; os.truncate(\"model.pt\", 3)'",
        "echo a longer line than before >app.log",
        "ln -s model.pt link; echo short >link; rm link model.pt",
        "mv model.pt moved.pt; echo short >moved.pt; rm moved.pt",
    ],
    ids=["overwritten", "appended", "patched", "truncated", "log", "linked", "moved"],
)
def test_a_traced_write_in_place_comes_back(agent, host, workspace, large, sandboxed, script):
    before = tree(workspace, without=[".git"])
    sandboxed(script)
    assert "no copy" not in host.records("tool")[-1]["output"]
    host.restart()
    assert reasons(agent.rewind()) == {} and tree(workspace, without=[".git"]) == before


def test_the_write_in_place_comes_back_when_the_rewind_is_undone(agent, workspace, large, sandboxed):
    sandboxed("echo more >>model.pt")
    after = tree(workspace, without=[".git"])
    result = agent.rewind()
    assert result["restored"] == ["model.pt"]
    agent.rewind(result["rewindId"])
    assert tree(workspace, without=[".git"]) == after


@pytest.mark.parametrize("script", ["echo short >model.pt", "rm model.pt"])
def test_so_do_uncommitted_changes_to_a_large_tracked_file(agent, user, workspace, large, sandboxed, script):
    user("git add model.pt; git commit -qm Weights; echo tuned >>model.pt")
    before = tree(workspace, without=[".git"])
    sandboxed(script)
    assert agent.rewind()["restored"] == ["model.pt"] and tree(workspace, without=[".git"]) == before


def test_so_do_the_files_beyond_the_largest(agent, workspace, sandboxed):
    for number in range(MAX_SPARES + 3):
        (workspace / f"{number}.log").write_text("x" * (number + 1))
    before = tree(workspace, without=[".git"])
    sandboxed("echo new >0.log; echo new >new; mv new 1.log; rm ?.log ??.log ???.log")
    assert reasons(agent.rewind()) == {} and tree(workspace, without=[".git"]) == before


def test_a_file_that_is_only_opened_is_copied_once_and_a_growing_log_never(agent, home, workspace, large, sandboxed):
    before, copies = (workspace / "model.pt").read_bytes(), set()
    for _ in range(2):
        sandboxed(": <>model.pt; echo more >>app.log")
        copies |= {(x.stat().st_ino, x.stat().st_size) for x in spares(home)}
    assert [size for _, size in copies] in ([], [len(before)])
    sandboxed("echo short >model.pt")
    assert agent.rewind()["restored"] == ["model.pt"] and (workspace / "model.pt").read_bytes() == before


def test_a_write_in_place_that_cannot_fit_is_told(home, host, user, large, sandboxed):
    home.set(undo={"max_bytes": 30 * 2**20})
    user("truncate -s 18M second.db")
    sandboxed("echo short >second.db; echo short >model.pt")
    assert host.records("tool")[-1]["output"].count("Undo has no copy") == 1 == len(spares(home))


def test_a_write_in_place_comes_back_after_a_kill(agent, host, model, workspace, large, sandboxed):
    before = (workspace / "model.pt").read_bytes()
    (workspace / "script.sh").write_text("echo short >model.pt; touch done; sleep 60")
    model.responds(shell("sh script.sh"))
    host.submit("Do it")
    eventually((workspace / "done").exists, "the write")
    host.kill()
    host.restart()
    agent.rewind(all=True)
    assert (workspace / "model.pt").read_bytes() == before


def test_writes_in_place_go_back_one_run_at_a_time(agent, workspace, large, sandboxed):
    versions = []
    for _ in range(2):
        versions.append((workspace / "model.pt").read_bytes())
        sandboxed("echo more >>model.pt")
    for version in reversed(versions):
        assert agent.rewind()["restored"] == ["model.pt"] and (workspace / "model.pt").read_bytes() == version


def test_a_cancel_during_the_copy_does_not_let_the_write_through(agent, home, host, model, user, workspace, sandboxed):
    user("truncate -s 512M big.db; echo 'trap \"\" TERM; exec tee big.db </dev/null' >script.sh")
    model.responds(shell("sh script.sh"))
    run_id = host.submit("Do it")
    eventually(lambda: [*home.path.glob("undo/*/*/*.new"), *home.path.glob("undo/*/overwritten")], "the copy")
    host.answer(host.send("run.cancel", runId=run_id))
    host.ending(run_id)
    agent.rewind(all=True)
    assert (workspace / "big.db").stat().st_size == 512 * 2**20


def test_the_oldest_give_way_and_what_cannot_fit_is_told(agent, home, host, user, workspace, large):
    home.set(undo={"max_bytes": 30 * 2**20})
    user("truncate -s 18M second.db; truncate -s 31M huge.db")
    first = runs_script(agent, workspace, "rm model.pt")
    runs_script(agent, workspace, "rm second.db huge.db")
    told = "Undo has no copy of what was removed or overwritten during this command: huge.db."
    assert host.records("tool")[-1]["output"] == f"[{told}]" and told in [x["text"] for x in host.records("notice")]
    assert reasons(agent.rewind(first, all=True)).keys() == {"model.pt", "huge.db"}
    assert (workspace / "second.db").exists()


def test_they_go_with_their_session(agent, home, host, workspace, large):
    runs_script(agent, workspace, "rm model.pt")
    assert spares(home)
    host.request("session.delete", sessionId=host.session_id)
    eventually(lambda: not spares(home), "the erasure")


def test_after_a_kill_what_went_comes_back_and_the_rest_is_let_go(agent, host, model, workspace, large):
    (workspace.parent / "script.sh").write_text("rm model.pt; sleep 60")
    model.responds(shell("sh ../script.sh"))
    host.submit("Do it")
    eventually(lambda: not (workspace / "model.pt").exists(), "the removal")
    host.kill()
    host.restart()
    agent.rewind(all=True)
    assert [os.stat(workspace / name).st_nlink for name in ("model.pt", "app.log")] == [1, 1]


@pytest.mark.parametrize("closes", [True, False])
def test_a_database_goes_back_only_with_its_journal(agent, user, workspace, sandboxed, closes):
    def rows():
        with closing(sqlite3.connect(workspace / "app.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return db.execute("SELECT count(*) FROM t").fetchone()[0]

    user("echo '*.db-*' >>.gitignore")
    with closing(sqlite3.connect(workspace / "app.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT zeroblob(5000000)")
    (workspace / "fill.py").write_text(f"""import os, sqlite3
db, row = sqlite3.connect("app.db"), "INSERT INTO t VALUES (zeroblob(100000));"
db.executescript(row + "PRAGMA wal_checkpoint(TRUNCATE);" + row)
{"db.close()" if closes else "os._exit(0)"}""")
    sandboxed("python3 fill.py")
    left = reasons(agent.rewind())
    assert (rows(), left.get("app.db")) == ((1, None) if closes else (3, "database"))


def changed_files(host):
    return {x["path"]: x for x in host.request("session.diff", sessionId=host.session_id)["files"]}


@pytest.mark.parametrize("name", ["model.pt", "data/large.bin"])
@pytest.mark.parametrize("script", ["echo more >>{}", "echo short >{}", "echo short >new; mv new {}", "rm {}"])
def test_a_file_that_its_spare_put_back_is_no_longer_a_change(agent, host, user, large, sandboxed, script, name):
    user("truncate -s 17M data/large.bin")
    sandboxed(script.format(name) + "; echo 1 >other")
    assert changed_files(host).keys() == {name, "other"}
    assert "Undo" not in changed_files(host)[name]["remark"]
    assert agent.rewind(paths=[name], chat=False)["restored"] == [name]
    assert changed_files(host).keys() == {"other"}
    sandboxed(f"echo more >>{name}")
    assert changed_files(host).keys() == {name, "other"}
    assert agent.rewind(paths=[name], chat=False)["restored"] == [name]
    assert changed_files(host).keys() == {"other"}


def test_the_diff_says_which_large_file_cannot_go_back(agent, host):
    agent.does(shell("truncate -s 17M big"))
    assert changed_files(host)["big"]["remark"].endswith("too large to compare. Undo leaves this file as it is.")
    assert reasons(agent.rewind(all=True)) == {"big": "large"}
