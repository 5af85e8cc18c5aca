"""Commands and their lines, with a stream and without."""

import sys

from tests.http.remote import body_of
from tests.support import steps
from tests.support.host import Host
from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES


def test_a_plain_post_gets_its_records_its_reply_and_the_run(server, device, workspace):
    server.model.on("Plain").says("Hel", "lo")
    lines = device.lines(
        {"op": "session.new", "id": 1, "workspace": str(workspace)}, {"op": "run.start", "id": 2, "text": "Plain"}
    )
    kinds = [line["type"] for line in lines]
    assert kinds[:2] == ["session", "reply"] and kinds.index("run") < kinds.index("reply", 2)
    assert [line["text"] for line in lines if line.get("status") == "complete"] == ["Plain", "Hello"]
    assert [line["status"] for line in lines if line["type"] == "run"][-1] == "completed"


def test_an_approval_waits_for_a_later_post(server, device, workspace):
    server.model.on("Note").calls("write_file", path="n.md", content="hi").says("Done")
    session_id = device.request("session.new", workspace=str(workspace))["sessionId"]
    lines = device.lines({"op": "run.start", "sessionId": session_id, "text": "Note"})
    [approval] = [line for line in lines if line["type"] == "approval"]
    stream = device.stream()
    stream.request("session.open", sessionId=session_id)
    device.request("approval.respond", approvalId=approval["id"], allow=True)
    assert stream.ending(approval["runId"])["status"] == "completed"
    assert (workspace / "n.md").read_text() == "hi"


def test_commands_keep_their_order_and_a_stream_ends_after_its_last_answer(device):
    stream = device.stream()
    for first in range(0, 300, 100):
        stream.post(*({"op": "bootstrap", "id": number} for number in range(first, first + 100)))
    assert device.send("POST", stream.path, b'{"op":"bootstrap","id":300}').status == 202
    assert device.send("DELETE", stream.path).status == 202
    assert [line["id"] for line in stream] == list(range(301))
    assert device.refusal("POST", stream.path, b"{}") == (404, "not_found")


def test_a_body_that_breaks_off_has_no_effect(device):
    stream = device.stream()
    partial = body_of({"op": "bootstrap", "id": "cut"}) + b'{"op":'
    device.raw(device.head("POST", stream.path, "Content-Length: 1000") + partial).close()
    stream.request("bootstrap")
    assert [line["id"] for line in stream.lines] == ["bootstrap"]


def test_a_run_outlives_its_stream(server, device, workspace):
    gate = server.model.on("Outlive").holds(steps.text("Going"), then=[steps.text(" on")])
    stream = device.stream()
    stream.request("session.new", workspace=str(workspace))
    run = stream.request("run.start", text="Outlive")
    stream.close()
    other = device.stream()
    other.request("session.open", sessionId=run["sessionId"])
    gate.release()
    assert other.ending(run["runId"])["status"] == "completed"


def test_the_bridge_gives_the_errors_of_stdio(server, device, workspace, cleanup):
    command = [sys.executable, "-m", "tests.support.http_bridge", server.url, device.token]
    host = Host(server.home, workspace, server.model, command=command)
    cleanup.callback(host.stop)
    host.write(b'{"id":\n{"op":"bootstrap","client":"\xff"}\n')
    host.write(b'{"id":"big","text":"' + b"x" * INPUT_LINE_BYTES + b'"}\n{"op":"bootstrap","id":1}')
    host.close_stdin()
    assert host.wait() == 0
    answers = [(line["id"], line.get("code")) for line in host.lines]
    assert answers == [(None, "invalid_json"), (None, "invalid_json"), ("big", "line_too_long"), (1, None)]
