"""The programs in the docs that no other test runs."""

import re
import shlex
import sys
import textwrap

import pytest

from tests.docs.ledger import runs
from tests.support.home import CHECKOUT

PYTHON = shlex.quote(sys.executable)
TYPESCRIPT = CHECKOUT / "hosts/typescript"
ROLLDOWN = CHECKOUT / "hosts/node_modules/.bin/rolldown"

AROUND_EVENTS = """
import asyncio
from yuuki_runtime.client import Client

async def main():
    async with Client.spawn() as client:
        starting = asyncio.create_task(client.start("Hello"))
{}
        await starting

asyncio.run(main())
"""
MY_APP = """
import subprocess

def MyApp(runtime):
    assert b'"reply"' in subprocess.check_output(runtime, input=b'{"op":"bootstrap"}\\n')
"""


@runs(example=("docs/python-client.md", "client.events()"))
def test_following_events(example, bash, model):
    model.says("Hi.")
    body = example.text.replace("...", "print(type(event).__name__); break")
    assert bash(f"{PYTHON} -", AROUND_EVENTS.format(textwrap.indent(body, " " * 8))) == "Changed\n"


@runs(example=("docs/replay.md", "yuuki_replay.check"))
def test_the_pytest_fixture(example, bash, model, workspace):
    model.says("Fixed.")
    (workspace / "test_theirs.py").write_text(MY_APP + example.text)
    bash("yuuki run 'Fix the test' --record fix.jsonl")
    assert "3 passed" in bash(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -p yuuki_replay")


@runs(example=("docs/replay.md", "differs in text"))
def test_the_report_of_a_difference(example, cli, workspace):
    recording = (CHECKOUT / "tests/replay/note.jsonl").read_text("utf-8")
    (workspace / "fix.jsonl").write_text(recording.replace('"text":"Saved."', '"text":"Lost."', 1), "utf-8")
    shown, real = (re.sub(r"line \d+", "", text) for text in (example.text, cli("replay", "fix.jsonl").stdout))
    assert shown in real


@pytest.mark.needs("node")
@pytest.mark.skipif(not ROLLDOWN.exists(), reason="needs hosts/npm-install run once")
@runs(example=("hosts/typescript/README.md", "@yuuki/client/node"))
def test_the_typescript_client(example, bash, model, workspace):
    model.says("Hi.")
    (workspace / "node_modules/@yuuki").mkdir(parents=True)
    (workspace / "node_modules/@yuuki/client").symlink_to(TYPESCRIPT)
    (workspace / "host.ts").write_text(example.text)
    bash(f"{shlex.quote(str(ROLLDOWN))} host.ts --platform node --file host.mjs")
    assert bash("node host.mjs") == "Hello\nHi.\n"


@runs(example=("CONTRIBUTING.md", "def test_"))
def test_the_sample_test_passes(example, host, model, workspace):
    exec(example.text, defined := {})
    (sample,) = (value for name, value in defined.items() if name.startswith("test_"))
    sample(host, model, workspace)
