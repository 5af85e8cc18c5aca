"""A Mac's data folder has a space in its path. The folders in which commands work do not."""

import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.sandbox.conftest import SHOW_PYTHON, Scripts, any_sandbox  # noqa: F401
from tests.support.git import commit, git


@pytest.fixture
def data(home):
    folder = home.user / "Library/Application Support/yuuki"
    folder.mkdir(parents=True)
    home.path, home.config = folder, folder / "config.toml"
    home.env["YUUKI_HOME"] = str(folder)
    home.set(sandbox=SHOW_PYTHON)
    return folder


@pytest.mark.usefixtures("any_sandbox")
def test_worktrees_caches_and_temp_files_have_no_space_and_stay_private(data, home, host, model, workspace, tmp_path):
    (project := workspace / "My App").mkdir()
    commit(project, {"a": "1\n"})
    sh, work = Scripts(host, model, tmp_path / "scripts"), home.user / "Library/yuuki"
    first = host.new_session(workspace=str(project), worktree=True, mode="auto")
    said = sh.ok('touch mine "$TMPDIR/a-temp-file" "$XDG_CACHE_HOME/cached"; pwd -P; echo "$XDG_CACHE_HOME"')
    worktree, cache = map(Path, said.splitlines())
    [temp] = home.user.rglob("a-temp-file")
    for path in worktree, cache, temp:
        assert path.is_relative_to(work) and " " not in str(path.relative_to(work))

    host.new_session(workspace=str(work.parent), mode="auto")
    sh.refused(f"cat {worktree}/a", f"cat {temp}", f"cat {cache}/cached")
    model.calls("read_file", path=str(worktree / "a")).says("Done.")
    run_id = host.submit("Read it")
    assert "secret" in host.until("approval", status="pending", runId=run_id)["reason"]
    host.request("run.cancel", runId=run_id)
    host.ending(run_id)

    (worktree / "mine").unlink()
    assert host.request("session.delete", sessionId=first) == {}
    assert not worktree.exists() and not temp.exists()


def test_a_worktree_in_the_data_folder_still_works_and_goes_with_its_session(data, spawn_host, model, workspace):
    commit(workspace, {"a": "1\n"})
    maker = spawn_host()
    session_id = maker.new_session(worktree=True, mode="full")
    made = Path(maker.only("session")["workspace"])
    maker.stop()
    maker.daemon.stop()
    (earlier := data / "worktrees" / made.name).parent.mkdir()
    git(workspace, "worktree", "move", made, earlier)
    with closing(sqlite3.connect(data / "yuuki.db")) as db, db:
        paths = str(made), str(earlier)
        db.execute("UPDATE records SET line = CAST(replace(CAST(line AS TEXT), ?, ?) AS BLOB)", paths)
        db.execute("UPDATE sessions SET workspace = replace(workspace, ?, ?)", paths)

    host = spawn_host()
    host.open(session_id)
    host.session_id = session_id
    model.calls("shell", command="pwd -P").says("Done.")
    host.run("Where?")
    assert str(earlier) in model.last.results[-1]
    assert host.request("session.delete", sessionId=session_id) == {}
    assert not earlier.exists()


def test_pruning_removes_caches_from_the_data_folder(data, host):
    (cached := data / "sandbox/caches/0123456789abcdef/pip/wheel").parent.mkdir(parents=True)
    cached.write_text("x")
    host.request("session.close", sessionId=host.new_session())
    assert host.request("session.prune", olderThanDays=0)["count"] == 1
    assert not cached.exists()


def test_a_runtime_takes_more_descriptors_than_a_macs_shell_gives(cli, model):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    model.calls("shell", command="ulimit -n").says("Done.")
    cli("run", "--mode", "full", "Go", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)))
    assert int(model.last.results[-1].split()[0]) > 256
