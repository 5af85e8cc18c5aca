import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.git import commit, git, set_traps


@pytest.fixture
def repository(workspace):
    commit(workspace, {"app/a": "1\n", ".gitignore": "*.log\n"})
    return workspace


def in_worktree(host, **fields):
    session = host.only("session", id=host.new_session(worktree=True, **fields))
    return session, Path(session["worktree"]["path"])


def assert_nothing_is_left(repository, home):
    assert git(repository, "branch", "--list", "yuuki-*") == ""
    assert not list(repository.glob(".git/worktrees/*"))
    assert not list(home.path.glob("worktrees/*"))


def test_a_session_works_in_its_own_checkout_and_no_hook_runs(home, host, model, repository):
    sprung, origin = set_traps(repository), str(repository / "app")
    session, path = in_worktree(host, workspace=origin, mode="auto", title="Parser", key="k")
    assert (session["workspace"], session["worktree"]["origin"]) == (str(path / "app"), origin)
    assert path.is_relative_to(home.path)
    assert host.new_session(worktree=True, workspace=origin, mode="auto", title="Parser", key="k") == session["id"]

    model.calls("edit_file", path="a", old_text="1", new_text="2").says("Done.")
    host.run("Change it")
    assert ((path / "app/a").read_text(), (repository / "app/a").read_text()) == ("2\n", "1\n")
    for search in {"workspace": origin}, {"workspace": session["workspace"]}, {"workspace": origin, "query": "parser"}:
        assert [found["id"] for found in host.request("session.list", **search)["sessions"]] == [session["id"]]

    (path / "app/a").write_text("1\n")
    (path / "ignored.log").write_text("")
    assert host.request("session.delete", sessionId=session["id"]) == {}
    assert not sprung.exists()
    assert_nothing_is_left(repository, home)


def test_a_command_can_commit_there_and_the_merge_frees_the_worktree(home, host, model, repository):
    session, _ = in_worktree(host, workspace="app", mode="auto", rules={"allow": {"tool": ["shell"]}})
    model.calls("shell", command="echo 2 > a; git -c user.name=Bo -c user.email=bo@example.invalid commit -am Two")
    model.calls("git", action="diff", revision="main").says("Done.")
    host.run("Commit it")
    assert model.last.results[-1].endswith("-1\n+2\n")
    git(repository, "merge", session["worktree"]["branch"])
    assert host.request("session.delete", sessionId=session["id"]) == {}
    assert_nothing_is_left(repository, home)


def test_the_projects_uncommitted_settings_still_tighten(host, model, repository):
    _, path = in_worktree(host, mode="full")
    (repository / ".yuuki").mkdir()
    (repository / ".yuuki/config.toml").write_text('mode = "plan"')
    model.calls("write_file", path="b", content="").says("Done.")
    host.run("Write it")
    assert host.only("tool")["status"] == "denied"
    assert not (path / "b").exists()
    assert in_worktree(host, mode="full")[0]["mode"] == "plan"


def test_a_worktree_that_holds_work_stays(host, repository):
    git(repository, "config", "status.showUntrackedFiles", "no")

    def hide_a_change(path):
        git(path, "update-index", "--assume-unchanged", "app/a")
        (path / "app/a").write_text("2\n")

    def commit_elsewhere(path, *switch):
        git(path, "switch", *switch)
        commit(path, {"b": str(path)})

    for work, reason in [
        (lambda path: (path / "new").write_text(""), "uncommitted"),
        (hide_a_change, "uncommitted"),
        (lambda path: commit(path, {"b": ""}), "unmerged"),
        (lambda path: commit_elsewhere(path, "--detach"), "unmerged"),
        (lambda path: commit_elsewhere(path, "--create", "topic"), "unmerged"),
        (lambda path: git(path, "worktree", "lock", "."), "failed"),
    ]:
        session, path = in_worktree(host)
        work(path)
        (kept,) = host.request("session.delete", sessionId=session["id"])["keptWorktrees"]
        assert (kept["reason"], kept["path"], kept["branch"]) == (reason, str(path), session["worktree"]["branch"])
        assert (path / "app/a").exists()
        assert git(repository, "branch", "--list", kept["branch"])


def test_a_merged_worktree_goes_with_its_last_fork_but_not_with_an_import(home, host, repository):
    session, path = in_worktree(host)
    commit(path, {"b": ""})
    git(repository, "merge", session["worktree"]["branch"])
    text = host.request("session.export", sessionId=session["id"], format="jsonl")["text"]
    imported = host.request("session.import", text=text)["sessionId"]
    assert host.request("session.delete", sessionId=imported) == {}
    host.request("session.fork", sessionId=session["id"])
    assert host.request("session.delete", sessionId=session["id"])["keptWorktrees"][0]["reason"] == "in_use"

    for dry_run in True, False:
        assert path.exists()
        pruned = host.request("session.prune", olderThanDays=0, workspace=str(repository), dryRun=dry_run)
        assert (pruned["count"], pruned.get("keptWorktrees")) == (1, None)
    assert_nothing_is_left(repository, home)


def test_a_branch_outlives_its_folder_only_if_it_is_unmerged(host, repository):
    for files in {}, {"b": ""}:
        session, path = in_worktree(host)
        if files:
            commit(path, files)
        shutil.rmtree(path)
        assert bool(host.request("session.delete", sessionId=session["id"])) == bool(files)
        assert bool(git(repository, "branch", "--list", session["worktree"]["branch"])) == bool(files)


def test_a_creation_that_fails_says_why_and_leaves_nothing(home, host, spawn_host, workspace):
    def code(host=host, **fields):
        return host.refused("session.new", worktree=True, **fields)["code"]

    assert code() == "no_repository"
    git(workspace, "init")
    assert code() == "no_commit"
    commit(workspace, {"a": "1\n"})
    assert code(spawn_host(env={"PATH": str(home.user)})) == "no_git"
    assert code(model="nobody/x") == "unknown_provider"
    (workspace / "untracked").mkdir()
    assert code(workspace="untracked") == "no_commit"
    blob = git(workspace, "rev-parse", "HEAD:a")
    (workspace / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert code() == "worktree_failed"
    assert host.request("session.list")["sessions"] == []
    assert_nothing_is_left(workspace, home)


def test_the_command_line_continues_there_says_what_stays_and_replays_without_git(cli, home, model, repository):
    recordings = [str(home.user / name) for name in ("first.jsonl", "second.jsonl")]
    model.calls("write_file", path="b", content="").says("Written.").calls("list_files").says("Seen.")
    first = cli("run", "--worktree", "--mode", "auto", "--record", recordings[0], "Write it")
    (path,) = home.path.glob("worktrees/*")
    assert f"Working in {path}, on the new branch yuuki-" in first.stderr
    assert cli("run", "--continue", "--record", recordings[1], "Look").stdout == "Seen.\n"
    assert model.last.results[-1].endswith("\nb")

    pruned = cli("sessions", "prune", "--older-than", "0")
    assert f"{repository} (yuuki-" in pruned.stdout
    assert f"Keeping the worktree {path} and its branch" in pruned.stderr
    replayed = cli("replay", *recordings, env={"PATH": str(home.user)})
    assert (replayed.code, replayed.stderr) == (0, ""), replayed.stdout


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("*\n")


@pytest.mark.parametrize(
    "result",
    ["结果/第 1 次.csv", "结果/build/model.bin", "app/build/run.log", "own/scores", "dist/a/plot.png", "target/scores"],
)
def test_ignored_results_keep_a_worktree_and_the_dry_run_says_so(cli, host, repository, result):
    commit(repository, {".gitignore": "*.log\n结果/\ndist/\ntarget/\n", "app/build/make.py": ""})
    _, path = in_worktree(host)
    host.stop()
    fill(path, result, "dist/app.js", "target/CACHEDIR.TAG", "target/debug/app")
    fill(path, *(["own/.gitignore"] if result.startswith("own") else []))
    for flags in ["--dry-run"], []:
        said = cli("sessions", "prune", "--older-than", "0", *flags).stderr
        assert f"Keeping the worktree {path}" in said and "files that git ignores" in said and result in said
    assert (path / result).exists()


def test_only_what_cannot_be_built_again_holds_a_worktree_back(home, host, repository):
    commit(repository, {".gitignore": "node_modules/\ndist/\n*.pyc\n.env\ndata\nempty/\n"})
    for extra in [], [".env"]:
        session, path = in_worktree(host)
        fill(path, "app/node_modules/a/index.js", "dist/app.js", "app/__pycache__/a.pyc", *extra)
        fill(path, "env/.gitignore", "env/pyvenv.cfg", "env/lib/a.py", ".cache/.gitignore", ".cache/CACHEDIR.TAG")
        (path / "empty").mkdir()
        (path / "data").symlink_to(repository / "app")
        kept = host.request("session.delete", sessionId=session["id"]).get("keptWorktrees", [])
        assert [(each["reason"], each["text"].rpartition(": ")[2]) for each in kept] == [("ignored", ".env.")] * len(
            extra
        )
        assert path.exists() == bool(extra) and (repository / "app/a").exists()


def test_prune_counts_the_kept_worktrees_that_it_does_not_list(home, host, repository):
    for _ in range(3):
        (in_worktree(host)[1] / "new").write_text("")
    host.stop()
    # Hundreds of checkouts would take a minute.
    lowered = (
        "from yuuki_runtime.engine.handlers import archive; archive.MAX_KEPT_LISTED = 1; import yuuki_runtime.__main__"
    )
    argv = [sys.executable, "-c", lowered, "sessions", "prune", "--older-than", "0"]
    said = subprocess.run(argv, env=home.environment(None), capture_output=True, text=True, check=True).stderr
    assert said.count("Keeping the worktree") == 1 and "Keeping 2 more" in said
