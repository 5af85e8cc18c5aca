"""Files that the user changed after the agent did."""

import pytest

from tests.support import steps
from tests.undo.conftest import edit, shell, write

BOM = b"\xef\xbb\xbf"
GBK = "你好".encode("gbk")
# Before the agent, after it, after the user, and after the rewind. None is a conflict.
CASES = {
    "next line": (b"hello\n", b"hi\n", b"hi\nmine\n", b"hello\nmine\n"),
    "far apart": (b"a\nb\nc\nd\n", b"a\nb\nc\nD\ne\n", b"0\nA\nb\nc\nD\ne\n", b"0\nA\nb\nc\nd\n"),
    "line ends": (BOM + b"a\r\nb\nc", BOM + b"a\r\nB\r\nc", BOM + b"a\r\nB\r\nC", BOM + b"a\r\nb\nC"),
    "gbk": (GBK + b"\na\n", GBK + b"\n", b"\x85\x40\n" + GBK + b"\n", b"\x85\x40\n" + GBK + b"\na\n"),
    "half undone": (b"a\nb\nc\n", b"A\nb\nC\n", b"a\nb\nC\n", b"a\nb\nc\n"),
    "same line": (b"a\nb\n", b"A\nb\n", b"A!\nb\n", None),
    "same gap": (b"a\nb\nc\n", b"a\nc\n", b"a\nmine\nc\n", None),
    "inside": (b"a\n", b"a\nb\nc\n", b"a\nb\nmine\nc\n", None),
    "repeated": (b"a\nx\nx\nb\n", b"a\nx\nx\nx\nb\n", b"A\nx\nx\nb\n", None),
    "unended": (b"hello", b"hi\n", b"hi\nmine\n", None),
    "converted": (GBK + b"\n" + GBK, b"a\n" + GBK, "a\n你好".encode(), None),
    "binary": (b"a\n\0\n", b"A\n\0\n", b"A\n\0\nmine\n", None),
    "large": tuple(x and x + b"." * 3_000_000 for x in (b"a\nb\n", b"A\nb\n", b"A\nB\n", None)),
}


def listed(host):
    return {file["path"]: file for file in host.request("session.diff", sessionId=host.session_id)["files"]}


def held(workspace):
    return {name: (workspace / name).read_bytes() for name in CASES}


def test_only_the_agents_lines_go_back_and_can_come_again(agent, host, workspace):
    (drafts := workspace.parent / "drafts").mkdir()
    for name, (before, agents, _, _) in CASES.items():
        (workspace / name).write_bytes(before)
        (drafts / name).write_bytes(agents)
    run_id = agent.does(shell("; ".join(f"cat '../drafts/{name}' >'{name}'" for name in CASES)))
    for name, (_, _, users, _) in CASES.items():
        (workspace / name).write_bytes(users)
    (workspace / "next line").chmod(0o700)
    both, conflicts = held(workspace), sorted(name for name, case in CASES.items() if case[3] is None)

    marks = {name: (file["certain"], file["conflict"]) for name, file in listed(host).items()}
    assert marks == {name: (name not in conflicts, name in conflicts) for name in CASES}
    preview = agent.rewind(preview=True)
    assert (preview["restored"], preview["conflicts"]) == (sorted(CASES.keys() - conflicts), conflicts)
    assert held(workspace) == both

    undo = agent.rewind(expect=preview["token"])
    assert held(workspace) == {name: case[3] or case[2] for name, case in CASES.items()}
    assert (workspace / "next line").stat().st_mode & 0o777 == 0o700
    assert sorted(listed(host)) == conflicts
    again = agent.rewind(run_id, preview=True)
    assert (again["restored"], again["conflicts"]) == ([], conflicts)

    redo = agent.rewind(undo["rewindId"])
    assert held(workspace) == both
    last = agent.rewind(redo["rewindId"])
    redone = {record["runId"]: record.get("redo", False) for record in host.records("rewind")}
    assert [redone[each["rewindId"]] for each in (undo, redo, last)] == [False, True, False]


def test_rewinds_go_back_run_by_run_past_the_users_edits(agent, host, user, workspace):
    user(r"printf 'a\nb\nc\n' >f")
    agent.does(edit("f", "a", "A"))
    user("echo one >>f")
    agent.does(steps.call("read_file", path="f"), edit("f", "c", "C"))
    user("echo two >>f")
    assert "one" not in [line[1:] for line in listed(host)["f"]["diff"].splitlines() if line[0] in "+-"]

    stale = agent.rewind(preview=True)["token"]
    user("echo three >>f")
    assert host.refused("session.rewind", sessionId=host.session_id, expect=stale)["code"] == "conflict"
    for expected in "A b c one two three", "a b c one two three":
        assert agent.rewind()["restored"] == ["f"]
        assert (workspace / "f").read_text().split() == expected.split()
    assert "kept someone else's: f." in agent.told()[-1]


@pytest.mark.parametrize("redone", [False, True])
def test_the_model_cannot_overwrite_the_users_lines_unread(agent, user, workspace, redone):
    user("echo a >f")
    agent.does(steps.call("read_file", path="f"), edit("f", "a", "A"))
    user("echo mine >>f")
    undo = agent.rewind()
    if redone:
        agent.rewind(undo["rewindId"])
    agent.does(write("f", "new\n"))
    assert (workspace / "f").read_text() == ("A\nmine\n" if redone else "a\nmine\n")


def test_a_file_that_holds_a_secret_is_not_merged(agent, home, host, user, workspace):
    secret = "made-up-0f9d8c7b6a5e4d3c2b1a"
    home.env["SHOP_API_KEY"] = secret
    host.restart()
    user(f"printf 'a\\nb\\n{secret}\\n' >f")
    agent.does(shell("echo agent >>f"))
    (workspace / "f").write_text(both := f"mine\nb\n{secret}\nagent\n")
    assert agent.rewind()["conflicts"] == ["f"] and (workspace / "f").read_text() == both
