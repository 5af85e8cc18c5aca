import urllib.request
from urllib.parse import quote

import httpx
import pytest

from tests.network.servers import HttpProxy, Relay, SocksProxy
from tests.support.site import Site
from yuuki_runtime.system.routes import BadProxy, proxy_for

PASSWORD = "s3cret#/@密"


@pytest.mark.parametrize(
    ("variable", "scheme", "kind"),
    [("HTTPS_PROXY", "http", HttpProxy), ("https_proxy", "https", HttpProxy), ("ALL_PROXY", "socks", SocksProxy)],
)
def test_a_model_is_reached_through_a_proxy_over_one_connection(
    home, host, model, serve, front, certificate, ca_file, variable, scheme, kind
):
    proxy = serve(kind(front.port, certificate if scheme == "https" else None, ("ann", PASSWORD)))
    home.env |= {variable: f"{scheme}://ann:{PASSWORD}@127.0.0.1:{proxy.port}", "NO_PROXY": "[::1],10.0.0.0/8"}
    home.set(ca_file=ca_file)
    home.provider("mock", base_url="https://model.example/v1")
    model.says("One").says("Two")
    assert [host.run("Hi")["status"] for _ in range(2)] == ["completed"] * 2
    assert proxy.asked == ["model.example:443"]
    assert "Proxy-Authorization" not in model.last.headers


def test_web_fetch_takes_the_same_route(home, host, model, serve, authority, certificate, ca_file):
    site = serve(Site())
    site.pages["/"] = 200, {}, b"Inside"
    proxy = serve(HttpProxy(serve(Relay(site.port, authority.issue_cert("docs.example"))).port, certificate))
    home.env["ALL_PROXY"] = f"https://127.0.0.1:{proxy.port}"
    home.set(mode="full", ca_file=ca_file)
    model.calls("web_fetch", url="https://docs.example/").calls("web_fetch", url="https://other.example/").says("Done")
    host.run("Fetch")
    trusted, misnamed = host.records("tool")
    assert trusted["output"] == "Inside"
    assert "certificate of other.example" in misnamed["output"]
    # The model is on loopback, so it was reached directly.
    assert proxy.asked == ["docs.example:443", "other.example:443"]


@pytest.mark.parametrize(
    ("scheme", "kind", "base", "words", "attempts"),
    [
        ("http", HttpProxy, "https", "user name and password", 1),
        ("http", HttpProxy, "http", "user name and password", 1),
        ("socks5h", SocksProxy, "https", "user name and password", 1),
        ("socks5", HttpProxy, "https", "does not speak SOCKS5", 2),
    ],
)
def test_a_failing_proxy_is_named_without_its_password(home, host, serve, front, scheme, kind, base, words, attempts):
    proxy = serve(kind(front.port, login=("ann", "another")))
    home.env["ALL_PROXY"] = f"{scheme}://ann:{quote(PASSWORD, safe='')}@127.0.0.1:{proxy.port}"
    home.set(max_retries=1)
    home.provider("mock", base_url=f"{base}://model.example/v1")
    error = host.run("Hi")["error"]
    assert (error["code"], proxy.connections) == ("proxy", attempts)
    assert words in error["message"] and f"127.0.0.1:{proxy.port} (from ALL_PROXY)" in error["message"]
    assert "s3cret" not in str(host.lines)


def test_a_malformed_proxy_fails_only_the_requests_that_need_it(home, host, model):
    home.env |= {"ALL_PROXY": "http://ann:s3cret@[oops:x", "NO_PROXY": "[[,/,::::"}
    home.provider("far", base_url="https://model.example/v1")
    model.says("Hello")
    assert host.run("Hi")["status"] == "completed"
    host.new_session(model="far/any")
    error = host.run("Hi")["error"]
    assert (error["code"], "ALL_PROXY" in error["message"]) == ("proxy", True)
    assert "s3cret" not in str(host.lines) and not host.records("notice", kind="retry")


@pytest.fixture
def choose(monkeypatch):
    """The proxy for an address under these variables. Nothing connects."""

    def choose(url, **variables):
        monkeypatch.setattr("os.environ", variables)
        return proxy_for(httpx.URL(url))

    return choose


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost a.localhost 127.0.0.2 [::1]", "localhost.example"),
        ("Corp.example", "corp.example a.corp.example corp.example.", "notcorp.example corp.example.org"),
        (".a.example, *.b.example", "a.example x.a.example x.b.example", "c.example"),
        ("a.example:8443 b.example:443", "a.example:8443 b.example", "a.example b.example:8443"),
        ("[::1],10.0.0.0/8,192.0.2.7", "10.2.3.4 192.0.2.7:8", "11.0.0.1 192.0.2.70 10.example"),
        ("2001:db8::/48,[2001:db8:1::1]:8,2001:db8:2::1", "[2001:db8::5] [2001:db8:1::1]:8", "[2001:db8:1::1]"),
        ("*", "a.example 10.0.0.1", ""),
        (",,[,/8,:,.,10.0.0.0/99,a:b:c", "", "a.example 10.0.0.1"),
    ],
)
def test_no_proxy_takes_names_ports_addresses_and_ranges(choose, no_proxy, direct, proxied):
    hosts = f"{direct} {proxied}".split()
    through = [host for host in hosts if choose(f"https://{host}/", ALL_PROXY="proxy.example:1", NO_PROXY=no_proxy)]
    assert through == proxied.split()


@pytest.mark.parametrize(
    "value",
    [
        "://",
        "socks4://p:1",
        "p:99999",
        "p:0",
        "http://ann:s3cret",
        "ann:s3cret@",
        "[::",
        "a..b",
        "a b",
        "\udcff:s3cret@p",
    ],
)
def test_a_malformed_proxy_is_never_quoted(choose, value):
    with pytest.raises(BadProxy, match="https_proxy") as caught:
        choose("https://a.example/", https_proxy=value)
    assert "s3cret" not in str(caught.value)


def test_the_systems_proxies_and_exceptions_hold_where_no_variable_is_set(choose, monkeypatch):
    as_on_macos = {"http": "http://proxy.example:1", "socks": "http://proxy.example:2"}
    monkeypatch.setattr(urllib.request, "getproxies", lambda: as_on_macos)
    monkeypatch.setattr(urllib.request, "proxy_bypass", lambda host: host.endswith(".local"))
    assert str(choose("http://a.example/")) == "http://proxy.example:1 (from the system's settings)"
    assert choose("https://a.example/").url == "socks5://proxy.example:2"
    assert choose("https://printer.local/") is None
