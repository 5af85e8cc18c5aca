"""What version 0.1.0 wrote beside its store still works. It made the files in `files-0.1.0`, which never change."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests.hooks.defining import write

KEPT = Path(__file__).with_name("files-0.1.0")


def fields_of(old, new):
    """`new`, without the fields that later versions have added."""
    return {name: fields_of(old[name], new[name]) for name in old} if isinstance(old, dict) else new


@pytest.fixture
def kept_home(home, model, workspace):
    shutil.copytree(KEPT / "home", home.path, dirs_exist_ok=True)
    moved = {"http://127.0.0.1:8080/v1": model.url, "/tmp/app": str(workspace)}
    for file in home.config, home.path / "trust.json", home.path / "trust-guards.json":
        for old, new in moved.items():
            write(file, file.read_text(encoding="utf-8").replace(old, new))


def test_an_export_imports_whole_and_goes_on(host, workspace):
    lines = [json.loads(line) for line in (KEPT / "export.jsonl").read_bytes().splitlines()]
    records = [line for line in lines if "pos" in line]
    session_id = host.request("session.import", path=str(KEPT / "export.jsonl"), workspace=str(workspace))["sessionId"]
    host.open(session_id, after=0)
    renamed = json.loads(json.dumps(records).replace(records[0]["id"], session_id))
    assert set(host.view) == {record["id"] for record in renamed}
    for record in renamed[1:]:
        # An output that was cut names its artifact's file, which is a new one.
        changing = {"seq", "private", *(["output"] if "cut" in record else [])}
        expected = {name: record[name] for name in record.keys() - changing}
        assert fields_of(expected, host.view[record["id"]]) == expected
    [long] = (record["cut"] for record in renamed if "cut" in record)
    assert host.artifact(long["artifactId"]).split() == [*map(str, range(1, 12001)), "你好"]
    host.assert_usable()


def test_a_recording_replays(cli):
    done = cli("replay", KEPT / "recording.jsonl")
    assert done.code == 0, done.stdout + done.stderr


@pytest.mark.usefixtures("kept_home")
def test_settings_hold_and_the_vault_gives_its_key(home, host, model):
    found = host.request("settings.get")
    assert found["error"] is None
    assert found["settings"] == tomllib.loads(home.config.read_text(encoding="utf-8"))
    model.calls("shell", command="git push --force").says("Done.")
    host.run("Push")
    assert host.only("tool")["status"] == "denied"
    assert model.last.headers["Authorization"] == "Bearer made-up-key-0123456789"


@pytest.mark.usefixtures("kept_home")
def test_what_was_trusted_still_is_and_a_guard_still_guards(host, model, workspace):
    for name, text in json.loads((KEPT / "project.json").read_bytes()).items():
        write(workspace / name, text)
    assert [each["trusted"] for each in host.request("trust.list")["definitions"]] == [True] * 3

    write(workspace / ".claude/settings.json", "{")
    model.calls("shell", command="echo guarded")
    host.new_session(mode="full")
    host.submit("Go")
    assert "guard" in host.until("approval", status="pending")["reason"]


@pytest.mark.usefixtures("kept_home")
def test_paired_devices_keep_their_tokens_and_rights(spawn_host, daemon):
    url, _ = daemon.pair()
    tokens = json.loads((KEPT / "tokens.json").read_bytes())
    bridge = [sys.executable, "-m", "tests.support.http_bridge", url]
    admin, phone = (spawn_host(command=[*bridge, tokens[name]]) for name in ("admin", "phone"))
    assert [device["admin"] for device in admin.request("device.list")["devices"]] == [True, False, True]
    assert phone.request("session.list")["sessions"] == []
    assert phone.refused("device.list")["code"] == "forbidden"
