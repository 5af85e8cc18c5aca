"""Hosts whose runtimes come from the launcher, and the scratch world that they run in."""

import contextlib
import signal
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

from tests.support import forks
from tests.support.home import Home
from tests.support.host import Host
from tests.support.model import MockModel

Launcher = partial(forks.Launcher, "tests.crash.launcher")


class CrashHost(Host):
    """`kill_at` is a point and its occurrence, and holds for the next process only. `fault` holds for all."""

    def __init__(self, launcher, home, workspace, model, fault=None):
        super().__init__(home, workspace, model, launcher=launcher)
        self._fault = fault
        self.kill_at = None

    def _spawn(self, command, **options):
        kill_at, self.kill_at, self._killed = self.kill_at, None, True
        return forks.Forked(self._launcher, command, **options, kill_at=kill_at, fault=self._fault)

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
