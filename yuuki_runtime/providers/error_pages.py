"""A few plain words in place of the web page with which a proxy or a web server reports an error."""

import re
from contextlib import suppress
from html.parser import HTMLParser

from yuuki_runtime.config.redaction import KNOWN

SHOWN_CHARACTERS = 200
# It is parsed on the event loop.
_READ_CHARACTERS = 16_000
# A gateway may quote a page after words of its own.
_START = re.compile(
    r"^\ufeff?<(!--|(\?xml|html|head|body|title|meta|script|style|h\d|div|p|pre|center)\b)"
    r"|<!doctype html|<html[^<>]*>\s*<(head|body)",
    re.IGNORECASE,
)


class _Words(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title: list[str] = []
        self.body: list[str] = []
        self._tag = ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._tag = tag

    def handle_endtag(self, tag: str) -> None:
        self._tag = ""

    def handle_data(self, data: str) -> None:
        if self._tag not in ("script", "style"):
            (self.title if self._tag == "title" else self.body).extend(data.split())


def without_page(message: str) -> str:
    """A page in it gives way to its title, or else to the start of its text."""
    start = _START.search(message, endpos=_READ_CHARACTERS)
    if not start:
        return message
    words = _Words()
    # Some versions of the parser raise this for a malformed `<![`.
    with suppress(AssertionError):
        words.feed(message[start.start() : _READ_CHARACTERS])
    # Character references may have hidden a key until now.
    return message[: start.start()] + KNOWN.redact(" ".join(words.title or words.body))[:SHOWN_CHARACTERS]
