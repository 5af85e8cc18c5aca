"""A home's daemon, and the commands that put a stdio host through its socket or its HTTP door."""

import contextlib
import json
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil

from tests.support import PATIENCE
from tests.support.home import YUUKI
from tests.support.waiting import eventually, is_gone
from yuuki_runtime.config.folders import find_folders
from yuuki_runtime.system.daemon import lock

DOORS = ("stdio", "socket", "http")


def token_for(pairing):
    """The address and a token."""
    url, body = pairing["url"].partition("#")[0].rstrip("/"), json.dumps({"code": pairing["code"]}).encode()
    request = urllib.request.Request(f"{url}/v1/pair", body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return url, json.load(response)["token"]


class Daemon:
    def __init__(self, home, env=None):
        self._home, self._changes = home, env

    @property
    def _env(self):
        return self._home.environment(self._changes)

    @property
    def process(self):
        """None unless it runs."""
        pid = lock.holder(Path(find_folders(self._env)[1]))
        return pid and psutil.Process(pid)

    def __call__(self, *args):
        """What `yuuki daemon ... --json` prints."""
        done = subprocess.run([*YUUKI, "daemon", *args, "--json"], env=self._env, capture_output=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def command(self, door, admin=True):
        if door == "socket":
            return [*YUUKI, "connect"]
        return [sys.executable, "-m", "tests.support.http_bridge", *self.pair(admin)]

    def pair(self, admin=True):
        if not self.process:
            self("start", "--http", "0")
        return token_for(self("pair", *(["--admin"] if admin else [])))

    def stop(self, number=signal.SIGTERM):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process := self.process:
                process.send_signal(number)
                eventually(lambda: is_gone(process), "the daemon to end")
