"""A home's daemon, and the commands that put a stdio host through its socket or its HTTP door."""

import contextlib
import json
import signal
import subprocess
import sys
import urllib.request

import psutil

from tests.support import PATIENCE
from tests.support.home import YUUKI
from tests.support.waiting import eventually, is_gone
from yuuki_runtime.system.daemon import lock

DOORS = ("stdio", "socket", "http")


class Daemon:
    def __init__(self, home):
        self._home = home

    @property
    def process(self):
        """None unless it runs."""
        pid = lock.holder(self._home.path)
        return pid and psutil.Process(pid)

    def __call__(self, *args, env=None):
        """What `yuuki daemon ... --json` prints."""
        done = subprocess.run(
            [*YUUKI, "daemon", *args, "--json"], env=self._home.environment(env), capture_output=True, timeout=PATIENCE
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def command(self, door, env=None, admin=True):
        if door == "socket":
            return [*YUUKI, "connect"]
        return [sys.executable, "-m", "tests.support.http_bridge", *self.pair(env, admin)]

    def pair(self, env=None, admin=True):
        """The address and a token."""
        if not self.process:
            self("start", "--http", "0", env=env)
        pairing = self("pair", *(["--admin"] if admin else []))
        url = pairing["url"].partition("#")[0].rstrip("/")
        body = json.dumps({"code": pairing["code"]}).encode()
        request = urllib.request.Request(f"{url}/v1/pair", body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return url, json.load(response)["token"]

    def stop(self, number=signal.SIGTERM):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process := self.process:
                process.send_signal(number)
                eventually(lambda: is_gone(process), "the daemon to end")
