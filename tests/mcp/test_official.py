"""The protocol's own servers and conformance suite. docs/reference/mcp.md says how to opt in."""

import os
import subprocess
import sys

import pytest

from tests.mcp.helpers import HERE, call, notices, statuses
from tests.support.home import CHECKOUT

MODULES = os.environ.get("YUUKI_TEST_MCP_MODULES")
pytestmark = [pytest.mark.own_environment, pytest.mark.skipif(not MODULES, reason="YUUKI_TEST_MCP_MODULES is not set")]

AUTH = """metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd scope-from-www-authenticate
scope-from-scopes-supported scope-omitted-when-undefined scope-step-up scope-retry-limit token-endpoint-auth-basic
token-endpoint-auth-post token-endpoint-auth-none pre-registration
2025-03-26-oauth-endpoint-fallback resource-mismatch offline-access-scope offline-access-not-supported
client-credentials-basic"""
SCENARIOS = ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"]
SCENARIOS += [f"auth/{name}" for name in AUTH.split()]


def test_the_reference_servers_work(host, model, workspace):
    every = {"command": f"{MODULES}/.bin/mcp-server-everything"}
    files = {"command": f"{MODULES}/.bin/mcp-server-filesystem", "args": [str(workspace)]}
    host.new_session(mode="full", mcpServers={"every": every, "files": files})
    assert statuses(host) == {"every": "ready", "files": "ready"}
    model.calls("mcp__files__write_file", path=str(workspace / "a.txt"), content="茶").says("Done.")
    host.run("Write")
    assert (workspace / "a.txt").read_text() == "茶"
    assert call(host, "mcp__files__read_text_file", path=str(workspace / "a.txt"))["output"] == "茶"
    assert "5" in call(host, "mcp__every__get-sum", a=2, b=3)["output"]
    assert call(host, "mcp__every__get-tiny-image")["display"]["kind"] == "image"
    assert "[1/2]" in call(host, "mcp__every__trigger-long-running-operation", duration=0.2, steps=2)["output"]
    uri = call(host, "mcp__every__list_resources")["output"].split(": ")[0]
    assert call(host, "mcp__every__read_resource", uri=uri)["status"] == "succeeded"
    model.calls("mcp__every__trigger-elicitation-request").says("Done.")
    run_id = host.submit("/mcp__every__args-prompt Kyoto")
    host.request("question.respond", questionId=host.until("question")["id"], answer="Decline")
    assert host.ending(run_id)["status"] == "completed"
    assert "Kyoto" in model.requests[-1].prompt and "declined" in model.requests[-1].results[-1]
    assert not notices(host)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_conformance_scenario_passes(scenario, tmp_path):
    suite = ["node", "--require", HERE / "loopback.cjs", f"{MODULES}/.bin/conformance", "client"]
    client = f"{sys.executable} -m tests.mcp.conformance_client"
    done = subprocess.run(
        [*suite, "--command", client, "--scenario", scenario, "--timeout", "60000"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(CHECKOUT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
