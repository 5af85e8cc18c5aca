"""The far end of a runtime's pipes, in raw lines."""

import json
import queue
import subprocess
import threading

from tests.support.home import YUUKI

PATIENCE_SECONDS = 30


class Peer:
    def __init__(self, home, workspace, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([*YUUKI, command], cwd=workspace, env=home.environment(), **pipes)
        self._lines = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.wait()

    def send(self, line):
        self._process.stdin.write(line + b"\n")
        self._process.stdin.flush()

    def receive(self):
        """None at the end."""
        return json.loads(self._lines.get(timeout=PATIENCE_SECONDS))

    def finish(self):
        """What it still sends, before it exits well."""
        self._process.stdin.close()
        rest = list(iter(self.receive, None))
        assert self._process.wait(PATIENCE_SECONDS) == 0
        return rest

    def _listen(self):
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"null")
