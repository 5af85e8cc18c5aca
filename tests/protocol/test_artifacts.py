"""A field that is too long is cut on the wire, whole in its artifact, and whole for the model."""

import base64
import json

import pytest

from tests.support import steps

pytestmark = pytest.mark.every_transport


def cuts(record):
    return {cut["field"]: cut for cut in [record["cut"], *record["cut"].get("also", [])]}


def test_long_text_and_reasoning_are_cut_and_can_be_read_whole_after_a_restart(host, model):
    # JSON spends six bytes on a control character, which is the worst that a line has to bear.
    whole = {"reasoning": "\x01\u2028" * 200_000, "text": "中文😀" * 150_000}
    model.responds(*(getattr(steps, field)(*steps.pieces(text, 10_000)) for field, text in whole.items()))
    limit = host.request("bootstrap")["limits"]["fieldBytes"]
    host.run("Talk")
    for field in whole:
        assert sum(len(delta["text"].encode()) for delta in host.seen("delta", field=field)) <= limit

    host.restart()
    host.open()
    message = host.only("message", role="assistant")
    for field, text in whole.items():
        assert message[field] and text.startswith(message[field])
        assert cuts(message)[field]["bytes"] == len(text.encode())
        assert host.artifact(cuts(message)[field]["artifactId"]) == text
    model.says("Yes.")
    host.run("All there?")
    assert model.last.contents("assistant") == [whole["text"]]


def test_a_huge_call_is_cut_for_hosts_and_runs_whole(host, model, workspace):
    content = "a line of the file\n" * 100_000
    model.calls("write_file", path="big.txt", content=content).says("Done.")
    run_id = host.submit("Write it")
    approval = host.respond(True)
    host.ending(run_id)
    assert (workspace / "big.txt").read_text() == content
    assert json.loads(host.artifact(cuts(host.only("tool"))["input"]["artifactId"]))["content"] == content
    assert host.artifact(cuts(approval)["diff"]["artifactId"]).count("+a line of the file") == 100_000


@pytest.mark.parametrize(
    "response",
    [steps.call("x" * (2 << 20)), steps.delta(refusal="x" * (2 << 20)), steps.call("read_file", path="x" * (2 << 20))],
    ids=["name", "refusal", "path"],
)
def test_nothing_that_a_model_sends_overflows_a_line(host, model, response):
    model.responds(response).says("Done.")
    assert host.run("Go")["status"] in ("completed", "incomplete")


def test_pages_are_counted_in_bytes_and_never_split_a_character(host, model):
    prompt = "中" * 200_000
    model.says("Read it.")
    host.run(prompt)
    artifact_id = host.only("message", role="user")["cut"]["artifactId"]

    def read(**fields):
        return host.request("artifact.read", artifactId=artifact_id, **fields)

    assert read(offset=3, length=7) == {"text": "中中", "offset": 3, "next": 9, "size": 600_000}
    assert read(length=1)["next"] > 0
    assert base64.b64decode(read(offset=1, length=4, encoding="base64")["text"]) == prompt.encode()[1:5]
    assert read(length=1 << 40)["next"] <= host.request("bootstrap")["limits"]["artifactPageBytes"]
    assert read(offset=599_997)["next"] is None
    assert read(offset=700_000)["text"] == ""
