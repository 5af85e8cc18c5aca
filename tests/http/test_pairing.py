"""Codes, tokens and revoking."""

import json
import stat

import pytest

from tests.http.remote import body_of, refusal_in
from tests.support.cli import Cli


def claim(stranger, code):
    return stranger.refusal("POST", "/v1/pair", body_of({"code": code}))


@pytest.mark.parametrize("route", ["POST /v1/commands", "GET /v1/stream", "POST /v1/stream/x", "GET /v1/other"])
def test_nothing_works_without_a_bearer_token(device, stranger, route):
    method, path = route.split()
    for authorization in None, "Bearer", "Bearer wrong", f"Basic {device.token}":
        assert stranger.refusal(method, path, Authorization=authorization) == (401, "unauthorized")
    path += f"?token={device.token}&access_token={device.token}"
    assert stranger.refusal(method, path, Cookie=f"token={device.token}") == (401, "unauthorized")


def test_a_code_works_once_however_it_is_typed(server, stranger):
    code = server.code()
    stranger.paired(code.lower().replace("-", " ").replace("0", "o").replace("1", "l")).request("bootstrap")
    assert claim(stranger, code) == (401, "bad_code")


def test_wrong_codes_spoil_the_right_one_until_another_is_made(server, stranger):
    code = server.code()
    assert [claim(stranger, "错") for _ in range(5)] == [(401, "bad_code")] * 5
    assert claim(stranger, code) == (429, "too_many")
    fresh = server.code()
    assert claim(stranger, code) == (401, "bad_code")
    stranger.paired(fresh)


def test_a_device_cannot_make_itself_an_admin(server, device, stranger):
    assert stranger.refusal("POST", "/v1/pair", body_of({"code": server.code(), "admin": True})) == (400, "bad_request")
    assert device.answer("device.pair", admin=True)["code"] == "forbidden"
    assert device.answer("settings.save", settings={"mode": "full"})["code"] == "forbidden"


def test_a_stream_takes_commands_only_from_its_own_device(server, device):
    assert device.refusal("POST", server.admin.stream().path, body_of({"op": "bootstrap"})) == (404, "not_found")


def test_tokens_are_stored_hashed_and_privately(server, device):
    path = server.home.path / "devices.json"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert device.id in path.read_text() and device.token[-20:] not in path.read_text()


def test_revoking_ends_streams_and_requests_under_way(server, device):
    streams, body = [device.stream(), device.stream()], body_of({"op": "bootstrap"})
    uploading = device.raw(device.head("POST", "/v1/commands", f"Content-Length: {len(body)}", "Expect: 100-continue"))
    assert uploading.recv(100).startswith(b"HTTP/1.1 100")
    server.admin.request("device.revoke", deviceId=device.id)
    assert [[line["code"] for line in stream] for stream in streams] == [["unauthorized"]] * 2
    uploading.sendall(body)
    assert refusal_in(uploading) == device.refusal("GET", "/v1/stream") == (401, "unauthorized")
    assert device.id not in (server.home.path / "devices.json").read_text()


def test_an_admin_that_is_revoked_leaves_no_code_behind(server, stranger):
    admin = stranger.paired(server.code(admin=True))
    code = admin.request("device.pair", admin=True)["code"]
    assert admin.answer("device.revoke", deviceId=admin.id)["code"] == "unauthorized"
    assert claim(stranger, code) == (401, "bad_code")


def test_the_command_line_pairs_lists_and_revokes(server, stranger, workspace, cleanup):
    cli = Cli(server.home, workspace)
    cleanup.callback(cli.close)
    shown = cli("daemon", "pair").stdout
    assert "█" in shown and f"URL:  {server.url}\n" in shown
    assert server.pairing["link"] == f"{server.url}/#pair={server.pairing['code']}"
    device = stranger.paired(shown.split("Code: ")[1].split()[0], name="phone\x1b[2J")
    assert f"{device.id}  " in (listed := cli("daemon", "devices").stdout) and "device  phone\\x1b[2J" in listed
    assert cli("daemon", "revoke", "phone\x1b[2J").code == 0
    assert device.id not in json.dumps(server.admin.request("device.list"))
    assert cli("daemon", "revoke", device.id).code == 2
