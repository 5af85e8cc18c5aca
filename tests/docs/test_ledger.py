"""No block escapes, and those that cannot be run are still held against the product."""

import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.docs.ledger import listed, standings, unrun_text
from tests.docs.pages import blocks
from tests.docs.shell import commands, yuuki_commands
from tests.support import PATIENCE
from tests.support.home import CHECKOUT


def test_every_block_is_run_or_has_a_reason():
    missing = [str(block) for block, group, _ in standings() if group == "unlisted"]
    assert not missing, "tests/docs/__init__.py says how to add a block"


def test_every_row_names_one_block():
    assert not [str(example) for example in listed() if sum(map(example.names, blocks())) != 1]


@pytest.fixture
def parse(home, workspace, daemon):
    def parse(arguments):
        command = [sys.executable, "-m", "tests.docs.parse_only", *arguments]
        options = {"cwd": workspace, "env": home.environment(), "timeout": PATIENCE}
        return subprocess.run(command, input="", capture_output=True, text=True, **options)

    return parse


def unrun_scripts():
    return {block: unrun_text(block) for block in blocks() if block.language == "sh"}


def test_the_yuuki_commands_that_are_not_run_parse(parse):
    for arguments in {tuple(each) for script in unrun_scripts().values() for each in yuuki_commands(script)}:
        assert (done := parse(arguments)).returncode == 0, f"yuuki {' '.join(arguments)}: {done.stderr}"
    assert parse(["memory", "--no-such-flag"]).returncode == 2


def test_the_tests_and_scripts_that_they_name_exist():
    for block, script in unrun_scripts().items():
        for word in (word for words in commands(script) for word in words):
            if re.fullmatch(r"tests(\.\w+)+", word):
                assert find_spec(word), f"{block}: {word}"
            elif re.fullmatch(r"tests/[\w/.]+|hosts/[\w-]+(/[\w-]+)?", word):
                assert (CHECKOUT / word).exists(), f"{block}: {word}"
