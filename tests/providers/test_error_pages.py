"""A proxy or a plain web server answers with a page, of which an error quotes a few words."""

import json
from http.server import DEFAULT_ERROR_MESSAGE

import pytest

NGINX = "<html>\r\n<head><title>502 Bad\n Gateway</title></head><body><center>nginx</center></body></html>"
PAGES = {
    "python": (DEFAULT_ERROR_MESSAGE % {"code": 501, "message": "No", "explain": "No"}, "Error response"),
    "nginx": (NGINX, "502 Bad Gateway"),
    "untitled": ("<html><style>p {}</style><h1>Down</h1>Tea &amp; cake<script>x()</script>", "Down Tea & cake"),
    "long": ("<h1>" + "a" * 5000, "a" * 200),
    "broken": ("<!DOCTYPE html><p>Down</p><![?", "Down"),
    "passed on": (json.dumps({"error": {"message": f"Upstream said: {NGINX}"}}), "Upstream said: 502 Bad Gateway"),
    "no page": ("<class 'KeyError'> near <html>", "<class 'KeyError'> near <html>"),
}


@pytest.mark.parametrize(("page", "words"), PAGES.values(), ids=PAGES)
def test_an_error_page_is_quoted_as_plain_text(host, model, cli, page, words):
    for _ in range(2):
        model.replays(page.encode(), status=502, content_type="text/html", headers={"x-should-retry": "false"})
    assert host.run("Hi")["error"]["message"] == f"The provider answered 502: {words}"
    assert f"The provider answered 502: {words}\n" in cli("models", "mock").stderr
