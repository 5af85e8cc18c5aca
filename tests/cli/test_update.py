import json
import os
from contextlib import closing

import pytest

from tests.support.site import Site


@pytest.fixture
def site():
    with closing(Site()) as site:
        yield site


def test_a_file_is_newer_current_or_invalid(home, host):
    assert host.refused("update.check")["code"] == "not_configured"
    home.set(update_manifest="更新.json")
    assert host.refused("update.check")["code"] == "unreachable"
    version = host.request("bootstrap")["version"]
    for content, status in [
        ('\ufeff{"version": "v10.0",\r\n"url": "https://example.org/y", "notes": "新", "more": 1}\r\n', "newer"),
        (json.dumps({"version": version}), "current"),
        (json.dumps({"version": f"{version}rc1"}), "current"),
        ('{"version": "soon"}', "invalid"),
        ('{"version": 10}', "invalid"),
        ('{"version": "10", "url": "javascript:alert(1)"}', "invalid"),
        (json.dumps({"version": "10", "notes": "x" * 70_000}), "invalid"),
        ('{"x":' + "[" * 60_000, "invalid"),
        ("", "invalid"),
    ]:
        (home.path / "更新.json").write_text(content, encoding="utf-8")
        result = host.request("update.check")
        assert (result["status"], result["version"]) == (status, version) and result["message"], content[:80]
        assert (result.get("notes") == "新") is (status == "newer")


def test_an_address_is_read_only_when_asked(home, host, model, site):
    site.pages = {"/m": (302, {"Location": "/new"}, b""), "/new": (200, {}, b'{"version": "10.0"}')}
    home.set(update_manifest=f"{site.url}/m")
    model.says("Hi.")
    host.run("Hi")
    assert not site.visits
    assert host.request("update.check")["latest"] == "10.0"


def test_what_cannot_be_read_is_never_called_current(home, host, site):
    site.pages = {"/loop": (302, {"Location": "/loop"}, b""), "/file": (302, {"Location": "file:///etc/hosts"}, b"")}
    os.mkfifo(home.path / "pipe")
    for where in f"{site.url}/absent", f"{site.url}/loop", f"{site.url}/file", "http://[bad", "pipe":
        home.set(update_manifest=where)
        assert host.refused("update.check")["code"] == "unreachable"


def test_a_project_cannot_name_a_manifest(host, site, workspace):
    (workspace / ".yuuki").mkdir()
    (workspace / ".yuuki/config.toml").write_text(f'update_manifest = "{site.url}/m"')
    assert host.refused("update.check")["code"] == "not_configured"
