"""What httpx's client would do by default, and must not."""

import gc
import weakref
from contextlib import aclosing, closing

import anyio
import httpx
import pytest

from tests.support.site import Site
from yuuki_runtime.system.network import Network, read_body


@pytest.fixture
def site():
    with closing(Site()) as server:
        yield server


def test_a_request_gains_no_header_cookie_or_login(tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login someone password made-up\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    heads = []

    async def answer(stream):
        async with stream:
            heads.append(await stream.receive())
            await stream.send(b"HTTP/1.1 204 OK\r\nSet-Cookie: a=b\r\nConnection: close\r\n\r\n")

    async def ask():
        listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
        host = f"127.0.0.1:{listener.extra(anyio.abc.SocketAttribute.local_port)}"
        async with listener, aclosing(Network()) as network, anyio.create_task_group() as group:
            group.start_soon(listener.serve, answer)
            for login in "", "", "user:made-up@":
                await network.fetch(httpx.Request("GET", f"http://{login}{host}/"), 100)
            group.cancel_scope.cancel()
        return host

    host = anyio.run(ask)
    assert heads == [f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()] * 3


@pytest.mark.parametrize("target", ["/next", "mailto:someone", "http://localhost:port/"])
def test_a_redirect_is_left_to_the_caller(site, target):
    site.pages["/"] = 302, {"Location": target}, b"moved"

    async def ask():
        async with aclosing(Network()) as network:
            return await network.fetch(httpx.Request("GET", site.url), 100)

    response, body = anyio.run(ask)
    assert (response.status_code, response.headers["location"], body) == (302, target, b"moved")
    assert site.visits == ["/"]


def test_a_request_is_freed_without_the_garbage_collector(site):
    site.pages["/"] = 200, {}, b"Hello"

    async def ask(network):
        async with network.stream(request := httpx.Request("GET", site.url)) as response:
            assert await read_body(response, 100) == b"Hello"
        return weakref.ref(request)

    async def check():
        async with aclosing(Network()) as network:
            assert (await ask(network))() is None

    gc.disable()
    try:
        anyio.run(check)
    finally:
        gc.enable()
