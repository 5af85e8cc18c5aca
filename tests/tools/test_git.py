import os

import pytest

from tests.support.git import commit, git, set_traps


@pytest.mark.parametrize("mode", ["plan", "auto", "full"])
def test_git_answers_unasked_and_neither_runs_nor_changes_anything(call, host, tree, workspace, mode):
    commit(workspace, {"说明.md": "旧\n-- gone\n", "same": "same\n"}, "初始提交")
    tree({"说明.md": "新\n", "未跟踪": ""})
    os.utime(workspace / "same", (1, 1))
    sprung, index = set_traps(workspace), (workspace / ".git/index").read_bytes()
    host.new_session(mode=mode)

    assert call("git", action="status")["result"] == "## main\n M 说明.md\n?? 未跟踪"
    diff = call("git", action="diff")
    assert diff["result"].startswith("diff --git a/说明.md b/说明.md\n")
    assert diff["display"] == {"kind": "diff", "path": ".", "diff": diff["result"], "added": 1, "removed": 2}
    log = call("git", action="log")
    assert log["result"].endswith(" Ann: (HEAD -> main) 初始提交")
    assert log["display"]["command"] == "git log --oneline"
    assert not host.records("approval")
    assert not sprung.exists()
    assert (workspace / ".git/index").read_bytes() == index


@pytest.mark.parametrize("sandbox", [{}, {"YUUKI_BWRAP": "/nowhere"}], ids=["sandbox", "none"])
def test_a_protected_file_is_named_but_never_shown(call, home, host, tree, workspace, sandbox):
    home.env |= sandbox
    commit(workspace, {".env": "KEY=made-up-1\n", "a": "1\n", "was-a-file": "1\n", "private/plan": "made-up\n"})
    (workspace / "was-a-file").unlink()
    commit(workspace, {".env": "KEY=made-up-2\n", "a": "2\n", "was-a-file/.env": "KEY=made-up\n"})
    tree({".env": "KEY=made-up-3\n", "private/plan": "made-up too\n"})
    git(workspace, "add", "--all")
    tree({".env": "KEY=made-up-4\n", "a": "3\n"})
    host.new_session(mode="plan", rules={"deny": {"read": ["private/**"]}})

    assert "+3\n" in call("git", action="diff")["result"]
    assert call("git", action="diff", staged=True)["result"].endswith("withheld: .env, private/plan]")
    ranged = call("git", action="diff", revision="HEAD^..HEAD")["result"]
    assert "+2\n" in ranged
    assert ranged.endswith("withheld: .env, was-a-file/.env]")
    for revision in "HEAD:.env", git(workspace, "rev-parse", "HEAD:private"):
        assert call("git", action="diff", revision=revision)["status"] == "failed"
    assert "made-up" not in str(host.lines)


def test_paths_are_literal_and_relative_to_a_workspace_below_the_top(call, host, tree, workspace):
    commit(workspace, {"top": "1\n", "app/a": "1\n", "app/*": "1\n"})
    commit(workspace, {"app/a": "2\n"}, "Second")
    tree({"top": "3\n", "app/a": "3\n", "app/*": "3\n"})
    host.new_session(mode="ask", workspace=str(workspace / "app"))

    assert call("git", action="status")["result"] == "## main\n M *\n M a"
    assert call("git", action="diff")["display"]["added"] == 2
    assert call("git", action="diff", path="*")["result"].count("diff --git") == 1
    assert call("git", action="log", path="*")["result"].endswith("Add files")
    assert call("git", action="log", limit=1)["result"].endswith("Second")


def test_mistakes_are_explained_and_no_argument_is_an_option(call, workspace):
    assert "not a git repository" in call("git", action="status")["result"]
    commit(workspace, {"a": "1\n"})
    for arguments, told in [
        ({"revision": "--output=written"}, "no option"),
        ({"revision": "nowhere"}, "bad revision 'nowhere'"),
        ({"path": ".."}, "only inside the workspace"),
        ({"path": "--output=written"}, "No differences"),
    ]:
        assert told in call("git", action="diff", **arguments)["result"]
    assert sorted(path.name for path in workspace.iterdir()) == [".git", "a"]
