"""A `Popen` that gets Yuuki's processes from a fork server, which spares each of them the interpreter's start."""

import contextlib
import ctypes
import fcntl
import json
import os
import re
import socket
import subprocess
import sys
import termios
import threading
from dataclasses import dataclass
from pathlib import Path

from tests.support import PATIENCE
from tests.support.fork_server import SDKS
from tests.support.home import CHECKOUT

ColdPopen = subprocess.Popen
_PR_SET_CHILD_SUBREAPER = 36
_READ_AT_START = re.compile(r"PYTHON[A-Z]+|LANG|LC_\w+|LD_\w+|TZ")
_MODULES = (
    *("yuuki_runtime", "tests.support.http_bridge", "tests.support.altered"),
    *("tests.docs.parse_only", "tests.sandbox.older_kernel"),
)
# What marks a script that changes something and then runs Yuuki.
_MAIN = "from yuuki_runtime.cli.main import main"
_STREAMS = ("stdin", "stdout", "stderr")
_OPTIONS = {*_STREAMS, "cwd", "env", "start_new_session", "preexec_fn", "bufsize", "encoding", "text"}


class ForkServer:
    """The tests' end of `fork_server.py`. Its process starts with the first request."""

    def __init__(self, module, *arguments, python_path=str(CHECKOUT)):
        self._command, self._process = [sys.executable, "-m", module, *arguments], None
        self._env = {"LANG": "C.UTF-8", "PYTHONPATH": python_path, "HOME": os.devnull}
        self._turn = threading.RLock()

    def ask(self, request, descriptors=()):
        with self._turn:
            if not self._process:
                self._start()
            socket.send_fds(self._link, [json.dumps(request).encode()], descriptors)
            return json.loads(self._link.recv(4096))

    def adopt(self, request, descriptors):
        """The id of a new process. The server orphans it, and so it becomes a child of this one."""
        prctl = ctypes.CDLL(None).prctl
        with self._turn:
            prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                return self.ask({**request, "orphan": True}, descriptors)
            finally:
                prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

    def close(self):
        if self._process:
            self._link.close()
            self._process.wait(PATIENCE)

    def _start(self):
        self._link, theirs = socket.socketpair()
        self._link.settimeout(PATIENCE)
        with theirs:
            self._process = ColdPopen(self._command, stdin=theirs, cwd=CHECKOUT, env=self._env)


@dataclass
class ControllingTerminal:
    """A `preexec_fn` that the fork server can carry out too."""

    descriptor: int

    def __call__(self):
        fcntl.ioctl(self.descriptor, termios.TIOCSCTTY, 0)


class Popen(ColdPopen):
    """It stands in for `subprocess.Popen`, so it also serves `subprocess.run`, asyncio and the Python client.

    A command is forked only if that would be the same as starting it. Any other starts as usual.
    """

    servers = {}
    uses_mcp = False

    def __init__(self, args, *positional, **options):
        argv = not positional and _forkable(args, options)
        if not argv:
            super().__init__(args, *positional, **options)
            return
        if options.get("text"):
            options.setdefault("encoding", "utf-8")
        # A `Popen` cannot be made for a process that exists, so it begins with one that does nothing.
        super().__init__(["/bin/true"], encoding=options.get("encoding"))
        self.wait()
        with contextlib.ExitStack() as theirs:
            descriptors = []
            for number in range(len(_STREAMS)):
                descriptors.append(self._connect(number, options, descriptors))
                theirs.callback(os.close, descriptors[-1])
            if terminal := options.get("preexec_fn"):
                descriptors.append(terminal.descriptor)
            request = {
                "argv": argv,
                "cwd": os.path.abspath(options.get("cwd") or "."),
                "env": {name: os.fspath(value) for name, value in options["env"].items()},
                "new_session": options.get("start_new_session", False),
            }
            server = self._server(options["env"]["PYTHONPATH"], self.uses_mcp or argv[2:3] in (["acp"], ["mcp"]))
            self.args, self.pid, self.returncode = args, server.adopt(request, descriptors), None

    def _server(self, python_path, with_sdks):
        server = ForkServer("tests.support.fork_server", *(SDKS if with_sdks else ()), python_path=python_path)
        return self.servers.setdefault((python_path, with_sdks), server)

    def _connect(self, number, options, earlier):
        """A new descriptor for the child's standard stream."""
        match options.get(_STREAMS[number]):
            case subprocess.PIPE:
                ours, theirs = os.pipe() if number else reversed(os.pipe())
                buffering, encoding = options.get("bufsize", -1), options.get("encoding")
                mode = ("r" if number else "w") + ("" if encoding else "b")
                setattr(self, _STREAMS[number], os.fdopen(ours, mode, buffering, encoding))
                return theirs
            case subprocess.DEVNULL:
                return os.open(os.devnull, os.O_RDWR)
            case subprocess.STDOUT:
                return os.dup(earlier[1])
            case None:
                return os.dup(number)
            case given:
                return os.dup(given if isinstance(given, int) else given.fileno())


def _forkable(args, options):
    """Python's arguments from `-m` or `-c` on, or None."""
    if not isinstance(args, list | tuple) or any(value and name not in _OPTIONS for name, value in options.items()):
        return None
    python, *words = map(os.fsdecode, args)
    words = words[1:] if words[:1] == ["-P"] else words
    env = options.get("env") or {}
    read_at_start = {name: value for name, value in env.items() if _READ_AT_START.fullmatch(name)}
    same = (
        python == sys.executable
        and (words[:2] in [["-m", module] for module in _MODULES] or (words[:1] == ["-c"] and _MAIN in words[1]))
        and read_at_start.keys() == {"LANG", "PYTHONPATH"}
        and env["LANG"] == "C.UTF-8"
        # A scratch folder serves one test, which would not repay a server.
        and all(Path(folder).is_relative_to(CHECKOUT) for folder in env["PYTHONPATH"].split(os.pathsep))
        and os.path.isdir(options.get("cwd") or ".")
        and isinstance(options.get("preexec_fn"), ControllingTerminal | None)
    )
    return words if same else None
