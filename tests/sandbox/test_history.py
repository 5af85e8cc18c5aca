"""Git's history outlasts a script that the policy cannot see into."""

import shutil
from contextlib import closing

import pytest

from tests.support.git import commit, git
from tests.support.waiting import eventually
from yuuki_runtime.sandbox import history as backups
from yuuki_runtime.sandbox.repositories import repository_at


def state(folder):
    git(folder, "fsck", "--full")
    asked = ("for-each-ref", "refs/heads", "refs/tags"), ("stash", "list"), ("status", "--porcelain", "--branch")
    return [git(folder, *words) for words in asked]


@pytest.fixture
def history(workspace):
    """Packed and loose commits, an unmerged branch and a stash."""
    commit(workspace, {"a.txt": "a"})
    git(workspace, "switch", "-c", "other")
    commit(workspace, {"b.txt": "b"})
    git(workspace, "switch", "main")
    git(workspace, "gc")
    commit(workspace, {"c.txt": "c"})
    (workspace / "a.txt").write_text("stashed")
    git(workspace, "stash")
    return state(workspace)


@pytest.mark.parametrize("system", ["as it is", "as a user"])
def test_what_a_script_wrecks_is_put_back_and_the_user_is_told(sh, host, model, workspace, history):
    spoil = "for f in $(find .git/objects .git/refs -type f); do echo x >$f.x; mv -f $f.x $f; done; echo > .git/HEAD"
    parts = ("", "/*", "/objects", "/objects/pack/*", "/objects/??", "/refs", "/refs/heads/*", "/HEAD", "/packed-refs")
    scripts = [
        *(f"rm -rf .git{part}" for part in parts),
        spoil,
        "git commit -qm D --allow-empty; rm -rf .git/objects/*",
    ]
    for count, script in enumerate(scripts, 1):
        sh(script)
        assert "has been put back" in model.last.results[-1], script
        assert len(host.records("notice", kind="worktree")) == count, script
        assert state(workspace) == history, script
    eventually(lambda: not (workspace / ".git/yuuki-kept").exists(), "the copy to go")


def test_a_dropped_branch_and_stash_are_named_with_their_commits(sh, model, workspace, history):
    tip, stash = git(workspace, "rev-parse", "other", "stash").split()
    sh.ok("git branch -qD other; git stash clear")
    assert f"branch 'other' at {tip[:12]}, the stash {stash[:12]}" in model.last.results[-1]
    assert git(workspace, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.parametrize("background", [False, True])
def test_what_the_user_purges_while_a_command_runs_stays_gone(sh, host, workspace, history, background):
    leak, blob = git(workspace, "rev-parse", "HEAD", "HEAD:c.txt").split()
    script = "touch .git/started; until [ -e .git/go ]; do sleep 0.02; done"
    run = sh.start(script, background=background)
    eventually((workspace / ".git/started").exists, "the command")
    for words in "stash clear", "reset --hard HEAD~", "reflog expire --expire=now --all", "gc --prune=now":
        git(workspace, *words.split())
    purged = state(workspace)
    if background:
        host.ending(run)
        sh.ok("true")
        assert not list(workspace.glob(f".git/**/{blob[2:]}"))
    (workspace / ".git/go").touch()
    eventually(lambda: not (workspace / ".git/yuuki-kept").exists(), "the copy to go")
    objects = git(workspace, "cat-file", "--batch-all-objects", "--batch-check")
    assert (leak in objects, blob in objects, git(workspace, "for-each-ref", "refs/yuuki")) == (False, False, "")
    # If the purge falls within the call, undo rightly says that it has no copy of the purged file.
    repairs = [x for x in host.records("notice", kind="worktree") if not x["text"].startswith("Undo has no copy")]
    assert (state(workspace), repairs) == (purged, [])


def test_a_large_copy_serves_the_next_run_and_goes_by_itself(workspace, history, monkeypatch):
    monkeypatch.setattr(backups, "MAX_FILES_TO_RELINK", 1)
    copies = []
    with closing(backups.HistoryBackup(repository_at(str(workspace)))) as backup:
        for _ in range(2):
            backup.begin()
            backup.end()
            backup.rest()
            copies += (workspace / ".git/yuuki-kept").iterdir()
        assert copies == copies[:1] * 2
        backup.close()
        monkeypatch.setattr(backups, "TIDY_SECONDS", 0.02)
        backup.begin()
        for words in "branch -D other", "reflog expire --expire=now --all", "gc --prune=now":
            git(workspace, *words.split())
        packs = {path.name for path in workspace.glob(".git/objects/pack/*.pack")}
        kept = next(workspace.glob(".git/yuuki-kept/*")) / "objects/pack"
        eventually(lambda: {path.name for path in kept.glob("*.pack")} == packs, "the old pack to go")
        assert backup.end()[0] == []
        eventually(lambda: not (workspace / ".git/yuuki-kept").exists(), "the copy to go")


def test_a_repository_that_the_user_starts_afresh_during_a_job_is_left_alone(sh, workspace, history):
    sh("touch started; until [ -e go ]; do sleep 0.02; done", background=True)
    eventually((workspace / "started").exists, "the job")
    shutil.rmtree(workspace / ".git")
    commit(workspace, {"new.txt": "new"})
    sh.ok("touch go")
    assert git(workspace, "rev-list", "--all", "--count") == "1"


def test_ordinary_work_is_left_as_it_is(sh, model, workspace, history):
    sh.ok("""
        git switch -qc topic; echo d > d; git stash -uq; git stash pop -q; git add d; git commit -qm D
        git switch -q main; git commit -q --amend -m C; git merge -q --no-edit other; git branch -d other; git gc -q
    """)
    assert "put back" not in model.last.results[-1]
    assert git(workspace, "for-each-ref", "--format=%(refname:short)").split() == ["main", "topic", "stash"]


def test_a_worktree_session_cannot_harm_the_original(sh, host, workspace, history):
    git(workspace, "pack-refs", "--all")
    host.new_session(mode="auto", worktree=True)
    sh.ok("echo d > d; git stash -uq; git stash pop -q; git switch -qc topic; git add d; git commit -qm D")
    before = state(workspace)
    sh.refused("git update-ref refs/heads/main HEAD", f"rm {workspace}/.git/index")
    sh(f"rm -rf {workspace}/.git")
    assert state(workspace) == before
    sh.ok('test "$(git status --porcelain --branch)" = "## topic"')


def test_a_rewind_repairs_what_a_killed_runtime_could_not(sh, host, workspace, history):
    sh.start("rm -rf .git; touch .git/started; sleep 100")
    eventually((workspace / ".git/started").exists, "the command")
    host.kill()
    host.restart()
    host.request("session.rewind", sessionId=host.session_id)
    assert state(workspace) == history
    host.open()
    assert "has been put back" in host.only("notice", kind="worktree")["text"]


def test_a_repair_follows_no_link_that_the_command_left(sh, workspace, tmp_path, history):
    (outside := tmp_path / "outside").mkdir()
    sh(f"rm -rf .git/refs .git/objects .git/logs; for x in refs objects logs; do ln -s {outside} .git/$x; done")
    assert (state(workspace), list(outside.iterdir())) == (history, [])
