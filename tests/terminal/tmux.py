"""The real `yuuki` in a tmux server of its own."""

import contextlib
import shlex
import subprocess
import tempfile
import time

import psutil

from tests.support import PATIENCE
from tests.support.home import YUUKI
from tests.support.waiting import children_of


class Tmux:
    def __init__(self, home, workspace, size=(100, 32)):
        self.environment, self._workspace, self._size = home.environment(), workspace, size
        # A socket's path must be short, which pytest's folders are not.
        self._folder = tempfile.TemporaryDirectory()
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/socket"]
        self._window = None

    def __call__(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=True).stdout

    def start(self, *arguments):
        self.start_program(*YUUKI, *arguments)

    def start_program(self, *command):
        """The window outlives the program, and then shows its exit status."""
        script = f"{shlex.join(command)}; echo exit status $?; exec cat"
        opening = ["new-window"] if self._window else ["new-session", "-d", "-x", self._size[0], "-y", self._size[1]]
        self._window = psutil.Process(
            int(self(*opening, "-PF", "#{pane_pid}", "-c", self._workspace, "sh", "-c", script))
        )

    @property
    def runtime(self):
        return children_of(self._window.pid, lambda child: child.cmdline()[-1:] == ["serve"])[0]

    @property
    def screen(self):
        return self("capture-pane", "-p")

    def type(self, text):
        self("send-keys", "-l", "--", text)

    def press(self, *keys):
        self("send-keys", *keys)

    def submit(self, text):
        self.type(text)
        self.press("Enter")

    def sees(self, *texts):
        deadline = time.monotonic() + PATIENCE
        while (screen := self.screen) and not all(text in screen for text in texts):
            assert time.monotonic() < deadline, f"{texts} never appeared in:\n{screen}"
            time.sleep(0.05)
        return screen

    def close(self):
        started = []
        with contextlib.suppress(subprocess.CalledProcessError):
            started = psutil.Process(int(self("display", "-p", "#{pid}"))).children(recursive=True)
            self("kill-server")
        for process in psutil.wait_procs(started, timeout=5)[1]:
            process.kill()
        self._folder.cleanup()
