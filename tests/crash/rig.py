"""Hosts whose runtimes come from the launcher, and the scratch world that they run in."""

import contextlib
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.support.forks import ForkServer
from tests.support.home import Home
from tests.support.host import Host
from tests.support.model import MockModel
from tests.support.waiting import eventually


class Launcher(ForkServer):
    def __init__(self):
        super().__init__("tests.crash.launcher")

    def wait_childless(self):
        eventually(lambda: not self.ask(None)["children"], "every process of the runtime to end")


class Forked:
    """As much of `Popen` as a host uses, for a child of the launcher."""

    def __init__(self, launcher, command, *, cwd, stderr, **options):
        assert command[:2] == [sys.executable, "-m"], command
        options |= {"argv": [os.fspath(word) for word in command[1:]], "cwd": os.fspath(cwd)}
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


class CrashHost(Host):
    """`kill_at` is a point and its occurrence, and holds for the next process only. `fault` holds for all."""

    def __init__(self, launcher, home, workspace, model, fault=None):
        super().__init__(home, workspace, model)
        self._launcher, self._fault = launcher, fault
        self.kill_at = None

    def _spawn(self, command, **options):
        kill_at, self.kill_at, self._killed = self.kill_at, None, True
        return Forked(self._launcher, command, **options, kill_at=kill_at, fault=self._fault)

    def kill_after(self, lines, seconds):
        """From outside, so that the kill can land inside a system call or inside SQLite."""

        def kill(process):
            with self._changed:
                self._changed.wait_for(lambda: len(self.lines) >= lines or self._at_end)
            time.sleep(seconds)
            process.kill()

        killer = threading.Thread(target=kill, args=(self.process,), daemon=True)
        killer.start()
        return killer

    def dies_during(self, work):
        """Do `work`, then shut down. Says whether the process was killed first."""
        try:
            work()
            self.request("shutdown")
        except (AssertionError, BrokenPipeError):
            self.close_stdin()
            if self.wait() != -signal.SIGKILL:
                raise
        return self.wait() == -signal.SIGKILL


class World(contextlib.ExitStack):
    """A new store, workspace and model."""

    def __init__(self, launcher, fault=None):
        super().__init__()
        self.launcher, self._fault = launcher, fault
        root = Path(self.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.workspace = root / "workspace"
        self.workspace.mkdir()
        self.model = self.enter_context(contextlib.closing(MockModel()))
        self.home = Home(root, self.model.url)
        self.host = self.another_host()

    def another_host(self):
        host = CrashHost(self.launcher, self.home, self.workspace, self.model, self._fault)
        self.callback(host.stop)
        return host

    def files(self):
        paths = (path for path in self.workspace.rglob("*") if path.is_file())
        return {str(path.relative_to(self.workspace)): path.read_text() for path in paths}
