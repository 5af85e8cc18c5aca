"""A file that holds a secret comes back byte for byte, and its copy does not hold the secret."""

import hashlib
import shutil
import sqlite3
import stat
from contextlib import closing

import msgspec
import pytest

from tests.support import steps
from tests.support.store import saved_contents
from tests.undo.conftest import edit, reasons, shell, write
from yuuki_runtime.store.compression import compress
from yuuki_runtime.store.undo import MASKED

PASSWORD, KEY = 'Xk9mQ2"vLp7wZ', "sk-made-up-0123456789abcdefXYZ"
CONTENT = f"\ufeff密码 = '{PASSWORD}'\r\nport = 1\r\n{KEY}{PASSWORD} Xk9mQ2\\\"vLp7wZ".encode()


@pytest.fixture
def file(home, user, workspace):
    home.env |= {"PGPASSWORD": PASSWORD, "OPENAI_API_KEY": KEY}
    user("git init -q")
    (path := workspace / "配置.py").write_bytes(CONTENT)
    return path


@pytest.mark.parametrize("change", [shell("rm 配置.py"), edit("配置.py", "port = 1", "port = 2")], ids=["rm", "edit"])
def test_it_is_restored_after_a_restart(file, agent, home, host, change):
    agent.does(change)
    host.restart()
    assert agent.rewind()["restored"] == ["配置.py"] and file.read_bytes() == CONTENT
    copies = b"".join(saved_contents(home))
    assert b"port = 1" in copies and b"Xk9mQ2" not in copies and KEY.encode() not in copies


@pytest.mark.parametrize("variable", ["PGPASSWORD", "OPENAI_API_KEY"])
def test_a_value_that_is_no_longer_known_is_asked_for_by_name(file, agent, home, host, cli, variable):
    run_id = agent.does(shell("rm 配置.py"))
    host.stop()
    earlier, home.env[variable] = home.env[variable], "made-up-newer-0123456789"
    host.restart()
    needed = {"reason": "secret_needed", "path": "配置.py", "variables": [variable]}
    needed["why"] = "it held a secret that Yuuki no longer knows; supply that and rewind this run again"
    assert needed in agent.rewind(preview=True)["notUndone"] and needed in agent.rewind()["notUndone"]
    assert not file.exists()
    host.stop()
    assert f"earlier value of {variable}" in cli("sessions", "rewind", host.session_id, "--run", run_id).stdout
    home.env[variable] = earlier
    host.restart()
    assert agent.rewind(run_id)["restored"] == ["配置.py"] and file.read_bytes() == CONTENT


def test_a_password_that_was_replaced_before_the_change_is_not_needed(file, agent, home, host):
    agent.does(shell("touch first"), shell("touch second"))
    del home.env["PGPASSWORD"]
    host.restart()
    agent.does(shell("rm 配置.py"))
    assert agent.rewind()["restored"] == ["配置.py"] and file.read_bytes() == CONTENT


def test_a_whole_copy_from_before_the_value_was_a_secret_still_needs_nothing(file, agent, home, host):
    del home.env["PGPASSWORD"], home.env["OPENAI_API_KEY"]
    run_id = agent.does(shell("mv 配置.py moved.py"))
    home.env["PGPASSWORD"] = PASSWORD
    host.restart()
    agent.does(edit("moved.py", "port = 1", "port = 2"))
    del home.env["PGPASSWORD"]
    host.restart()
    agent.rewind(run_id)
    assert file.read_bytes() == CONTENT


def test_a_secret_of_the_login_shell_is_found_by_a_runtime_that_has_run_nothing(file, agent, home, host):
    del home.env["PGPASSWORD"]
    home.env |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/bash"}
    (home.user / ".bash_profile").write_text(f"export PGPASSWORD='{PASSWORD}'\n")
    agent.does(shell("rm 配置.py"))
    assert b"Xk9mQ2" not in b"".join(saved_contents(home))
    host.restart()
    assert agent.rewind()["restored"] == ["配置.py"] and file.read_bytes() == CONTENT


def fingerprint(value, content):
    """As it was stored before there was a key."""
    return hashlib.blake2s(value.encode(), digest_size=8, key=hashlib.sha256(content).digest()).digest()


def test_nothing_in_the_store_or_an_export_confirms_a_guess(file, agent, home, host, cli, user, workspace):
    user("git add .; git commit -qm First")
    patch = "*** Begin Patch\n*** Delete File: copy.py\n*** End Patch"
    first = agent.does(steps.call("read_file", path="配置.py"), shell("perl -pi -e s/port/host/ 配置.py"))
    agent.does(edit("配置.py", "host = 1", "host = 2"), shell("cp 配置.py copy.py"))
    agent.does(steps.call("apply_patch", patch=patch))
    assert {x["status"] for x in host.records("tool")} == {"succeeded"}
    exported = cli("sessions", "export", host.session_id, "--format", "jsonl").stdout
    assert agent.rewind(first, all=True)["restored"] == ["配置.py"] and file.read_bytes() == CONTENT
    host.stop()
    assert '"sight"' in exported
    stored = b"".join([exported.encode(), *saved_contents(home), *(x.read_bytes() for x in home.path.glob("*.db*"))])
    for version in CONTENT, CONTENT.replace(b"port", b"host"), CONTENT.replace(b"port = 1", b"host = 2"):
        digest = hashlib.sha256(version)
        proofs = digest.digest(), digest.hexdigest().encode(), fingerprint(PASSWORD, version)
        assert [proof in stored for proof in proofs] == [False] * 3
    assert [stat.S_IMODE(key.stat().st_mode) for key in home.path.glob("digest-keys/[!.]*")] == [0o600]


def test_a_file_that_was_read_can_be_replaced_after_a_restart(file, agent, host):
    agent.does(steps.call("read_file", path="配置.py"))
    host.restart()
    agent.does(write("配置.py", "port = 3"))
    assert file.read_text().endswith("port = 3")


@pytest.mark.parametrize("change", [shell("rm 配置.py"), edit("配置.py", "port = 1", "port = 2")], ids=["rm", "edit"])
def test_without_the_key_it_is_left_until_the_key_is_back(file, agent, home, host, workspace, change):
    first = agent.does(change, write("plain", "1"))
    shutil.move(home.path / "digest-keys", workspace.parent / "backup")
    # This one is saved under a new key.
    (workspace / "other.py").write_text(PASSWORD)
    agent.does(shell("rm other.py"))
    result = agent.rewind(first)
    assert (result["restored"], result["removed"], result["conflicts"]) == (["other.py"], ["plain"], [])
    assert reasons(result) == {"配置.py": "key_missing"} and "digest-keys" in str(result["notUndone"])
    assert host.request("session.diff", sessionId=host.session_id, runId=first)["files"][0]["note"] == "secret"
    shutil.copytree(workspace.parent / "backup", home.path / "digest-keys", dirs_exist_ok=True)
    assert agent.rewind(first)["restored"] == ["配置.py"] and file.read_bytes() == CONTENT


def test_a_copy_from_before_there_was_a_key_is_restored(file, agent, home, host):
    file.write_bytes(content := f"password = '{PASSWORD}'".encode())
    del home.env["PGPASSWORD"]
    agent.does(shell("rm 配置.py"))
    host.stop()
    mark = fingerprint(PASSWORD, content)
    masked = MASKED + compress(msgspec.msgpack.encode([[b"password = '", mark, b"'"], {mark: "PGPASSWORD"}]))
    with closing(sqlite3.connect(home.path / "yuuki.db")) as db, db:
        sql = "UPDATE undo_contents SET data = ? WHERE digest = ?"
        assert db.execute(sql, (masked, hashlib.sha256(content).digest())).rowcount == 1
    home.env["PGPASSWORD"] = PASSWORD
    host.restart()
    assert agent.rewind()["restored"] == ["配置.py"] and file.read_bytes() == content


@pytest.mark.parametrize(("name", "warns"), [(".env", True), ("settings.ini", False)])
def test_the_approval_of_a_write_says_if_it_cannot_be_undone(host, model, workspace, name, warns):
    (workspace / name).write_text("PORT=1\n")
    model.calls("edit_file", path=name, old_text="PORT=1", new_text="PORT=2").says("Done.")
    host.new_session(mode="ask")
    run_id = host.submit("Change the port")
    approval = host.respond(True)
    host.ending(run_id)
    assert ("cannot be undone" in approval["reason"]) == warns
    assert approval["diff"].endswith("@@\n-PORT=1\n+PORT=2\n")
