import contextlib
import os
import shlex
import signal
import subprocess
import threading

import pytest

from tests.support import PATIENCE
from tests.support.home import YUUKI


class Bash:
    """Runs scripts in the workspace, with `yuuki` on the path. Any command that fails fails the test."""

    def __init__(self, home, workspace):
        self._home, self._workspace, self.bin = home, workspace, home.user / "bin"
        self.bin.mkdir()
        home.env["PATH"] = f"{self.bin}{os.pathsep}{home.env['PATH']}"
        self.program("yuuki", f'exec {shlex.join(YUUKI)} "$@"')

    def program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    @contextlib.contextmanager
    def start(self, script):
        """Whatever of it is left at the end, or once patience has run out, is killed."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self._workspace, "env": self._home.environment(), "start_new_session": True, **pipes}
        with subprocess.Popen(["bash", "-e", "-o", "pipefail", "-c", script], encoding="utf-8", **options) as process:

            def kill():
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

            (timer := threading.Timer(PATIENCE, kill)).start()
            try:
                yield process
            finally:
                timer.cancel()
                kill()

    def __call__(self, script, input=""):
        with self.start(script) as process:
            stdout, stderr = process.communicate(input)
        assert process.returncode == 0 and "Traceback" not in stderr, f"{script}\n{stdout}{stderr}"
        return stdout


@pytest.fixture
def bash(home, workspace, daemon):
    home.set(http={"address": "0"})  # The usual port may be a real daemon's.
    return Bash(home, workspace)
