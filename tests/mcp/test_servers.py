"""Starting, sharing, failing and ending."""

import json
import re
import signal

import pytest

from tests.mcp.helpers import begin, call, newest, notices, offered, outcome, pids, plain, statuses
from tests.support.waiting import eventually, is_gone


def test_servers_that_hang_die_or_offer_bad_tools_leave_the_healthy_one_working(home, host, model, workspace):
    home.set(mcp={"start_wait": 1})
    servers = {"hung": plain("hung", "hangs"), "dying": plain("dying"), "odd": plain("odd", "odd")}
    servers |= {"good": plain("good", "noisy"), "crash": plain("crash", "crashes"), "old": plain("old", "strict")}
    servers |= {"absent": {"command": "no-such-program"}, "unset": {"command": "${NOT_SET}"}, "typo": {"args": 1}}
    host.request("bootstrap")
    host.new_session(mode="full", mcpServers=servers)
    assert not list(workspace.iterdir())
    working = dict.fromkeys(["dying", "odd", "good", "old"], "ready")
    eventually(lambda: working.items() <= statuses(host).items(), "the working servers")

    model.calls("mcp__dying__die").calls("mcp__good__echo", word="茶").calls("mcp__dying__echo").says("Done.")
    assert host.run("Go")["status"] == "completed"
    died, echoed, revived = host.records("tool")
    assert died["status"] == "unknown"
    assert "exited with status 3" in died["output"] and "may or may not have taken effect" in died["output"]
    assert echoed["status"] == revived["status"] == "succeeded"
    assert (workspace / "dying.heard").read_text().count("tools/call") == 2

    tools = offered(model.requests[0])
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in tools)
    (odd,) = (name for name in tools if name.startswith("mcp__odd__"))
    assert tools[odd]["parameters"]["properties"]["root"]["properties"]["next"]["type"] == "object"
    assert call(host, odd)["output"].startswith("files.读取.")
    told = ["'hung' (from the host) is still starting", "'broken'", "'no_object'", "'lost'", "no-such-program"]
    for expected in [*told, "NOT_SET", "'typo'"]:
        assert expected in notices(host)
    assert statuses(host)["hung"] == "starting"
    eventually(lambda: "No licence." in str(host.request("mcp.list", sessionId=host.session_id)), "the crash's cause")
    assert 0 < (home.path / "mcp" / "good.log").stat().st_size <= 256 * 1024
    assert "chatter" not in host.stderr


def test_the_request_prefix_survives_a_stop_a_restart_and_another_order(home, host, model, workspace):
    home.set(mcp={"stop_after": 0.2}, mcp_servers={"odd": plain("odd", "odd"), "b": plain("b"), "a": plain("a")})
    home.set(mode="full")
    model.says("1").says("2").says("3")
    host.run("One")
    eventually(lambda: set(statuses(host).values()) == {"stopped"}, "unused servers to stop")
    host.run("Two")
    assert call(host, "mcp__a__echo")["status"] == "succeeded"
    (workspace / "reversed").touch()
    home.set(mcp_servers={"a": plain("a"), "b": plain("b"), "odd": plain("odd", "odd")})
    host.restart()
    host.run("Three")
    first, *later = model.requests
    assert len(offered(first)) == 19
    assert all(x.body["tools"] == first.body["tools"] and x.messages[:2] == first.messages for x in later)
    assert not host.records("notice", kind="context")


def test_sessions_share_a_server_until_it_is_removed(home, host, workspace):
    home.set(mcp_servers={"s": plain("s")}, mode="full")
    for _ in range(50):
        host.new_session()
        assert statuses(host) == {"s": "ready"}
        host.request("session.close", sessionId=host.session_id)
    assert len(pids(workspace, "s")) == 1
    process = newest(workspace, "s")
    home.set(mcp_servers=None)
    assert statuses(host) == {}
    eventually(lambda: is_gone(process), "the removed server to go")


@pytest.mark.parametrize(
    "stop",
    [
        pytest.param(lambda host: host.kill(), id="SIGKILL"),
        pytest.param(lambda host: host.kill(signal.SIGTERM), id="SIGTERM"),
        pytest.param(lambda host: host.close_stdout(), id="stdout closed"),
        pytest.param(lambda host: (host.close_stdout(), host.close_stdin()), id="host died"),
    ],
)
def test_a_server_goes_with_the_runtime(host, workspace, stop):
    host.new_session(mode="full", mcpServers={"s": plain("s", "noisy")})
    run_id = begin(host, "mcp__s__hang")
    host.until_shown("tool", output="[1/2] half\n")
    process = newest(workspace, "s")
    stop(host)
    host.wait()
    eventually(lambda: is_gone(process), "the server to go")
    host.restart()
    host.open()
    assert host.only("run", id=run_id)["status"] == "interrupted"


def test_a_cancel_and_a_timeout_both_reach_the_server(home, host, workspace):
    def cancels():
        return (workspace / "s.heard").read_text().count("notifications/cancelled")

    host.new_session(mode="full", mcpServers={"s": plain("s")})
    run_id = begin(host, "mcp__s__hang")
    host.until_shown("tool", output="[1/2] half\n")
    host.request("run.cancel", runId=run_id)
    assert outcome(host, run_id)["status"] == "cancelled"
    eventually(lambda: cancels() == 1, "the cancel")
    home.set(mcp={"call_timeout": 0.1})
    assert call(host, "mcp__s__hang")["status"] == "unknown"
    eventually(lambda: cancels() == 2, "the timeout's cancel")


def test_a_projects_server_runs_only_once_it_is_trusted(cli, host, workspace):
    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": {"s": plain("s")}}))
    host.new_session(mode="full")
    assert statuses(host) == {}
    assert not (workspace / "s.pids").exists()
    cli("trust", "--yes")
    assert statuses(host) == {"s": "ready"}
