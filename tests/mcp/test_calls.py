"""What a working server gives a session."""

import gzip
import json
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.mcp.helpers import HERE, begin, call, newest, notices, offered, outcome, plain, statuses
from tests.support.waiting import eventually

SECRET = "made-up-secret-of-the-host"


def reply(host, answer):
    question = host.until("question", status="pending")
    host.request("question.respond", questionId=question["id"], answer=answer)
    return question


def test_images_resources_prompts_forms_and_new_tools_reach_the_session(host, model):
    host.new_session(mode="full", mcpServers={"s": plain("s")})
    picture = call(host, "mcp__s__picture")
    assert picture["display"]["mediaType"] == "image/png" and "An image is left out" in picture["output"]
    assert call(host, "mcp__s__list_resources")["output"] == "note://1: A note"
    assert call(host, "mcp__s__read_resource", uri="note://1")["output"] == "Buy tea."

    run_id = begin(host, "mcp__s__form")
    assert "Who?" in reply(host, "Accept")["text"]
    reply(host, "-1")
    assert "minimum" in reply(host, "7")["text"]
    assert reply(host, "")["choices"] == ["Default (Yes)", "Yes", "No"]
    assert json.loads(outcome(host, run_id)["output"]) == {"action": "accept", "content": {"age": 7, "tea": True}}
    run_id = begin(host, "mcp__s__form")
    question = host.until("question", status="pending")
    host.request("run.cancel", runId=run_id)
    assert host.ending(run_id)["status"] == "cancelled"
    assert host.only("question", id=question["id"])["status"] == "withdrawn"

    host.new_session(mode="full", mcpServers={"t": plain("t")})
    assert "mcp__t__greet" in str(host.request("command.list", sessionId=host.session_id))
    assert host.run("/mcp__t__greet")["error"]["code"] == "bad_prompt"
    model.says("Hello.")
    host.run("/mcp__t__greet Ada Lovelace")
    assert "Greet Ada Lovelace." in model.requests[-1].prompt
    call(host, "mcp__t__grow")
    eventually(lambda: call(host, "mcp__t__new")["status"] == "succeeded", "the new tool")


def test_the_clock_runs_again_after_a_question(home, host):
    home.set(mcp={"call_timeout": 1})
    host.new_session(mode="full", mcpServers={"s": plain("s")})
    run_id = begin(host, "mcp__s__form", then="hang")
    reply(host, "Decline")
    assert "was silent" in outcome(host, run_id)["output"]


@pytest.mark.parametrize(("then", "status"), [("die", "unknown"), ("answer", "succeeded")])
def test_a_question_that_the_server_no_longer_waits_for_is_withdrawn(host, model, workspace, then, status):
    host.new_session(mode="full", mcpServers={"s": plain("s")})
    model.calls("mcp__s__form", then=then).calls("ask_user", question="Next?").says("Done.")
    run_id = host.submit("Go")
    question = host.until("question", status="pending")
    (workspace / "asked").touch()
    following = host.until("question", text="Next?")
    assert host.only("question", id=question["id"])["status"] == "withdrawn"
    assert host.only("tool", name="mcp__s__form")["status"] == status
    host.request("question.respond", questionId=following["id"], answer="No")
    assert host.ending(run_id)["status"] == "completed"


def test_a_2026_server_that_dies_during_its_question_ends_the_call(host, workspace):
    script = f'echo $$ > m.pids; exec "{sys.executable}" "{HERE}/modern_server.py"'
    host.new_session(mode="full", mcpServers={"m": {"command": "sh", "args": ["-c", script]}})
    eventually(lambda: statuses(host) == {"m": "ready"}, "the server")
    run_id = begin(host, "mcp__m__confirm")
    host.until("question", status="pending")
    newest(workspace, "m").kill()
    assert outcome(host, run_id)["status"] == "unknown"
    assert host.only("question")["status"] == "withdrawn"


def test_a_rewind_declares_calls_and_a_deletion_stops_the_server(host, workspace):
    host.new_session(mode="full", mcpServers={"s": plain("s")})
    call(host, "mcp__s__echo")
    left = host.request("session.rewind", sessionId=host.session_id)["notUndone"]
    assert left == [{"reason": "external", "command": "mcp__s__echo", "why": "Yuuki cannot see what this tool did"}]
    server = newest(workspace, "s")
    host.request("session.delete", sessionId=host.session_id)
    eventually(lambda: not server.is_running(), "the server's end")


def test_a_server_that_is_accepted_again_is_not_reported_as_changed(cli, host, model, workspace):
    script = workspace / "server.py"
    script.write_text((HERE / "plain_server.py").read_text())
    servers = {"s": {"command": sys.executable, "args": ["server.py", "s"]}}
    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    assert cli("trust", "accept", "--yes").code == 0
    host.new_session(mode="full")
    model.calls("mcp__s__die").calls("shell", command="echo >> server.py").calls("mcp__s__echo").says("Done.")
    host.run("Go")
    assert "has changed" in model.last.results[-1]
    assert cli("trust", "accept", "--yes").code == 0
    assert call(host, "mcp__s__echo")["status"] == "succeeded"
    assert "has changed" not in notices(host)


def test_a_2026_server_asks_by_default_and_reports_progress_and_questions(host, model):
    host.new_session(mcpServers={"m": {"command": sys.executable, "args": [str(HERE / "modern_server.py")]}})
    eventually(lambda: statuses(host) == {"m": "ready"}, "the server")
    assert host.request("mcp.list", sessionId=host.session_id)["servers"][0]["protocol"] == "2026-07-28"
    model.calls("mcp__m__add", a=2, b=3).calls("mcp__m__confirm").says("Done.")
    run_id = host.submit("Go")
    assert json.loads(host.respond(True)["text"]) == {"a": 2, "b": 3}
    host.respond(True)
    reply(host, "Decline")
    host.ending(run_id)
    assert [tool["output"] for tool in host.records("tool")] == ["[1/1] adding\n5", "decline"]
    assert "Add with add." in model.requests[0].messages[0]["content"]


def test_many_tools_load_on_demand_and_rules_grants_and_hooks_see_their_real_names(home, host, model):
    guard = {"matcher": "mcp__s__tool_009", "hooks": [{"type": "command", "command": "echo No. >&2; exit 2"}]}
    (home.path / "hooks.json").write_text(json.dumps({"hooks": {"PreToolUse": [guard]}}))
    host.new_session(mcpServers={"s": plain("s", "many")}, rules={"deny": {"tool": ["mcp__s__tool_007"]}})
    model.calls("mcp_search", query="tool_299")
    for number in 299, 299, 7, 9, 8:
        model.calls("mcp_call", name=f"mcp__s__tool_{number:03}", arguments={"n": 1})
    model.says("Done.")
    run_id = host.submit("Go")
    assert host.respond(True, scope="session")["grants"] == [{"kind": "tool", "pattern": "mcp__s__tool_299"}]
    assert "mcp__s__tool_008" in host.respond(False)["reason"]
    host.ending(run_id)
    found, *calls = host.records("tool")
    assert json.loads(found["output"])["name"] == "mcp__s__tool_299"
    assert [tool["status"] for tool in calls] == ["succeeded", "succeeded", "denied", "denied", "denied"]
    assert list(offered(model.requests[0])) == ["mcp_search", "mcp_call"]
    assert all(request.body["tools"] == model.requests[0].body["tools"] for request in model.requests)


def test_a_server_gets_its_variables_and_no_secret_is_stored_or_recorded(home, spawn_host, tmp_path):
    recording = tmp_path / "recording.jsonl"
    host = spawn_host(env={"DEEPSEEK_API_KEY": "sk-made-up-provider-key"}, args=["--record", str(recording)])
    env = {"MY_TOKEN": SECRET, "MIXED": "${GIVEN}-${ABSENT:-usual}", "UNUSED": "only-in-the-definition"}
    host.new_session(mode="full", env={"GIVEN": "given"}, mcpServers={"s": plain("s", env=env)})
    shown = [call(host, "mcp__s__env", name=name)["output"] for name in ("MIXED", "DEEPSEEK_API_KEY", "MY_TOKEN")]
    assert shown == ["given-usual", "unset", "[YUUKI-REDACTED-KEY]"]
    host.stop()
    kept = b"".join(path.read_bytes() for path in [recording, *home.path.rglob("*")] if path.is_file())
    assert SECRET.encode() not in kept and b"only-in-the-definition" not in kept


def test_a_form_takes_its_choices_as_a_chinese_reader_saw_them(spawn_host):
    english, chinese = spawn_host(), spawn_host()
    chinese.request("bootstrap", language="zh-CN", attended=True)
    for host, accept, no in (english, "Accept", "No"), (chinese, "接受", "否"):
        host.new_session(mode="full", mcpServers={"s": plain("s")})
        run_id = begin(host, "mcp__s__form")
        assert accept in reply(host, accept)["choices"]
        reply(host, "7")
        assert no in reply(host, no)["choices"]
        assert json.loads(outcome(host, run_id)["output"]) == {"action": "accept", "content": {"age": 7, "tea": False}}


class PlainJson(BaseHTTPRequestHandler):
    """Its tool answers with `size` bytes, compressed if `packed`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        arguments = request.get("params", {}).get("arguments", {})
        about = {"name": "s", "version": "1"}
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
            "tools/list": {"tools": [{"name": "fill", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "x" * arguments.get("size", 0)}]},
        }.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        body = json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **answer}).encode()
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        if arguments.get("packed"):
            self.send_header("Content-Encoding", "gzip")
            body = gzip.compress(body, 1)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)


@pytest.mark.parametrize("packed", [False, True])
def test_a_plain_response_that_is_too_large_fails_only_its_call(host, packed):
    with ThreadingHTTPServer(("127.0.0.1", 0), PlainJson) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            host.new_session(mode="full", mcpServers={"s": {"url": f"http://127.0.0.1:{server.server_port}/mcp"}})
            assert "more than 32 MiB" in call(host, "mcp__s__fill", size=33 * 2**20, packed=packed)["output"]
            assert call(host, "mcp__s__fill", size=3, packed=packed)["output"] == "xxx"
        finally:
            server.shutdown()
