"""A server or a tool whose name providers refuse is still guarded under the name that people know."""

from tests.hooks.defining import hooks, write
from tests.mcp.helpers import begin, call, plain
from yuuki_runtime.extensions.mcp.config import public_name

SERVERS = {"工具": plain("s")}
ECHO = public_name("工具", "echo")


def test_rules_and_approvals_know_the_own_name(host):
    host.new_session(mode="full", mcpServers=SERVERS, rules={"deny": {"tool": ["mcp__工具__*"]}})
    assert call(host, ECHO, text="x")["status"] == "denied"
    host.new_session(mcpServers=SERVERS)
    begin(host, ECHO, text="x")
    assert "mcp__工具__echo" in host.respond(allow=False)["reason"]


def test_a_hooks_matcher_knows_the_own_name(home, host):
    write(home.path / "hooks.json", hooks("mcp__工具__.*", PreToolUse="exit 2"))
    host.new_session(mode="full", mcpServers=SERVERS)
    assert call(host, ECHO, text="x")["status"] == "denied"
