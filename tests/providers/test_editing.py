"""Trying, saving and removing a provider, and that a key goes only to the server that it was given for."""

import json
from contextlib import closing

import pytest

from tests.support import steps
from tests.support.model import MockModel

OLD, NEW = "made-up-old-0123456789", "made-up-new-0123456789"


@pytest.fixture
def elsewhere():
    with closing(MockModel()) as server:
        yield server


@pytest.fixture
def lab(host, model):
    host.request("provider.save", provider="lab", baseUrl=model.url, key=OLD)


def key_sent(host, server, **fields):
    server.replays(json.dumps({"data": []}).encode(), content_type="application/json")
    host.request("model.list", **{"provider": "lab"} | fields)
    return next((key for key in (OLD, NEW) if key in str(server.last.headers)), None)


def test_a_trial_stores_nothing_and_shows_another_server_only_its_own_key(lab, host, model, elsewhere):
    before = host.request("settings.get"), host.request("key.list")
    assert key_sent(host, model, key=NEW) == NEW
    assert key_sent(host, model, baseUrl=f"{model.url}/beta") == OLD
    assert key_sent(host, elsewhere, baseUrl=elsewhere.url) is None
    assert key_sent(host, elsewhere, provider="second", baseUrl=elsewhere.url, key=NEW) == NEW
    assert (host.request("settings.get"), host.request("key.list")) == before
    assert key_sent(host, model) == OLD


def test_moving_a_provider_leaves_its_key_behind(lab, host, model, elsewhere):
    move = {"providers": {"lab": {"base_url": elsewhere.url}}}
    assert "another server" in host.refused("settings.save", settings=move)["message"]
    host.request("provider.save", provider="lab", baseUrl=elsewhere.url)
    assert key_sent(host, elsewhere) is None
    host.request("provider.save", provider="lab", baseUrl=model.url, key=NEW)
    assert key_sent(host, model) == NEW


def test_an_address_that_is_edited_by_hand_does_not_get_the_key(lab, home, host, model, elsewhere):
    file = home.path / "config.toml"
    before, _, after = file.read_text().rpartition(model.url)
    file.write_text(before + elsewhere.url + after)
    host.new_session(model="lab/any")
    assert "yuuki key set lab" in host.run("Go")["error"]["message"] and not elsewhere.requests
    host.request("key.set", provider="lab", key=NEW)
    assert key_sent(host, elsewhere) == NEW


def test_a_key_that_outlasted_its_provider_does_not_go_to_the_next_of_that_name(lab, host, elsewhere):
    host.request("settings.save", settings={"providers": {"lab": None}})
    host.request("provider.save", provider="lab", baseUrl=elsewhere.url)
    assert key_sent(host, elsewhere) is None


def test_a_key_in_the_environment_does_not_follow_a_provider(home, spawn_host, model, elsewhere):
    home.provider("lab", base_url=model.url, api_key_env="LAB_KEY")
    home.env["LAB_KEY"] = OLD
    host = spawn_host()
    assert host.refused("model.list", provider="lab", baseUrl=elsewhere.url)["code"] == "missing_key"
    assert "LAB_KEY" in host.refused("provider.save", provider="lab", baseUrl=elsewhere.url, key=NEW)["message"]
    assert host.refused("model.list", provider="bedrock", baseUrl=elsewhere.url)["code"] == "conflict"
    assert not elsewhere.requests


def test_a_change_that_is_refused_loses_nothing(lab, home, host, model, elsewhere):
    for fields in {"baseUrl": "nowhere"}, {"baseUrl": elsewhere.url, "key": "two words"}, {"wire": "morse"}:
        host.refused("provider.save", provider="lab", **fields)
    host.refused("provider.save", provider="a/b", baseUrl=model.url)
    home.config.chmod(0o400)
    assert "read-only" in host.refused("provider.save", provider="lab", baseUrl=elsewhere.url, key=NEW)["message"]
    assert key_sent(host, model) == OLD


def test_a_provider_is_not_moved_under_a_run_and_is_removed_with_its_key(lab, host, model, elsewhere):
    host.request("settings.save", settings={"model": "lab/any"})
    gate = model.holds(then=[steps.text("Done")])
    host.submit("Hi")
    gate.wait_reached()
    assert host.refused("provider.save", provider="lab", baseUrl=elsewhere.url, key=NEW)["code"] == "busy"
    gate.release()
    host.until("run", status="completed")
    host.request("provider.remove", provider="lab")
    settings = host.request("settings.get")["settings"]
    assert "model" not in settings and "lab" not in settings["providers"]
    assert "lab" not in [key["provider"] for key in host.request("key.list")["keys"]]


def test_only_an_admin_tries_or_changes_a_provider(spawn_host, elsewhere):
    device = spawn_host(transport="http", admin=False)
    for op in "model.list", "provider.save":
        assert device.refused(op, provider="mock", baseUrl=elsewhere.url)["code"] == "forbidden"
    assert not elsewhere.requests
