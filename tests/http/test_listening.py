"""Addresses, TLS, names and origins."""

import socket
import ssl

import pytest
import trustme

from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "bad_host"),
        ({"Host": "localhost.rebound.example"}, "bad_host"),
        ({"Host": "localhost@rebound.example"}, "bad_host"),
        ({"Origin": "https://other.example"}, "bad_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "bad_origin"),
        ({"Origin": "null"}, "bad_origin"),
    ],
)
def test_foreign_hosts_and_origins_are_refused(device, headers, code):
    assert device.refusal("GET", "/v1/stream", **headers) == (403, code)
    assert device.refusal("POST", "/v1/pair", b"{}", **headers) == (403, code)


def test_its_own_pages_are_served_also_through_a_forwarded_port(server, device):
    assert device.lines({"op": "bootstrap"}, Origin=server.url)
    assert device.lines({"op": "bootstrap"}, Host="localhost:1234", Origin="http://localhost:1234")


def test_a_refused_address_leaves_the_listener_as_it_was(server, cleanup):
    taken = cleanup.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    for fields, code in [
        ({"address": "0.0.0.0:0"}, "tls_required"),
        ({"address": "[::]:0"}, "tls_required"),
        ({"address": "99999"}, "bad_settings"),
        ({"address": str(taken)}, "cannot_listen"),
        ({"certFile": "missing.pem"}, "certificate"),
        ({"certFile": "config.toml"}, "certificate"),
        ({"keyFile": "key.pem"}, "bad_settings"),
    ]:
        assert server.admin.answer("daemon.listen", **fields)["code"] == code
    assert server.admin.request("daemon.listen") == {"url": server.url}


def test_pairing_turns_it_on_and_a_proxy_s_name_can_be_added(own_server, cleanup):
    assert own_server.daemon("start")["url"] is None
    pairing = own_server.daemon("pair", "--admin")
    own_server.url = pairing["url"]
    assert own_server.url.startswith("http://127.0.0.1:")
    admin = own_server.stranger(cleanup).paired(pairing["code"])
    stream = admin.stream()
    assert stream.request("daemon.listen", names=["Mini.example"]) == {"url": own_server.url}
    assert stream.request("device.pair")["url"] == "https://mini.example"
    for host in "mini.example", "localhost":
        assert admin.lines({"op": "bootstrap"}, Host=host, Origin="https://mini.example")


def test_tls(own_server, tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(cert := tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    admin = own_server.open("--http", "0", "--cert", str(cert), "--key", str(key), tls=trust).admin
    assert own_server.url.startswith("https://127.0.0.1:")
    assert not admin.raw(admin.head("GET", "/v1/stream")).recv(100).startswith(b"HTTP")
    silent = [admin.raw() for _ in range(65)]
    assert silent[0].recv(1) == b""
    stream = admin.stream()
    stream.post(*({"op": "bootstrap", "id": number} for number in range(8000)))
    stream.until("reply", id=7999)
    own_server.daemon.stop()
    assert not list(stream)


def test_without_the_extra_devices_are_still_listed(own_server, home, cli, tmp_path):
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden/starlette.py").write_text("raise ImportError('no starlette')")
    home.env["PYTHONPATH"] += f":{tmp_path}/hidden"
    refused = cli("daemon", "pair")
    assert refused.code == 2 and "[http]'" in refused.stderr
    assert own_server.daemon("devices") == {"devices": []}


def test_a_damaged_list_of_devices_lets_nobody_in(own_server, home, cli):
    (home.path / "devices.json").write_text("{")
    assert "devices.json is damaged" in cli("daemon", "pair").stderr
    (home.path / "devices.json").unlink()
    assert own_server.daemon("devices") == {"devices": []}


def test_an_idle_daemon_with_streams_does_not_wake(own_server):
    stream = own_server.open().admin.stream()
    stream.request("session.watch")
    process, counts = own_server.daemon.process, []

    def has_not_woken():
        counts.append(process.num_ctx_switches())
        return len(counts) > 40 and len(set(counts[-40:])) == 1

    eventually(has_not_woken, "the daemon to lie still")
