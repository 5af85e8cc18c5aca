"""The Markdown of the docs."""

from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from tests.support.home import CHECKOUT

PATTERNS = "*.md", "docs/**/*.md", "protocol/**/README.md", "hosts/*/README.md"
PAGES = sorted(path.relative_to(CHECKOUT).as_posix() for pattern in PATTERNS for path in CHECKOUT.glob(pattern))


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((CHECKOUT / page).read_text("utf-8"))


@cache
def blocks():
    code = ((page, token) for page in PAGES for token in tokens(page) if token.type in ("fence", "code_block"))
    return [Block(page, token.map[0] + 1, token.info, token.content) for page, token in code]


@dataclass(frozen=True)
class Example:
    """The block of `page` that has `phrase`. It is looked up late, so that a stale one fails a test, not collection."""

    page: str
    phrase: str

    def __str__(self):
        return f"{self.page}: {self.phrase}"

    def names(self, block):
        return block.page == self.page and self.phrase in block.text

    @property
    def text(self):
        found = list(filter(self.names, blocks()))
        assert len(found) == 1, f"{len(found)} blocks of {self.page} have {self.phrase!r}"
        return found[0].text
