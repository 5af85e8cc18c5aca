"""Definitions copied from Codex, Claude Code, Cursor and VS Code: each key is obeyed or named."""

import json

import pytest

from tests.mcp.guarded_server import Guarded
from tests.mcp.helpers import call, notices, offered, plain, statuses


@pytest.fixture(params=["config.toml", ".mcp.json", "the host"])
def define(request, home, spawn_host, workspace):
    """Defines servers in one of the places for them, and returns a host with a session."""

    def define(env=None, **servers):
        if request.param == "config.toml":
            home.set(mcp_servers=servers)
        host = spawn_host(env=env)
        if request.param == ".mcp.json":
            (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
            host.request("trust.accept", digests=[x["digest"] for x in host.request("trust.list")["definitions"]])
        host.new_session(mode="full", mcpServers=servers if request.param == "the host" else {})
        return host

    return define


def test_what_is_switched_off_stays_off_and_other_keys_are_named(define, model, workspace):
    host = define(
        off=plain("off", enabled=False),
        both=plain("both", enabled=True, disabled=True),
        unclear=plain("unclear", enabled="no"),
        few=plain("few", enabled_tools=["echo", "env", "die"], disabledTools=["die", "hnag"]),
        none=plain("none", enabled_tools=[]),
        odd=plain("odd", enabled_tools=["echo"], envFile=".env", required=True, timeout=60, headers={"A": "b"}),
        asks=plain("asks", env={"KEY": "${input:key}"}),
    )
    model.calls("mcp__few__die").says("Done.")
    host.run("Go")
    assert set(offered(model.requests[0])) == {"mcp__few__echo", "mcp__few__env", "mcp__odd__echo"}
    assert "no tool named" in host.only("tool")["output"]
    assert {path.stem for path in workspace.glob("*.pids")} == {"few", "none", "odd"}
    assert statuses(host)["off"] == statuses(host)["both"] == "disabled"
    listed = str(host.request("mcp.list", sessionId=host.session_id))
    for named in "`hnag`", "`envFile`", "`required`", "`timeout`", "`headers`", "$.enabled", "${input:key}":
        assert named in notices(host) and named in listed


def test_variables_headers_and_timeouts_are_obeyed(define, workspace):
    guarded = Guarded()
    host = define(
        env={"TRACKER": guarded.token, "WHOLE": f"Bearer {guarded.token}", "OPENAI_API_KEY": "made-up-provider-key"},
        token={"url": guarded.url, "bearer_token_env_var": "TRACKER"},
        fixed={"url": guarded.url, "http_headers": {"Authorization": f"Bearer {guarded.token}"}},
        named={"url": guarded.url, "env_http_headers": {"Authorization": "WHOLE", "X-Other": "UNSET"}},
        unset={"url": guarded.url, "bearer_token_env_var": "UNSET"},
        given=plain("given", env_vars=["OPENAI_API_KEY", "UNSET"], env={"AT": "${workspaceFolder}/x"}, timeout=1500),
        hasty=plain("hasty", tool_timeout_sec=0.5),
    )
    ready = dict.fromkeys(["token", "fixed", "named", "given", "hasty"], "ready")
    assert statuses(host) == ready | {"unset": "failed"}
    assert call(host, "mcp__given__env", name="AT")["output"] == f"{workspace}/x"
    assert call(host, "mcp__given__env", name="OPENAI_API_KEY")["output"] != "unset"
    assert "silent for 1.5 s" in call(host, "mcp__given__hang")["output"]
    assert "silent for 0.5 s" in call(host, "mcp__hasty__hang")["output"]
    assert "no effect" not in notices(host)
    guarded.shutdown()
    guarded.server_close()


def test_a_run_waits_for_a_server_as_long_as_its_own_timeout_says(home, host, model):
    home.set(mcp={"start_wait": 0.001}, mcp_servers={"slow": plain("slow", startup_timeout_sec=60)})
    model.says("Hello.")
    host.run("Hi")
    assert "mcp__slow__echo" in offered(model.requests[0])


def test_a_client_in_cursors_words_signs_in_and_an_unknown_oauth_key_is_named(cli, home):
    guarded = Guarded()
    auth = {"CLIENT_ID": "mine", "CLIENT_SECRET": "made-up-secret", "grant": "client_credentials", "audience": "x"}
    home.set(mcp_servers={"s": {"url": guarded.url, "auth": auth, "scopes": ["read"]}})
    (server,) = json.loads(cli("mcp", "list", "--json").stdout)["servers"]
    assert server["status"] == "ready" and guarded.grants == ["client_credentials"]
    (warning,) = server["warnings"]
    assert warning.endswith("no effect in Yuuki: `oauth.audience`.")
    guarded.shutdown()
    guarded.server_close()


def test_the_command_line_lists_a_server_that_is_switched_off(home, cli):
    home.set(mcp_servers={"off": plain("off", enabled=False)})
    assert cli("mcp", "list").stdout.split()[:2] == ["off", "disabled"]
