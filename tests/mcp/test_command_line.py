"""`yuuki mcp`, and the HTTP servers that it signs in to."""

import tomllib

import httpx
import pytest

from tests.mcp.guarded_server import Guarded
from tests.mcp.helpers import call, statuses
from tests.support.home import CHECKOUT


@pytest.fixture
def guarded():
    with Guarded() as server:
        yield server
        server.shutdown()


def test_a_server_is_added_once_and_removed(cli, home):
    assert cli("mcp", "add", "s", "-e", "A=b=c", "--", "npx", "-y", "it").code == 0
    saved = {"s": {"command": "npx", "args": ["-y", "it"], "env": {"A": "b=c"}}}
    assert tomllib.loads(home.config.read_text())["mcp_servers"] == saved
    assert cli("mcp", "add", "s", "--", "other").code == cli("mcp", "add", "t", "no-url").code == 2
    assert cli("mcp", "remove", "s").code == 0
    assert "no MCP servers" in cli("mcp", "list").stdout


def test_claude_codes_flags_are_taken(cli):
    url = "http://127.0.0.1:1/mcp"
    assert cli("mcp", "add", "--transport", "stdio", "-s", "user", "a", "--", "it").code == 0
    assert cli("mcp", "add", "b", "--transport", "http", url).code == 0
    assert cli("mcp", "add", "-t", "stdio", "c", url).code == cli("mcp", "add", "-t", "http", "c", "--", "it").code == 2


def test_a_sign_in_is_picked_up_refreshed_and_never_shown(cli, home, host, guarded):
    cli("mcp", "add", "web", guarded.url)
    keyed = {"url": guarded.url, "headers": {"Authorization": "Bearer ${WEB}"}}
    host.new_session(mode="full", env={"WEB": guarded.token}, mcpServers={"keyed": keyed})
    assert statuses(host) == {"keyed": "ready", "web": "needs_login"}

    login = cli.start("mcp", "login", "web", "--no-browser")
    httpx.get(login.stdout.readline().split()[-1].decode(), follow_redirects=True, trust_env=False)
    assert "Signed in" in cli.finish(login).stdout
    assert call(host, "mcp__web__echo")["status"] == "succeeded"

    guarded.token = "made-up-access-token-2"
    assert call(host, "mcp__web__echo")["status"] == "succeeded"
    assert guarded.grants == ["authorization_code", "refresh_token"]
    assert guarded.token not in call(host, "mcp__web__echo", word=guarded.token)["output"]
    assert not any(b"made-up-" in path.read_bytes() for path in home.path.rglob("*") if path.is_file())


@pytest.mark.parametrize("desktop", [False, True])
def test_a_browser_is_opened_only_on_a_desktop(cli, guarded, tmp_path, desktop):
    # Python loads this in place of its own module.
    (tmp_path / "webbrowser.py").write_text("import os\ndef open(url): os.write(2, b'browser')")
    env = {"SSH_CONNECTION": "made up", "DISPLAY": ":99" if desktop else None, "PYTHONPATH": f"{CHECKOUT}:{tmp_path}"}
    cli("mcp", "add", "web", guarded.url)
    login = cli.start("mcp", "login", "web", env=env)
    httpx.get(login.stdout.readline().split()[-1].decode(), follow_redirects=True, trust_env=False)
    finished = cli.finish(login)
    assert (finished.code, "browser" in finished.stderr) == (0, desktop)
