"""How each block is checked."""

from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

from tests.docs.pages import Example, blocks
from tests.docs.shell import yuuki_commands
from tests.docs.unrun import UNRUN

# These take the block from the page too.
RUN = {
    Example("docs/python-client.md", "async def main"): "tests/client/test_using.py",
    Example("docs/reference/tools.md", "import random"): "tests/tools/test_adding.py",
    Example("docs/write-a-host.md", "subprocess.Popen"): "tests/protocol/test_own_host.py",
}
BY_LANGUAGE = {"toml": "loaded as config.toml", "jsonl": "validated against the schema"}


def runs(**examples):
    """Gives a test the `Example` for each `argument=(page, phrase)`, and counts it as run."""

    def decorate(test):
        given = [Example(*place) for place in examples.values()]
        RUN.update(dict.fromkeys(given, test.__name__))
        return pytest.mark.parametrize(list(examples), [given], ids=[given[0].page])(test)

    return decorate


@cache
def tested():
    for module in Path(__file__).parent.glob("test_*.py"):
        import_module(f"{__package__}.{module.stem}")
    return RUN


def listed():
    return [*tested(), *UNRUN]


def unlisted():
    examples = listed()
    return [block for block in blocks() if not any(example.names(block) for example in examples)]


def unrun_text(block):
    """All of a block that is listed as unrun, or only the listed lines if a test runs the rest."""
    phrases = [row.phrase for row in UNRUN if row.names(block)]
    if phrases and not any(example.names(block) for example in tested()):
        return block.text
    return "".join(line for line in block.text.splitlines(True) if any(phrase in line for phrase in phrases))


def standings():
    """Each block, its group, and its test or the reason that it has none."""
    rest = unlisted()
    for block in blocks():
        tests = [test for example, test in tested().items() if example.names(block)]
        reasons = [reason for example, reason in UNRUN.items() if example.names(block)]
        if block in rest:
            yield block, "run" if block.language in BY_LANGUAGE else "unlisted", BY_LANGUAGE.get(block.language, "")
        elif tests:
            yield block, "partly run" if reasons else "run", "; ".join(tests + reasons)
        else:
            yield block, "only parsed" if block.language == "sh" and yuuki_commands(block.text) else "not run", *reasons
