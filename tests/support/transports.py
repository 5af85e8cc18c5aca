"""A home's daemon, and the commands that put a stdio host through its socket or its HTTP transport."""

import contextlib
import json
import select
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import psutil

from tests.support import PATIENCE, forks
from tests.support.home import YUUKI
from tests.support.waiting import eventually, is_gone
from yuuki_runtime.config.folders import find_folders
from yuuki_runtime.system.daemon.dial import dial
from yuuki_runtime.system.daemon.process import READY, daemon_pid

TRANSPORTS = ("stdio", "socket", "http")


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
    def _data(self):
        return Path(find_folders(self._env)[1])

    @property
    def process(self):
        """None unless it runs."""
        # One that is stopping may go between the two looks.
        with contextlib.suppress(psutil.NoSuchProcess):
            return (pid := daemon_pid(self._data)) and psutil.Process(pid)
        return None

    def __call__(self, *args):
        """What `yuuki daemon ... --json` prints."""
        done = subprocess.run([*YUUKI, "daemon", *args, "--json"], env=self._env, capture_output=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def command(self, transport, admin=True):
        if transport == "socket":
            # `yuuki connect` starts the daemon as it does for a user, but only from cold.
            if subprocess.Popen is forks.Popen and not self.process:
                self._start()
            return [*YUUKI, "connect"]
        return [sys.executable, "-m", "tests.support.http_bridge", *self.pair(admin)]

    def pair(self, admin=True):
        if not self.process:
            self._start()
            self._request("daemon.listen", address="0")
        return token_for(self._request("device.pair", admin=admin))

    def _start(self):
        command = [*YUUKI, "daemon", "run", "--detached"]
        options = {"cwd": self._home.user, "env": self._env, "start_new_session": True}
        started = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        )
        threading.Thread(target=started.wait, daemon=True).start()
        with started.stdout as output:
            assert select.select([output], [], [], PATIENCE)[0], "the daemon did not start"
            assert (said := output.read()) == READY, said

    def _request(self, op, **fields):
        """Over the socket, which spares the start of a command."""
        link, _ = dial(str(self._data), str(self._home.user), self._env, start=False)
        with socket.socket(fileno=link.detach()) as opened, opened.makefile("rb") as lines:
            opened.settimeout(PATIENCE)
            opened.sendall(json.dumps({"op": op, **fields}).encode() + b"\n")
            answer = json.loads(lines.readline())
        assert answer["type"] == "reply", answer
        return answer["result"]

    def stop(self, number=signal.SIGTERM):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process := self.process:
                process.send_signal(number)
                # It counts as a zombie while its other threads are still ending, and they hold the lock.
                eventually(lambda: is_gone(process) and daemon_pid(self._data) != process.pid, "the daemon to end")
