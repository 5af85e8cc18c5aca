"""A device that is no admin cannot change settings, keys or trust, by asking or by a detour."""

import pytest


@pytest.fixture
def device(spawn_host):
    return spawn_host(door="http", admin=False)


def test_what_states_such_a_change_is_refused(device, host, home, workspace):
    session_id, before = device.new_session(), home.config.read_text()
    (workspace / "link").symlink_to(home.path)
    for op, fields in [
        ("settings.save", {"settings": {"mode": "full"}}),
        ("key.set", {"provider": "deepseek", "key": "sk-made-up"}),
        ("key.delete", {"provider": "deepseek"}),
        ("trust.accept", {"digests": ["x"]}),
        ("trust.revoke", {}),
        ("device.pair", {"admin": True}),
        ("device.list", {}),
        ("daemon.listen", {}),
        ("session.new", {"mode": "full"}),
        ("session.new", {"env": {"BASH_ENV": "x"}}),
        ("session.new", {"mcpServers": {"s": {"command": "true"}}}),
        ("session.new", {"rules": {"allow": {"write": ["/**"]}}}),
        ("session.new", {"workspace": str(workspace / "link" / "plugins")}),
        ("session.new", {"extraDirs": [str(home.path)]}),
        ("session.update", {"sessionId": session_id, "mode": "full"}),
        ("session.import", {"path": str(home.config), "workspace": str(workspace)}),
        ("run.start", {"text": "Read", "attachments": [str(home.config)]}),
    ]:
        assert device.refused(op, **fields)["code"] == "forbidden", (op, fields)
    assert home.config.read_text() == before
    assert "settings.save" not in device.request("bootstrap")["capabilities"]
    assert device.request("settings.get")["effective"] == {"model": "mock/scripted", "mode": "ask"}


def test_a_session_in_full_mode_can_be_watched_and_stopped_but_not_directed(device, host, home, model):
    home.set(mode="full")
    device.new_session()
    assert device.only("session")["mode"] == "ask"
    model.holds()
    run_id = host.submit("Work")
    device.open(host.session_id)
    for op, fields in [
        ("run.start", {"text": "Hi"}),
        ("run.steer", {"runId": run_id, "text": "Hi"}),
        ("session.update", {"sessionId": host.session_id, "mode": "auto"}),
        ("session.fork", {"sessionId": host.session_id}),
        ("session.rewind", {"sessionId": host.session_id}),
        ("tool.call", {"name": "shell", "input": {"command": "true"}}),
    ]:
        assert device.refused(op, **fields)["code"] == "forbidden"
    device.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"


@pytest.mark.parametrize("detour", ["own settings", "project's settings", "command"])
def test_it_can_deny_but_not_allow_a_call_that_would_get_round_that(device, home, detour):
    name, arguments = {
        "own settings": ("write_file", {"path": str(home.path / "hooks.json"), "content": "{}"}),
        "project's settings": ("write_file", {"path": ".yuuki/config.toml", "content": ""}),
        "command": ("shell", {"command": "touch made", "unsandboxed": True}),
    }[detour]
    run_id = device.request("tool.call", sessionId=device.new_session(), name=name, input=arguments)["runId"]
    approval = device.until("approval", status="pending")["id"]
    assert device.refused("approval.respond", approvalId=approval, allow=True)["code"] == "forbidden"
    device.request("approval.respond", approvalId=approval, allow=False)
    device.ending(run_id)
    assert device.only("tool")["status"] == "denied"
