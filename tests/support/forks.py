"""The tests' end of a fork server."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading

from tests.support import PATIENCE
from tests.support.home import CHECKOUT
from tests.support.waiting import eventually

_ENVIRONMENT = {"LANG": "C.UTF-8", "PYTHONPATH": str(CHECKOUT)}
_READ_AT_START = re.compile(r"PYTHON[A-Z]+|LANG|LC_\w+|LD_\w+|TZ")


def start(command, *, launcher=None, cwd, env, stderr):
    """A process with pipes, in its own session. It is forked if there is a launcher and a fork would be the same."""
    read_at_start = {name: value for name, value in env.items() if _READ_AT_START.fullmatch(name)}
    if launcher and read_at_start == _ENVIRONMENT:
        return Forked(launcher, command, cwd=cwd, env=env, stderr=stderr)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.Popen(command, **pipes, cwd=cwd, env=env, start_new_session=True)


class Launcher:
    def __init__(self, server="tests.support.fork_server"):
        self._link, theirs = socket.socketpair()
        self._link.settimeout(PATIENCE)
        self._turn = threading.Lock()
        with theirs:
            env = {**_ENVIRONMENT, "HOME": os.devnull}
            self._server = subprocess.Popen([sys.executable, "-m", server], stdin=theirs, cwd=CHECKOUT, env=env)

    def ask(self, request, descriptors=()):
        with self._turn:
            socket.send_fds(self._link, [json.dumps(request).encode()], descriptors)
            return json.loads(self._link.recv(4096))

    def wait_childless(self):
        eventually(lambda: not self.ask(None)["children"], "every process of the runtime to end")

    def close(self):
        self._link.close()
        self._server.wait(PATIENCE)


class Forked:
    """As much of `Popen` as a host uses."""

    def __init__(self, launcher, command, *, cwd, stderr, **options):
        assert command[:2] == [sys.executable, "-m"], command
        options |= {"argv": [os.fspath(word) for word in command[2:]], "cwd": os.fspath(cwd)}
        self._launcher = launcher
        (their_stdin, stdin), (stdout, their_stdout) = os.pipe(), os.pipe()
        self.pid = launcher.ask(options, [their_stdin, their_stdout, stderr.fileno()])
        os.close(their_stdin)
        os.close(their_stdout)
        self.stdin, self.stdout = os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb")

    def poll(self):
        return self._launcher.ask(self.pid)["exit"]

    def wait(self, timeout=None):
        eventually(lambda: self.poll() is not None, "the runtime to exit")
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
