"""Every relative link, picture and anchor leads somewhere."""

import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

from tests.docs.pages import PAGES, tokens
from tests.support.home import CHECKOUT


def links(page):
    for token in (token for outer in tokens(page) for token in outer.children or [outer]):
        if token.type in ("link_open", "image"):
            yield token.attrGet("href") or token.attrGet("src")
        elif token.type.startswith("html_"):
            yield from re.findall(r'(?:href|src)="([^"]*)"', token.content)


def anchors(page):
    """As GitHub makes them."""
    seen = Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            slug = re.sub(r"[^\w -]", "", "".join(part.content for part in heading.children).lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def relative_links():
    for page in PAGES:
        for link in map(urlsplit, links(page)):
            if not link.scheme:
                source = CHECKOUT / page
                yield page, link, (source.parent / unquote(link.path)).resolve() if link.path else source


def resolves(target, anchor):
    if not (target.is_relative_to(CHECKOUT) and target.exists()):
        return False
    return not anchor or (target.suffix == ".md" and anchor in anchors(target.relative_to(CHECKOUT).as_posix()))


def test_every_relative_link_resolves():
    found = list(relative_links())
    broken = [f"{page}: {link.geturl()}" for page, link, to in found if not resolves(to, unquote(link.fragment))]
    assert found
    assert not broken, "\n".join(broken)


def test_every_page_is_linked_from_another():
    linked = {target for page, _, target in relative_links() if target != CHECKOUT / page}
    assert not [page for page in PAGES if "/" in page and CHECKOUT / page not in linked]
