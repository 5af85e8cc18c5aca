"""Getting started, followed from the key to the last undo in each language, on a real terminal."""

import contextlib
import re

import pytest

from tests.docs.ledger import RUN
from tests.docs.pages import Example, blocks
from tests.docs.shell import yuuki_commands
from tests.docs.transcripts import shows
from tests.docs.unrun import UNRUN
from tests.support.waiting import eventually
from tests.terminal.tmux import Tmux

pytestmark = pytest.mark.needs("tmux")

KEY = "sk-made-up-0123456789abcdef"
# The page's locale, the model's answer, and part of the hint in an empty draft.
PAGES = {
    "docs/getting-started.md": ("C.UTF-8", 'I changed "Helo" to "Hello".', "Ask anything"),
    "docs/zh/getting-started.md": ("zh_CN.UTF-8", "已把 Helo 改成 Hello。", "想做什么"),
}


def steps(page):
    return [block.text for block in blocks() if block.page == page and not any(row.names(block) for row in UNRUN)]


RUN.update({Example(page, text): "test_following_the_page" for page in PAGES for text in steps(page)})


@pytest.fixture(params=PAGES)
def page(request):
    return request.param


@pytest.fixture
def tmux(page, bash, home, workspace, model):
    """A shell of someone who has no model and no key. Only DeepSeek's address differs from a new installation's."""
    home.set(model=None, providers={"deepseek": {"base_url": model.url}})
    home.env["LANG"] = PAGES[page][0]
    with contextlib.closing(Tmux(home, workspace, (100, 60))) as tmux:
        tmux.start_program("env", "PS1=ready$ ", "sh")
        tmux.sees("ready$")
        yield tmux


def test_following_the_page(page, tmux, bash, home, model):
    _, answer, hint = PAGES[page]
    key, checked, opening, asking, done, diff, preview, undone, run, ran, rewind, rewound = steps(page)
    ((_, prompt),) = yuuki_commands(run)
    hello = home.user / "yuuki-demo/hello.txt"
    for _ in range(2):
        model.on(prompt).calls("read_file", path="hello.txt")
        model.on(prompt).calls("edit_file", path="hello.txt", old_text="Helo", new_text="Hello").says(answer)

    def sees(shown):
        with contextlib.suppress(AssertionError):
            eventually(lambda: shows(shown, tmux.screen), "the page's output")
        assert shows(shown, tmux.screen), f"The page has:\n{shown}\nThe screen has:\n{tmux.screen}"

    assert shows(checked, bash(key, KEY))

    tmux.submit("; ".join(opening.splitlines()))
    tmux.sees(hint)
    tmux.submit(prompt)
    sees(asking)
    assert hello.read_text() == "Helo, world!\n"
    tmux.press("Enter")
    sees(done)
    assert hello.read_text() == "Hello, world!\n"
    assert model.last.headers["Authorization"] == f"Bearer {KEY}"

    tmux.submit("/diff")
    sees(diff)
    tmux.press("Escape")
    tmux.sees(hint)
    tmux.submit("/undo")
    tmux.sees("[x] M hello.txt")
    tmux.press("Enter")
    sees(preview)
    tmux.press("Enter")
    sees(undone)
    assert hello.read_text() == "Helo, world!\n"
    tmux.press("C-c")
    tmux.sees(hint)
    tmux.press("C-d")
    sees("…yuuki --resume …\nready$")

    tmux.submit(run.strip())
    tmux.sees("[y = ")
    tmux.submit("y")
    sees(ran + "ready$")
    assert hello.read_text() == "Hello, world!\n"

    listing, *rest = rewind.splitlines()
    newest = bash(listing).split()[0]
    assert shows("+Hello, world!\n" + rewound, bash(re.sub(r"\bID\b", newest, "\n".join(rest))))
    assert hello.read_text() == "Helo, world!\n"


def test_the_short_route_needs_only_a_key(page, tmux, model):
    _, answer, hint = PAGES[page]
    model.replays(b'{"data": [{"id": "deepseek-flash"}]}', content_type="application/json").says(answer)
    tmux.submit("yuuki")
    tmux.sees("❯ DeepSeek")
    tmux.press("Enter")
    eventually(lambda: re.search("API (key|密钥)", tmux.screen), "the question for the key")
    tmux.submit(KEY)
    tmux.sees("❯ deepseek-flash")
    tmux.press("Enter")
    tmux.sees(hint, "deepseek/deepseek-flash")
    tmux.submit("Hello")
    tmux.sees(answer)
    assert model.last.headers["Authorization"] == f"Bearer {KEY}"
