"""`yuuki web`, as far as it goes without a browser."""

import http.client
import stat
import sys
from urllib.parse import urlsplit

import pytest

from tests.support.transports import token_for


def get(link, path):
    connection = http.client.HTTPConnection(urlsplit(link).netloc)
    connection.request("GET", path)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read()


def test_the_page_needs_no_token_but_nothing_else_is_served(cli, daemon):
    link = cli("web", "--no-open", "--port", "0").stdout.strip()
    status, headers, body = get(link, "/")
    assert status == 200 and b"<script" in body and "frame-ancestors 'none'" in headers["content-security-policy"]
    for path in "/../__init__.py", "/%2e%2e/__init__.py", "//etc/passwd", "/a%00b", "/" + "x" * 5000:
        assert get(link, path)[0] == 404, path
    assert get(link, "/v1/stream")[0] == 401


def test_the_browser_works_where_and_as_the_command_was_run(cli, daemon, spawn_host, workspace):
    daemon("start", "--http", "0")
    link = cli("web", "--no-open", env={"WHO": "the shell"}).stdout.strip()
    url, token = token_for({"url": link, "code": link.partition("=")[2]})
    browser = spawn_host(command=[sys.executable, "-m", "tests.support.http_bridge", url, token])
    session_id = browser.request("session.new", mode="full")["sessionId"]
    browser.request("tool.call", sessionId=session_id, command="echo $WHO $PWD")
    assert browser.until("tool", status="succeeded")["output"].strip() == f"the shell {workspace}"


@pytest.mark.skipif(sys.platform == "darwin", reason="there the link is no argument")
def test_the_code_is_in_no_command_line(cli, daemon, home, tmp_path):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    link = cli("web", "--port", "0", env={"BROWSER": str(browser)}).stdout.strip()
    page = home.path / "open-web.html"
    assert (tmp_path / "opened").read_text().strip() == page.as_uri()
    assert link in page.read_text() and stat.S_IMODE(page.stat().st_mode) == 0o600
