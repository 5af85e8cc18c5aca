"""The view and the feeds, on the conformance kit's lines."""

import json

import pytest

from tests.client.helpers import collect
from tests.protocol.conformance_kit import KIT
from yuuki_runtime.client import Appended, Changed
from yuuki_runtime.client.links import SocketLink
from yuuki_runtime.client.mirror import Mirror, OpenSession
from yuuki_runtime.client.view import record_of
from yuuki_runtime.protocol.displays import CommandDisplay
from yuuki_runtime.protocol.records import Record, ToolCall, Usage

CASES = {case.stem: case for case in (KIT / "cases").glob("*.jsonl")}
MESSAGE = {"type": "message", "id": "s1-2", "sessionId": "s1", "seq": 2, "pos": 2, "status": "streaming", "text": ""}


def mirror_of(data, piece=7):
    mirror = Mirror()
    mirror.open["s1"] = OpenSession()
    link = SocketLink(mirror.receive)
    for start in range(0, len(data), piece):
        link.feed(data[start : start + piece])
    assert not link.ended.is_set()
    return mirror


def delta(text, field="text"):
    return {"type": "delta", "id": "s1-2", "sessionId": "s1", "field": field, "text": text}


@pytest.mark.parametrize("name", sorted(CASES))
def test_the_view_conforms(name):
    mirror = mirror_of(CASES[name].read_bytes() + b'{"type":"session","id":"s1","seq":999\0')
    lines = [mirror.view.line(record.id) for record in mirror.view.records("s1")]
    expected = json.loads(CASES[name].with_suffix(".view.json").read_bytes())
    assert {"cursor": mirror.open["s1"].cursor, "records": lines} == expected


def test_what_is_new_leaves_the_rest_of_a_record_typed():
    view = mirror_of(CASES["future-types"].read_bytes()).view
    assert type(view["s1-9"]) is Record
    assert isinstance(call := view["s1-10"], ToolCall)
    assert (call.status, call.name, call.display) == ("orbiting", "fly", None)
    known = view.line("s1-10") | {"display": {"kind": "command", "command": "ls", "exitCode": 0, "colour": "red"}}
    assert record_of(known).display == CommandDisplay(command="ls", exit_code=0)
    assert record_of(view.line("s1-2") | {"status": "ascended"}).usage == Usage(input=100, output=10)


async def test_unread_events_merge_and_lose_no_text():
    mirror = Mirror()
    early = mirror.feed()
    mirror.receive(MESSAGE)
    late = mirror.feed()
    for _ in range(1000):
        mirror.receive(delta("a"))
        mirror.receive(delta("b", "reasoning"))
    mirror.end()
    assert await collect(early) == [Changed(mirror.view["s1-2"])]
    assert mirror.view["s1-2"].text == "a" * 1000
    assert await collect(late) == [
        Appended("s1-2", "s1", "text", "a" * 1000),
        Appended("s1-2", "s1", "reasoning", "b" * 1000),
    ]


def test_the_cursor_waits_for_the_end_of_a_catch_up():
    mirror = mirror_of(json.dumps(MESSAGE).encode() + b"\n")
    mirror.sending({"op": "session.open", "sessionId": "s1", "after": 2})
    mirror.receive(MESSAGE | {"seq": 9})
    mirror.disconnected()
    assert mirror.open["s1"].cursor == 2
