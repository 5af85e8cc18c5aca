"""A script can destroy ignored files without a question, so undo keeps copies of the small ones."""

import pytest

from tests.undo.conftest import reasons, shell, tree
from yuuki_runtime.system.coverage import MAX_IGNORED_FILE_BYTES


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


def test_secrets_logs_and_large_files_get_no_copy(agent, user, workspace):
    user("echo KEY=made-up >.env; echo started >app.log")
    (workspace / "data/big.bin").write_bytes(bytes(MAX_IGNORED_FILE_BYTES + 1))
    runs_script(agent, workspace, "rm -r .env app.log data")
    assert reasons(agent.rewind(all=True)).keys() == {".env", "app.log", "data/big.bin"}
    assert (workspace / "data/b.csv").exists()
