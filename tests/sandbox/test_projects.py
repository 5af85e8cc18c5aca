"""Real work in the sandbox."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.sandbox.conftest import PYTHON, SECRET, linux_only, names_in, plant
from tests.support.git import commit, git
from tests.support.home import CHECKOUT
from tests.support.waiting import eventually
from yuuki_runtime.config.redaction import PLACEHOLDER

SHARING = """
import asyncio, multiprocessing
if __name__ == "__main__":
    asyncio.run(asyncio.sleep(0))
    with multiprocessing.get_context("{}").Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]
"""


@pytest.mark.parametrize("system", ["as it is", "on an older kernel"])
@pytest.mark.skipif("config.getoption('mac_disk')", reason="over FUSE, a removed file that is still open has no status")
def test_pytest_and_git_commit_work(sh, workspace):
    commit(
        workspace, {"test_it.py": "def test_it(tmp_path): (tmp_path / 'x').touch()", "pool.py": SHARING.format("fork")}
    )
    sh.ok(f"""
        PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -B -m pytest -q -p no:cacheprovider; {PYTHON} pool.py
        test -z "$(git status --porcelain)"
        echo new > new.txt; git stash -uq; git stash pop -q; git add -A; git commit -qm New; git clean -fdq
    """)
    assert git(workspace, "show", "--name-only", "--format=") == "new.txt"
    assert git(workspace, "status", "--porcelain") == ""


def test_uv_works_and_keeps_a_private_cache(sh, home, workspace):
    if not (uv := shutil.which("uv", path=f"{CHECKOUT}/.uv/bin:{home.env['PATH']}")):
        pytest.skip("uv is not installed")
    (workspace / "pyproject.toml").write_text('[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.11"\n')
    home.env["PATH"] = f"{Path(uv).parent}:{home.env['PATH']}"
    sh.ok(f'uv run --offline --python {Path(sys.executable).resolve()} python -c pass; touch "$(uv cache dir)/mine"')
    sh.ok('test -e "$(uv cache dir)/mine"')
    assert (workspace / "uv.lock").exists() and not (home.user / ".cache").exists()


@pytest.mark.needs("node", "npm")
def test_npm_installs_and_runs_scripts(sh, home, workspace):
    plant(home.user, ".npmrc")
    (workspace / "lib").mkdir()
    (workspace / "lib/package.json").write_text('{"name": "lib", "version": "1.0.0"}')
    test = """node -e "require('lib/package.json'); require('child_process').execSync('true')" """
    (workspace / "package.json").write_text(
        json.dumps({"dependencies": {"lib": "file:lib"}, "scripts": {"test": test}})
    )
    sh.ok("npm install-test --offline --no-audit --no-update-notifier")
    assert not (home.user / ".npm").exists()


@linux_only
def test_a_masked_secret_is_no_change_to_git(sh, workspace):
    commit(workspace, {"a.txt": "a", ".env": f"KEY={SECRET}\n", "edited [1].env": "A=1\n", ".aws/config": SECRET})
    (workspace / "edited [1].env").write_text(f"A={SECRET}\n")
    plant(workspace, "untracked.env")
    output = sh.ok(
        "echo b > a.txt; git status --short; git diff; git commit -qam One; touch c; git add -A; git commit -qm Two"
    )
    assert PLACEHOLDER not in output and SECRET not in output and " .env" not in output and "untracked" not in output
    assert git(workspace, "diff", "--name-only", "HEAD~2", "HEAD").split() == ["a.txt", "c"]
    assert git(workspace, "status", "--porcelain").splitlines() == ['M "edited [1].env"', "?? untracked.env"]


@linux_only
def test_git_can_reset_past_a_masked_file(sh, workspace):
    commit(workspace, {"a.txt": "a", ".npmrc": "fund=false\n"})
    sh.ok("echo b > a.txt; git reset --hard; git checkout -b other; git checkout .")
    assert (workspace / ".npmrc").read_text() == "fund=false\n"


def test_git_switches_past_editor_settings_and_to_a_remotes_branch(sh, workspace):
    names = ".vscode/settings.json", ".pre-commit-config.yaml"
    commit(workspace, dict.fromkeys(names, "old"))
    git(workspace, "remote", "add", "origin", ".")
    git(workspace, "update-ref", "refs/remotes/origin/theirs", "HEAD")
    commit(workspace, dict.fromkeys(names, "new"))
    sh.ok("git switch theirs; git switch -c done; git switch theirs; git branch -d done")
    assert git(workspace, "status", "--porcelain", "--branch") == "## theirs...origin/theirs"


def test_a_switch_that_changes_a_guarded_file_asks_first_or_else_is_a_failure(sh, host, model, workspace):
    commit(workspace, {".mcp.json": "old"})
    git(workspace, "branch", "earlier")
    commit(workspace, {".mcp.json": "new"})
    host.new_session(mode="auto")
    model.calls("shell", command="git switch earlier").says("Done.")
    run_id = host.submit("Switch")
    host.respond(True)
    host.ending(run_id)
    assert host.only("approval")["leavesSandbox"] and (workspace / ".mcp.json").read_text() == "old"
    assert sh("git switch main")["status"] == "failed"
    assert "only partly changed" in model.last.results[-1]


def test_a_worktree_inside_the_data_folder_takes_commits(sh, host, home, workspace):
    commit(workspace, {"a.txt": "a"})
    git(workspace, "worktree", "add", "-b", "side", str(tree := home.path / "worktrees/side"))
    plant(workspace, ".env")
    host.new_session(mode="auto", workspace=str(tree))
    sh.ok("echo b > a.txt; git commit -qam Changed")
    own = f"{workspace}/.git/worktrees/side"
    sh.refused(
        f"touch {workspace}/a.txt",
        f"grep {SECRET} {workspace}/.env",
        f"touch {workspace}/.git/hooks/x",
        f"echo > {own}/commondir",
        "echo > .git",
        f"cat {home.config}",
    )
    assert git(workspace, "show", "side:a.txt") == "b"


def test_further_folders_can_be_made_writable(sh, host, home, tmp_path):
    (extra := tmp_path / "extra").mkdir()
    (home.user / "out").mkdir()
    home.set(sandbox={"writable": ["~/out", "~/absent"]})
    host.new_session(mode="auto", extraDirs=[str(extra)])
    sh.ok(f"touch ~/out/one {extra}/two")
    sh.refused(f"echo > {extra}/.mcp.json")
    assert (names_in(home.user / "out"), names_in(extra)) == (["one"], ["two"])


def test_files_move_freely_around_a_secret(sh, workspace):
    plant(workspace, "app/.env")
    sh.ok(f"""touch one; {PYTHON} -ISc 'import os; os.rename("one", "app/one")'""")


def test_the_sessions_own_artifacts_are_readable(sh, home, host):
    sh.ok("seq 100000")
    assert "50000" in sh.ok(f"grep -rhx 50000 {home.path}/artifacts/{host.session_id}")


@linux_only
def test_the_temp_folder_is_the_sessions_own(sh, host):
    sh.ok("echo kept > $TMPDIR/note; echo kept > /tmp/yuuki-test-note; mkdir -p /tmp/ro/x; chmod 500 /tmp/ro")
    assert sh.ok("cat $TMPDIR/note /tmp/yuuki-test-note") == "kept\nkept\n"
    assert not Path("/tmp/yuuki-test-note").exists()
    host.new_session(mode="auto")
    sh.refused("cat $TMPDIR/note")


@pytest.mark.parametrize("system", ["as it is", "as a user"])
def test_a_jobs_server_is_reachable_from_the_next_command(sh, workspace):
    (workspace / "server.py").write_text(
        "import socket\n"
        "server = socket.create_server(('127.0.0.1', 8123)); open('ready', 'w')\n"
        "server.accept()[0].sendall(b'hello')"
    )
    sh(f"{PYTHON} -IS server.py", background=True)
    assert sh.ok("until [ -e ready ]; do sleep 0.02; done; cat < /dev/tcp/127.0.0.1/8123") == "hello"


def test_unix_sockets_in_the_temp_folder_work_within_and_between_commands(sh, cli, workspace):
    if sys.platform == "linux" and "Landlock" not in cli("doctor").stdout:
        pytest.skip("this kernel's Landlock does not know Unix sockets")
    (workspace / "pool.py").write_text(SHARING.format("forkserver"))
    opening = f"{PYTHON} -ISc \"from socket import *; s = socket(AF_UNIX); path = '$TMPDIR/s'"
    sh(f"{opening}; s.bind(path); s.listen(); open('ready', 'w'); s.accept()\"", background=True)
    sh.ok(f'{PYTHON} pool.py; until [ -e ready ]; do sleep 0.02; done; {opening}; s.connect(path)"')


@linux_only
def test_a_subfolder_keeps_its_repositorys_instructions_while_a_job_runs(host, model, workspace):
    commit(workspace, {"AGENTS.md": "Indent with three spaces.", "app/a.txt": "a"})
    host.new_session(mode="auto", workspace=str(workspace / "app"))
    model.calls("shell", command="touch started; sleep 60", background=True).says("Started.").says("Hello.")
    host.run("Start it")
    eventually((workspace / "app/started").exists, "the job to start")
    assert (workspace / "app/.git").is_dir(), "the sandbox's stub"
    host.run("Hi")
    assert "three spaces" in model.last.body["messages"][0]["content"]
