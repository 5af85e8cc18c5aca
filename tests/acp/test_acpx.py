"""A client that we did not write. CONTRIBUTING.md says how to opt in."""

import json
import os
import shlex
import signal
import subprocess

import pytest

from tests.support import PATIENCE, steps
from tests.support.home import YUUKI

ACPX = os.environ.get("YUUKI_TEST_ACPX")
pytestmark = [pytest.mark.own_environment, pytest.mark.skipif(not ACPX, reason="YUUKI_TEST_ACPX is not set")]


@pytest.fixture
def acpx(home, workspace):
    started = []

    def start(*args):
        command = [ACPX, "--agent", shlex.join([*YUUKI, "acp"]), *args]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(command, cwd=workspace, env=home.environment(), text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def output_of(process):
    output = process.communicate(timeout=PATIENCE)[0]
    print(output)
    return output


@pytest.mark.parametrize("policy", ["--approve-all", "--deny-all"])
def test_a_task_with_a_permission_request(acpx, model, policy, workspace):
    model.calls("write_file", path="note.md", content="hi\n").says("That is all.")
    output = output_of(acpx(policy, "exec", "Save a note"))
    assert "session/request_permission" in output and "That is all." in output and "[done] end_turn" in output
    assert (workspace / "note.md").exists() == (policy == "--approve-all")


def test_a_cancel(acpx, model):
    gate = model.holds(steps.text("Thinking"))
    process = acpx("--format", "json", "exec", "Take your time")
    gate.wait_reached()
    process.send_signal(signal.SIGINT)
    messages = [json.loads(line) for line in output_of(process).splitlines()]
    assert any(message.get("method") == "session/cancel" for message in messages)
    assert {"stopReason": "cancelled"} in [message.get("result") for message in messages]
    gate.wait_abandoned()
