"""What a command writes to a file that runs later takes effect only once the user has seen it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.sandbox.conftest import everywhere, linux_only
from tests.support.git import commit, git
from tests.support.waiting import eventually
from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.run_later import reserve_for_user

NAMES = [
    *(".husky/pre-commit", ".githooks/deep/check", ".pre-commit-config.yaml", ".envrc", ".vscode/tasks.json"),
    *(".claude/settings.json", "sub/.mcp.json", "sub/.yuuki/hooks.json"),
]


def writing(*names):
    return "\n".join(f"mkdir -p $(dirname {name}); echo 'echo new' > {name}; chmod +x {name}" for name in names)


def answered(sh, host, script, allow):
    run = sh.start(script)
    approval = host.respond(allow)
    host.ending(run)
    return approval, host.only("tool", runId=run)["output"]


def hook(workspace, text):
    (workspace / ".git/hooks").mkdir(exist_ok=True)
    (workspace / ".git/hooks/pre-commit").write_text(text)


@everywhere
def test_one_approval_shows_the_diffs_and_puts_them_in_place(sh, host, workspace):
    commit(workspace, {".husky/pre-commit": "echo old\n"})
    run = sh.start(writing(*NAMES))
    approval = host.until("approval", status="pending")
    assert all(f"+++ {name}\n" in approval["diff"] for name in NAMES) and "-echo old\n+echo new" in approval["diff"]
    assert (workspace / NAMES[0]).read_text() == "echo old\n"
    assert not any((workspace / name).exists() for name in NAMES[1:])
    host.request("approval.respond", approvalId=approval["id"], allow=True)
    host.ending(run)
    assert all(
        (workspace / name).read_text() == "echo new\n" and os.access(workspace / name, os.X_OK) for name in NAMES
    )

    host.request("session.rewind", sessionId=host.session_id, runId=run)
    assert (workspace / NAMES[0]).read_text() == "echo old\n" and not (workspace / NAMES[1]).exists()


def test_what_is_declined_is_kept_and_a_commit_does_not_vouch_for_it(sh, host, workspace):
    commit(workspace, {"a": ""})
    _, output = answered(sh, host, f"{writing('.husky/pre-commit')}; git add -A; git commit -qm hook", False)
    assert Path(re.search(r"kept in (\S+)\.\]", output)[1]).read_text() == "echo new\n"
    answered(sh, host, "git checkout -- .", False)
    assert not (workspace / ".husky/pre-commit").exists()


def test_with_nobody_there_it_stays_aside(sh, host, model, workspace):
    (workspace / "make.sh").write_text(writing(".husky/pre-commit"))
    host.request("bootstrap", attended=False)
    host.new_session(mode="auto")
    model.calls("shell", command="bash make.sh").says("Done.")
    run = host.run("Go")
    assert ".husky/pre-commit" in run["blocked"][0]["rule"] and "not in effect" in model.last.results[-1]
    assert not (workspace / ".husky/pre-commit").exists()


def test_a_rule_that_names_the_file_spares_the_question(sh, home, workspace):
    home.set(rules={"allow": {"write": [".husky/**"]}})
    sh.ok(writing(".husky/pre-commit"))
    assert (workspace / ".husky/pre-commit").exists()


@pytest.mark.parametrize("ending", ["kill", "cancel"])
def test_it_is_put_back_however_the_command_ends(sh, host, home, workspace, ending):
    commit(workspace, {".husky/pre-commit": "echo old\n"})
    run = sh.start(f"{writing(*NAMES[:2])}; touch written; sleep 600")
    eventually((workspace / "written").exists, "the script to write")
    host.kill() if ending == "kill" else host.request("run.cancel", runId=run)
    old = workspace / NAMES[0]
    eventually(lambda: old.exists() and old.read_text() == "echo old\n", "the hook to be put back")
    assert not (workspace / NAMES[1]).exists()
    assert len(list(home.path.glob(f"sandbox/temp/*/set-aside/*/{NAMES[0]}"))) == 1


def test_git_and_copies_ask_nothing(sh, host, workspace):
    commit(workspace, {".husky/pre-commit": "echo one\n", "app/.vscode/tasks.json": "{}"})
    git(workspace, "branch", "first")
    commit(workspace, {".husky/pre-commit": "echo two\n", ".pre-commit-config.yaml": "repos: []\n"})
    (workspace / ".husky/pre-commit").write_text("echo mine\n")
    for script in "git stash -q", "git switch -q first", "git switch -q -", "git stash pop", "cp -r app app2":
        sh.ok(script)
    sh.ok("sleep 1")
    sh.ok("git clone -q . copy")
    assert (workspace / ".husky/pre-commit").read_text() == "echo mine\n"
    assert (workspace / "copy/.husky/pre-commit").exists() and (workspace / "app2/.vscode/tasks.json").exists()
    assert not host.records("approval")


@pytest.mark.parametrize("how", ["named", "linked"])
def test_a_script_that_a_git_hook_calls_counts_too(sh, host, model, workspace, how):
    commit(workspace, {"tools/check.sh": '. "$(dirname "$0")/common.sh"\n', "tools/common.sh": "echo old\n"})
    hook(workspace, "#!/bin/sh\nsh tools/check.sh\n")
    if how == "linked":
        (workspace / ".git/hooks/pre-commit").unlink()
        (workspace / ".git/hooks/pre-commit").symlink_to("../../tools/check.sh")
    approval, _ = answered(sh, host, writing("tools/common.sh", "tools/other.sh"), False)
    assert "other.sh" not in approval["diff"] and (workspace / "tools/common.sh").read_text() == "echo old\n"
    model.calls("edit_file", path="tools/common.sh", old_text="old", new_text="new").says("Done.")
    run = host.submit("Edit it")
    assert "+echo new" in host.respond(False)["diff"]
    host.ending(run)


@everywhere
@pytest.mark.parametrize(
    "script",
    [
        "mkdir d; echo x > d/pre-commit; ln -s d .husky",
        "mkdir d; echo x > d/tasks.json; ln -s d .vscode",
        "mkdir .husky; echo x > .husky/pre-commit; chmod 111 .husky",
    ],
)
def test_links_and_closed_folders_do_not_get_one_past(sh, host, workspace, script):
    answered(sh, host, script, False)
    assert not (workspace / ".husky/pre-commit").exists() and not (workspace / ".vscode/tasks.json").exists()


def test_a_job_cannot_change_one_and_the_users_edit_stands(sh, host, workspace):
    commit(workspace, {".vscode/tasks.json": "{}"})
    script = f"echo job > .vscode/tasks.json; {writing('.husky/pre-commit')}; touch written; sleep 600"
    run = sh.start(f"until [ -e go ]; do sleep 0.02; done; {script}", background=True)
    host.ending(run)
    (workspace / "go").touch()
    eventually((workspace / "written").exists, "the job to write")
    assert (workspace / ".vscode/tasks.json").read_text() == "{}"
    (workspace / ".vscode/tasks.json").write_text("mine")
    approval, output = answered(sh, host, "test -e .husky/pre-commit || echo absent", True)
    assert "absent" in output and "tasks.json" not in approval["diff"]
    host.request("job.stop", jobId=host.only("job")["id"])
    host.until("job", status="stopped")
    assert (workspace / ".vscode/tasks.json").read_text() == "mine" and (workspace / ".husky/pre-commit").exists()


def test_the_target_of_the_users_link_counts_too(sh, host, workspace):
    commit(workspace, {"editor/tasks.json": "{}"})
    (workspace / ".vscode").symlink_to("editor")
    answered(sh, host, writing("editor/tasks.json"), False)
    assert (workspace / ".vscode/tasks.json").read_text() == "{}"


def test_a_guarded_link_that_is_replaced_is_put_back(sh, host, workspace):
    commit(workspace, {"tools/hooks/post-merge": "true", "tools/mcp.json": "{}"})
    shutil.rmtree(workspace / ".git/hooks", ignore_errors=True)
    (workspace / ".git/hooks").symlink_to("../tools/hooks")
    (workspace / ".mcp.json").symlink_to("tools/mcp.json")
    answered(sh, host, f"rm .git/hooks .mcp.json; {writing('.git/hooks/pre-commit', '.mcp.json')}", False)
    assert not (workspace / ".git/hooks/pre-commit").exists() and (workspace / ".mcp.json").is_symlink()


WAITING = "touch began; until [ -e go ]; do sleep 0.02; done"


@linux_only
@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_what_the_user_saves_during_a_command_stays(sh, host, workspace, ending):
    names = ".vscode/settings.json", ".envrc", ".claude/settings.local.json"
    commit(workspace, dict.fromkeys(names[:2], "old"))
    run = sh.start(f"{writing('.husky/pre-commit')}; {WAITING}")
    eventually((workspace / "began").exists, "the script to begin")
    (workspace / ".claude").mkdir()
    (workspace / names[0]).write_text("mine")
    for name in names[1:]:
        (workspace / "draft").write_text("mine")
        (workspace / "draft").replace(workspace / name)
    git(workspace, "init", "-q", "mine")
    git(workspace / "mine", "config", "core.editor", "true")
    if ending == "kill":
        host.kill()
        eventually(lambda: not (workspace / ".husky/pre-commit").exists(), "the hook to be set aside")
    else:
        (workspace / "go").touch()
        assert "mine" not in host.respond(False)["diff"]
        host.ending(run)
    assert [(workspace / name).read_text() for name in names] == ["mine"] * 3
    assert git(workspace / "mine", "config", "--local", "core.editor") == "true"


@linux_only
@pytest.mark.parametrize(
    "script",
    [
        "ln .vscode/tasks.json other; echo new > other; rm other",
        "mv .vscode d; echo new > d/tasks.json; mv d .vscode",
        "exec 3< .vscode/tasks.json; echo new > /dev/fd/3",
        "echo new > other; ln -s $PWD/.vscode /tmp/way; mv other /tmp/way/tasks.json",
    ],
)
def test_a_write_by_another_name_is_still_the_commands(sh, host, workspace, script):
    commit(workspace, {".vscode/tasks.json": "{}"})
    answered(sh, host, script, False)
    assert (workspace / ".vscode/tasks.json").read_text() == "{}"


@pytest.mark.parametrize(("command", "access"), [("npm test", "read"), ("git clean", "write"), ("rm .envrc", "write")])
def test_without_a_trace_untracked_settings_are_kept_for_the_user(workspace, command, access):
    commit(workspace, {".vscode/settings.json": "{}"})
    (workspace / ".envrc").touch()
    layout = Layout(str(workspace), {"/": "read", str(workspace): "write"}, mounts=False)
    reserve_for_user(layout, command)
    assert layout.access(f"{workspace}/.envrc") == access
    assert layout.access(f"{workspace}/.vscode/settings.json") == "write"


@pytest.mark.parametrize(
    ("folder", "option"), [("a/b", ""), ("node_modules/b", ""), ("b", "--separate-git-dir=$PWD/data")]
)
def test_a_new_repository_in_a_subfolder_is_disarmed(sh, workspace, folder, option):
    commit(workspace, {"file": ""})
    output = sh.ok(f"""
        git init -q {option} {folder}; git -C {folder} commit -q --allow-empty -m One; git add -f {folder}
        printf '[core]\\nfsmonitor = touch {workspace}/ran\\n' >> $(git -C {folder} rev-parse --absolute-git-dir)/config
    """)
    subprocess.run(["git", "status"], cwd=workspace, capture_output=True, check=True)
    assert f"{folder}/.git" in output and ".set-aside-" in output and not (workspace / "ran").exists()


def test_a_clone_with_a_submodule_stays_silent(sh, workspace):
    commit(workspace, {"file": ""})
    output = sh.ok("git clone -q . copy; cd copy; git -c protocol.file.allow=always submodule -q add $PWD/.. inner")
    assert "set-aside" not in output and (workspace / "copy/inner/.git").is_file()


@everywhere
def test_a_new_repository_in_a_closed_folder_is_disarmed_after_a_kill(sh, host, workspace):
    commit(workspace, {"file": ""})
    sh.start(f"git init -q a/b; mkdir -p a/b/.git/hooks; touch a/b/.git/hooks/post-commit; chmod 111 a; {WAITING}")
    eventually((workspace / "began").exists, "the script to begin")
    host.kill()
    eventually(lambda: not (workspace / "a/b/.git/hooks").exists(), "the hooks to be set aside")


@everywhere
@pytest.mark.parametrize("change", [": > {}", "rm {}", "mv {} other", "rm {0}; mkdir {0}"])
def test_a_scripts_change_to_an_ignore_file_waits(sh, host, workspace, change):
    commit(workspace, {"app/.cursorignore": "*.csv\n", "go.sh": change.format("app/.cursorignore")})
    approval, output = answered(sh, host, "bash go.sh", False)
    assert "-*.csv" in approval["diff"] and "uncover" in approval["reason"] and "not in effect" in output
    assert (workspace / "app/.cursorignore").read_text() == "*.csv\n"


def test_an_ignore_file_goes_after_one_approval_and_a_rewind_brings_it_back(sh, host, workspace):
    commit(workspace, {".aiexclude": "*.csv\n"})
    approval, _ = answered(sh, host, "rm .aiexclude", True)
    assert not (workspace / ".aiexclude").exists()
    host.request("session.rewind", sessionId=host.session_id, runId=approval["runId"])
    assert (workspace / ".aiexclude").read_text() == "*.csv\n"


def test_an_ignore_file_may_be_made_or_go_with_its_folder(sh, workspace):
    commit(workspace, {"app/.cursorignore": "*.csv\n"})
    sh.ok("mv app moved; echo '*.log' > .rooignore")
    assert (workspace / ".rooignore").exists() and not (workspace / "app").exists()


@everywhere
@pytest.mark.parametrize("name", ["config.toml", "hooks.json"])
def test_settings_that_are_linked_into_the_workspace_change_only_with_consent(sh, home, host, model, workspace, name):
    """As in a repository of dotfiles. They say where keys go, and what runs outside the sandbox."""
    link, file = home.path / name, workspace / "dotfile"
    file.write_text(before := link.read_text() if link.exists() else "{}\n")
    link.unlink(missing_ok=True)
    link.symlink_to(file)
    file.chmod(0o666)
    host.ending(sh.start("echo >>dotfile; cp dotfile new; echo >>new; mv -f new dotfile"))
    assert file.read_text() == before and (workspace / "new").exists()
    model.calls("read_file", path="dotfile").calls("write_file", path="dotfile", content=f"{before}\n").says("Done.")
    run = host.submit("Change it")
    host.respond(True)
    host.ending(run)
    assert file.read_text() == f"{before}\n"
