"""Clients that send too much, too little or too slowly, and readers that stall."""

import contextlib
import http.client
import socket

import pytest

from tests.http.remote import body_of, refusal_in
from tests.support import PATIENCE, steps
from tests.support.waiting import eventually
from yuuki_runtime.transports.http import limits


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\x16\x03\x01 not HTTP\r\n\r\n", (400, "bad_request")),
        (b"GET /v1/stream HTTP/1.1\r\n\r\n", (403, "bad_host")),
        (b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100, (400, "bad_request")),
        (b"POST / HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n", (400, "bad_request")),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * limits.HEAD_BYTES, (431, "head_too_large")),
        (b"GET / HTTP/1.1\r\n" + b"X: x\r\n" * (limits.HEADERS + 1) + b"\r\n", (431, "head_too_large")),
        (b"POST /v1/pair HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5000\r\n\r\n", (413, "body_too_large")),
        (b"POST /v1/pair HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\n\xff", (400, "bad_request")),
    ],
    ids=["noise", "no host", "pipelined", "upgrade", "long head", "many headers", "long code", "no JSON"],
)
def test_a_bad_request_gets_the_protocol_s_error(stranger, data, expected):
    assert refusal_in(stranger.raw(data)) == expected


def test_an_unknown_route_is_not_found(device):
    for method, path in ("GET", "/v1/commands"), ("PUT", "/v1/stream"), ("GET", "/v2/stream"):
        assert device.refusal(method, path) == (404, "not_found")


def test_an_oversize_body_is_refused_whether_or_not_it_is_announced(device):
    stream = device.stream()
    announced = device.head("POST", stream.path, f"Content-Length: {limits.BODY_BYTES + 1}")
    assert refusal_in(device.raw(announced)) == (413, "body_too_large")
    chunks = (b"x" * (1 << 20) for _ in range((limits.BODY_BYTES >> 20) + 2))
    assert device.refusal("POST", stream.path, chunks) == (413, "body_too_large")
    stream.request("bootstrap")
    assert len(stream.lines) == 1


def test_idle_strangers_give_way_and_keep_nobody_out(device, stranger):
    stream = device.stream()
    idle = [stranger.raw() for _ in range(2 * limits.WAITING_CONNECTIONS)]
    stream.request("bootstrap")
    for pushed_out in idle[: limits.WAITING_CONNECTIONS]:
        # One that is pushed out in the instant of its arrival gets no words.
        assert not pushed_out.recv(1, socket.MSG_PEEK) or refusal_in(pushed_out) == (429, "too_many")


def test_a_device_has_only_so_many_streams(server, device):
    streams = [device.stream() for _ in range(limits.DEVICE_STREAMS)]
    assert device.refusal("GET", "/v1/stream") == (429, "too_many")
    server.admin.request("bootstrap")
    streams[0].close()
    eventually(lambda: device.send("GET", "/v1/stream").status == 200, "room for a stream")


def test_a_device_has_only_so_many_bodies_on_their_way(server, device):
    head = device.head("POST", "/v1/commands", "Content-Length: 10", "Expect: 100-continue")
    for _ in range(limits.DEVICE_POSTS):
        assert device.raw(head).recv(100).startswith(b"HTTP/1.1 100")
    assert device.refusal("POST", "/v1/commands", b"{}") == (429, "too_many")
    server.admin.request("bootstrap")


def test_time_runs_out_for_heads_bodies_and_codes_but_not_for_streams(own_server, home, tmp_path):
    (tmp_path / "hurry").mkdir()
    (tmp_path / "hurry/sitecustomize.py").write_text(
        "from yuuki_runtime.transports.http import limits\n"
        "limits.HEAD_SECONDS = limits.BODY_SECONDS = limits.CODE_SECONDS = 2"
    )
    home.env["PYTHONPATH"] += f":{tmp_path}/hurry"
    device = own_server.open().admin
    stream = device.stream()
    code = own_server.code()
    head = device.head("POST", stream.path, "Content-Length: 10")
    for slow in [device.raw(data) for data in (b"", head[:-2], head + b"{")]:
        assert refusal_in(slow) == (408, "too_slow")
    assert device.refusal("POST", "/v1/pair", body_of({"code": code})) == (401, "bad_code")
    stream.request("bootstrap")


def test_a_stalled_reader_delays_nobody_and_loses_nothing(server, device, workspace):
    stalled, reading = device.stream(), device.stream()
    session_id = stalled.request("session.new", workspace=str(workspace))["sessionId"]
    # More answers than any buffer on the way holds. The command behind them shows whether it is held back.
    stalled.post(*[{"op": "bootstrap"}] * 20_000, {"op": "session.update", "sessionId": session_id, "title": "Read"})
    reading.request("session.open", sessionId=session_id)
    server.model.on("Stall").responds(steps.text(*"abcdefghij" * 50))
    assert reading.ending(reading.request("run.start", text="Stall")["runId"])["status"] == "completed"
    counts = []

    def is_held_back():
        counts.append(server.daemon.process.cpu_times()[:2])
        return len(counts) > 10 and len(set(counts[-10:])) == 1

    eventually(is_held_back, "the daemon to stop writing")
    assert reading.request("session.open", sessionId=session_id) and not reading.records("session", title="Read")
    stalled.until("session", title="Read")
    assert stalled.records("message") == reading.records("message")


def test_a_flood_waits_for_its_reader_and_revoking_ends_it(server, device):
    stream = device.stream()
    body = body_of({"op": "bootstrap"}) * 100_000
    flooding = device.raw(device.head("POST", stream.path, f"Content-Length: {len(body)}") + body)
    stream.until("reply")
    server.admin.request("bootstrap")
    server.admin.request("device.revoke", deviceId=device.id)
    assert flooding.recv(12) == b"HTTP/1.1 202"
    with contextlib.suppress(ConnectionError, http.client.IncompleteRead):
        assert sum(1 for _ in stream) < 50_000


def test_a_connection_serves_requests_in_turn_until_one_asks_to_close_it(device):
    connection = http.client.HTTPConnection("127.0.0.1", device.port, timeout=PATIENCE)

    def ask(method, path, body=None, **headers):
        connection.request(method, path, body, {"Authorization": f"Bearer {device.token}", **headers})
        response = connection.getresponse()
        return response.status, response.read(), response.headers

    with contextlib.closing(connection):
        _, page, headers = ask("GET", "/")
        first = connection.sock
        assert len(page) == int(headers["Content-Length"]) > 5
        assert ask("HEAD", "/")[:2] == (200, b"")
        assert ask("GET", "/", **{"If-None-Match": headers["ETag"]})[:2] == (304, b"")
        assert ask("GET", "/index%2Ehtml?query", Range="bytes=0-4")[:2] == (206, page[:5])
        assert ask("POST", "/v1/nothing", b"x" * 200_000)[0] == 404
        assert b'"reply"' in ask("POST", "/v1/commands", iter([b'{"op":', b'"bootstrap"}']))[1]
        assert connection.sock is first
    for ending in b"HTTP/1.0\r\n", b"HTTP/1.1\r\nConnection: close\r\n":
        with device.raw(b"GET / %bHost: localhost \r\n\r\nignored" % ending).makefile("rb") as answer:
            head, _, body = answer.read().partition(b"\r\n\r\n")
        assert body == page and b"connection: close" in head
