"""What a host needs to complete `@file`, choose a workspace and run `!command`, with no disk or tool of its own."""

import unicodedata

from tests.support.caseless import takes_any_bytes


def make(workspace, *paths):
    for path in paths:
        (workspace / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace / path).touch()


def test_paths_are_found_by_their_letters_best_first_without_what_git_ignores(host, workspace):
    make(workspace, "src/domain.py", "src/Main.py", "main/other.py", "my/a/index.md", "build/main.o", "notes.txt")
    (workspace / ".gitignore").write_text("build/\n")
    found = host.request("path.find", query="main", sessionId=host.new_session())
    assert found == {"paths": ["main", "src/Main.py", "src/domain.py", "main/other.py", "my/a/index.md"], "more": False}
    assert host.request("path.find", query="main", limit=1) == {"paths": ["main"], "more": True}


def test_a_query_is_text_in_any_script(host, workspace):
    accented = unicodedata.normalize("NFD", "café.md")
    make(workspace, "文档/设计 说明[1].md", accented, "a^b\\c")
    if takes_any_bytes(workspace):
        make(workspace, "bad\udcff")
    for query, expected in ("设说[", ["文档/设计 说明[1].md"]), ("CAFÉ", [accented]), ("^\\", ["a^b\\c"]), (".*", []):
        assert host.request("path.find", query=query)["paths"] == expected
    assert host.request("path.find", query="bad")["paths"] == []


def test_folders_are_listed_from_the_default_workspace(host, workspace):
    make(workspace, ".hidden/x", "b/x", "A/x", "项目/x", "file")
    if takes_any_bytes(workspace):
        make(workspace, "bad\udcff/x")
    listed = host.request("path.list")
    assert (listed["path"], listed["parent"]) == (str(workspace), str(workspace.parent))
    assert listed["folders"] == ["A", "b", "项目", ".hidden"]
    assert host.request("path.list", path="/")["parent"] is None
    assert "Not a directory" in host.refused("path.list", path="file")["message"]


def test_a_command_needs_no_tools_name(host):
    host.ending(host.request("tool.call", command="echo 你好")["runId"])
    assert host.only("tool", status="succeeded")["output"].strip() == "你好"
    assert host.only("run")["text"] == host.only("session")["title"] == "!echo 你好"
    for fields in {}, {"name": "shell", "command": "ls"}, {"command": "ls", "input": {"timeout": 1}}:
        assert host.refused("tool.call", **fields)["code"] == "invalid_command"
