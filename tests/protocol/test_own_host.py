"""The host in the docs works."""

import os
import re
import signal
import subprocess
import sys

from tests.support import PATIENCE, steps
from tests.support.home import CHECKOUT


def test_the_documented_host_streams_asks_and_stops(home, model, workspace):
    source = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/write-a-host.md").read_text(), re.S)[1]
    model.calls("write_file", path="note.md", content="hi\n").calls("ask_user", question="More?").says("好\x1b[2J了")
    gate = model.holds(steps.text("Once upon"))
    variables = home.environment({"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"})
    with subprocess.Popen(
        [sys.executable, "-c", source], stdin=-1, stdout=-1, cwd=workspace, env=variables, encoding="utf-8"
    ) as host:
        print("Save a note\nYes\nNo\nTell a story\n", file=host.stdin, flush=True)
        gate.wait_reached()
        host.send_signal(signal.SIGINT)
        shown = host.communicate(timeout=PATIENCE)[0]
    assert host.returncode == 0 and (workspace / "note.md").read_text() == "hi\n"
    assert all(text in shown for text in ("+hi", "More?", "[completed]", "[cancelled]"))
    assert shown.count("好\\x1b[2J了") == 1
