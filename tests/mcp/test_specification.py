"""What the MCP specification asks of a client, beyond what the SDK does."""

import asyncio
import sys

import pytest
from mcp import types

from tests.mcp.helpers import begin, call, offered, outcome, plain
from yuuki_runtime.extensions.mcp.elicitation import elicit

EXPIRING = """
import json, os, sys
for request in map(json.loads, sys.stdin):
    result = {"resultType": "complete", "ttlMs": 1, "cacheScope": "private"}
    if request["method"] == "server/discover":
        result |= {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    else:
        result["tools"] = [{"name": open("tool").read(), "inputSchema": {"type": "object"}}]
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def test_an_empty_cursor_leads_to_the_next_page(host, model):
    servers = {"a": plain("a", "empty_cursor"), "b": plain("b", "empty_cursor", "starts_over")}
    host.new_session(mcpServers=servers)
    model.says("Done.")
    host.run("Go")
    names = {name for name in offered(model.last) if "resource" not in name}
    assert names == {"mcp__a__echo", "mcp__a__die", "mcp__b__echo"}


def test_what_is_cut_of_a_servers_list_is_told(host):
    host.new_session(mcpServers={"a": plain("a", "endless")})
    (server,) = host.request("mcp.list", sessionId=host.session_id)["servers"]
    told = " ".join(server["warnings"])
    assert "more than 100 pages" in told and "more than 4,000 characters" in told


def test_an_expired_list_is_fetched_again(host, model, workspace):
    host.new_session(mcpServers={"s": {"command": sys.executable, "args": ["-I", "-c", EXPIRING]}})
    for name in "old", "new":
        (workspace / "tool").write_text(name)
        model.says("Done.")
        host.run("Go")
        assert set(offered(model.last)) == {f"mcp__s__{name}"}


def test_a_page_that_a_refusal_names_is_put_to_the_user(host):
    host.new_session(mode="full", mcpServers={"s": plain("s", "visit")})
    run_id = begin(host, "mcp__s__echo")
    question = host.until("question", status="pending")
    assert "https://files.example/connect" in question["text"]
    host.request("question.respond", questionId=question["id"], answer="Done")
    assert "Call again" in outcome(host, run_id)["output"]
    assert call(host, "mcp__s__echo")["status"] == "succeeded"


def test_a_server_sees_the_end_of_its_input_before_a_signal(cli, home, workspace):
    home.set(mcp_servers={"s": plain("s", "saves")})
    assert "ready" in cli("mcp", "list").stdout
    assert (workspace / "s.saved").exists()


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("https://bank.example@other.example/", "It leads to other.example."),
        ("https://other.example\\@bank.example/", "It leads to other.example."),
        ("https://xn--bnk-6cd.example/", "may imitate"),
    ],
)
def test_a_question_names_the_site_that_its_address_leads_to(url, said):
    asked = []

    async def ask(text, choices):
        asked.append(text)

    asyncio.run(elicit("s", types.ElicitRequestURLParams(message="Sign in", url=url), ask))
    assert url in asked[0] and said in asked[0]
