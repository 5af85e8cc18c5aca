"""A Chinese page has the commands, links and figures of the English one."""

import re

import pytest

from tests.docs.pages import PAGES, blocks, tokens
from tests.docs.shell import commands
from tests.docs.test_links import links, relative_links
from tests.support.home import CHECKOUT

ORIGINALS = {page: page.replace("zh/", "").replace(".zh.", ".") for page in PAGES if re.search(r"\bzh\b", page)}


def outline(page):
    return [token.tag + token.info for token in tokens(page) if token.type in ("heading_open", "fence", "tr_open")]


def shell_commands(page):
    """A task's prompt may be translated."""
    found = (
        words for block in blocks() if (block.page, block.language) == (page, "sh") for words in commands(block.text)
    )
    return [words[:-1] if words[0].endswith("yuuki") and words[1:2] == ["run"] else words for words in found]


def commands_in_the_text(page):
    spans = (part.content for token in tokens(page) for part in token.children or () if part.type == "code_inline")
    return {span for span in spans if span.startswith(("yuuki", "uv ", "brew ", "/", "--"))}


def targets(page):
    """A link to a translation counts as one to its original. Only its anchor differs."""
    found = [link for link in links(page) if "://" in link]
    for source, link, target in relative_links():
        if source == page:
            name = target.relative_to(CHECKOUT).as_posix()
            name = ORIGINALS.get(name, name)
            found.append(name if name in ORIGINALS.values() else f"{name}#{link.fragment}")
    return sorted(found)


def figures(page):
    text = " ".join(part.content for token in tokens(page) for part in token.children or () if part.type == "text")
    return sorted(re.findall(r"\d+(?:[.,]\d+)*", text))


@pytest.mark.parametrize("aspect", [outline, shell_commands, commands_in_the_text, targets, figures])
@pytest.mark.parametrize("page", ORIGINALS)
def test_a_translation_follows_its_original(page, aspect):
    assert aspect(page) == aspect(ORIGINALS[page])


def test_the_way_in_is_translated():
    assert {"README.md", "docs/getting-started.md"} <= {*ORIGINALS.values()}
