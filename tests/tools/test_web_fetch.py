import contextlib

import pytest

from tests.support.site import Site

PAGE = "<h1>文档</h1><script>alert(1)</script><p>See <a href='/more'>more</a>.</p>"


@pytest.fixture
def site():
    with contextlib.closing(Site()) as server:
        yield server


@pytest.fixture
def internet(home):
    with contextlib.closing(Site()) as proxy:
        home.env["http_proxy"] = proxy.url
        yield proxy


def test_a_site_asks_once_and_its_page_comes_back_as_markdown(host, model, internet):
    internet.pages["http://docs.example/old"] = 301, {"Location": "/new"}, b""
    internet.pages["http://docs.example/new"] = 200, {"Content-Type": "text/html; charset=gbk"}, PAGE.encode("gbk")
    model.calls("web_fetch", url="http://docs.example/old").calls("web_fetch", url="http://docs.example/gone")
    model.says("Read.")
    run_id = host.submit("Read the docs")
    assert host.until("approval", status="pending")["url"] == "http://docs.example/old"
    assert not internet.visits
    host.request("approval.respond", approvalId=host.only("approval")["id"], allow=True, scope="session")
    host.ending(run_id)
    page, missing = host.records("tool")
    assert page["output"] == "# 文档\n\nSee [more](/more)."
    assert (missing["status"], "404" in missing["output"]) == ("failed", True)
    assert len(host.records("approval")) == 1


@pytest.mark.parametrize("allow", [True, False])
def test_a_redirect_to_a_private_address_asks_again(host, model, internet, site, allow):
    internet.pages["http://docs.example/"] = 302, {"Location": f"{site.url}/admin"}, b""
    site.pages["/admin"] = 200, {}, b"inside"
    model.calls("web_fetch", url="http://docs.example/").says("Done.")
    run_id = host.submit("Read")
    host.respond(allow=True, scope="session")
    assert host.respond(allow=allow)["url"] == f"{site.url}/admin"
    host.ending(run_id)
    assert site.visits == (["/admin"] if allow else [])
    assert host.only("tool")["status"] == ("succeeded" if allow else "denied")
    host.assert_usable()


def test_a_public_name_that_leads_to_this_machine_asks_again(spawn_host, home, model, site, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import socket\nreal = socket.getaddrinfo\n"
        "socket.getaddrinfo = lambda host, *rest, **named: real('127.0.0.1', *rest, **named)\n"
    )
    host = spawn_host(env={"PYTHONPATH": f"{tmp_path}:{home.env['PYTHONPATH']}"})
    model.calls("web_fetch", url=f"http://docs.example:{site.port}/").says("Done.")
    run_id = host.submit("Read")
    host.respond(allow=True, scope="session")
    host.respond(allow=False)
    host.ending(run_id)
    assert not site.visits


def test_what_is_no_text_page_gets_a_reason(host, home, model, site):
    home.set(mode="full")
    site.pages["/loop"] = 302, {"Location": "/loop"}, b""
    site.pages["/zip"] = 200, {"Content-Type": "application/zip"}, b"PK\0\0"
    site.pages["/huge"] = 200, {}, b"x" * 6_000_000
    reasons = {"file:///etc/hosts": "not an http", f"{site.url}/loop": "loop", f"{site.url}/zip": "not text"}
    reasons |= {f"{site.url}/huge": "larger than", "http://127.0.0.1:99999/": "not an http"}
    for url in reasons:
        model.calls("web_fetch", url=url)
    model.says("Done.")
    host.run("Fetch")
    for tool, reason in zip(host.records("tool"), reasons.values(), strict=True):
        assert (tool["status"], reason in tool["output"]) == ("failed", True), tool["output"]


def test_a_page_keeps_its_title_and_all_its_text_or_says_what_is_missing(host, home, model, site):
    home.set(mode="full")
    head = "<head><meta charset=gb2312><meta name=viewport content=wide><title>标题</title><style>p {}</style></head>"
    body = (
        "<nav>菜单</nav><form><p>正文<img src=a.png alt=图><svg><text>图标</text></svg><div hidden>第二页</div></form>"
    )
    pages = {"/whole": (head + body).encode("gbk"), "/deep": b"<p>Top" + b"<div>" * 2000 + b"x", "/pdf": b"%PDF-1.7"}
    for path, page in pages.items():
        site.pages[path] = 200, {"Content-Type": "text/html"}, page
        model.calls("web_fetch", url=site.url + path)
    model.says("Done.")
    host.run("Fetch")
    whole, deep, pdf = host.records("tool")
    assert whole["output"] == "标题\n\n菜单\n\n正文\n\n第二页"
    assert deep["output"].startswith("Top") and "skipped" in deep["output"]
    assert (pdf["status"], "cannot be read as HTML" in pdf["output"]) == ("failed", True)
