"""The `yuuki` command, run with pipes or on a terminal."""

import contextlib
import os
import pty
import select
import subprocess
import termios
from dataclasses import dataclass

from tests.support import PATIENCE
from tests.support.forks import ControllingTerminal
from tests.support.home import YUUKI
from tests.support.view import View, parse_line


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        """Stdout as protocol lines."""
        return [parse_line(line) for line in self.stdout.encode().splitlines(keepends=True)]

    @property
    def view(self):
        view = View()
        for line in self.lines:
            view.apply(line)
        return view


class Cli:
    def __init__(self, home, workspace):
        self._home, self._workspace = home, workspace
        self._cleanup = contextlib.ExitStack()

    def __call__(self, *args, input="", **options):
        """Run to the end, with `input` on stdin."""
        return self.finish(self.start(*args, **options), input.encode() if isinstance(input, str) else input)

    def start(self, *args, env=None, **options):
        """A `Popen` with no terminal, whose stdin stays open."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {**pipes, "cwd": self._workspace, "start_new_session": True, **options}
        process = subprocess.Popen([*YUUKI, *args], env=self._home.environment(env), **options)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def finish(self, process, input=None):
        stdout, stderr = ((data or b"").decode() for data in process.communicate(input, PATIENCE))
        assert "Traceback" not in stderr, stderr
        return Finished(process.returncode, stdout, stderr)

    def on_terminal(self, *args, env=None, **options):
        """Start with a controlling terminal, which is also each standard stream that `options` does not name."""
        master, slave = pty.openpty()
        self._cleanup.callback(os.close, master)
        termios.tcsetwinsize(master, (40, 120))
        options = {**dict.fromkeys(("stdin", "stdout", "stderr"), slave), **options}
        process = self.start(
            *args,
            env={"TERM": "xterm-256color", **(env or {})},
            preexec_fn=ControllingTerminal(slave),
            **options,
        )
        os.close(slave)
        return Terminal(process, master)

    def close(self):
        self._cleanup.close()


class Terminal:
    def __init__(self, process, master):
        self.process = process
        self._master = master
        self._output = b""
        self._expected_up_to = 0

    @property
    def output(self):
        """Everything written so far, escape sequences included."""
        return self._output.decode(errors="replace")

    def expect(self, text):
        """Wait for `text` to appear after whatever was expected last."""
        while (found := self._output.find(text.encode(), self._expected_up_to)) < 0:
            assert self._read(), f"{text!r} never appeared in {self.output!r}"
        self._expected_up_to = found + len(text.encode())

    def type(self, text):
        os.write(self._master, text.encode())

    def wait(self):
        while self._read():
            pass
        assert "Traceback" not in self.output, self.output
        return self.process.wait(PATIENCE)

    def _read(self):
        assert select.select([self._master], [], [], PATIENCE)[0], f"the terminal is stuck at {self.output!r}"
        try:
            data = os.read(self._master, 1 << 16)
        except OSError:  # How Linux reports that the other side has closed.
            return False
        self._output += data
        return bool(data)
