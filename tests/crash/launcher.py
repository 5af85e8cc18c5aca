"""A fork server whose children are real `yuuki serve` processes that can kill themselves at a named point.

On Linux it is also a subreaper, so anything that outlives a runtime becomes its child.
"""

import ctypes
import os
import signal
import socket
import sqlite3
import sys
import time
from collections import Counter
from importlib import import_module
from types import SimpleNamespace

from tests.crash import faults
from tests.support.fork_server import serve
from yuuki_runtime.system.supervisor import PR_SET_CHILD_SUBREAPER

# Whatever wrongly runs ahead of a commit gets this long to show itself.
STALL_SECONDS = 0.03


def arm(point, occurrence):
    """`point` may name alternatives, joined by `or`."""
    passed = Counter()

    def reach(name):
        passed[name] += 1
        if name in point.split(" or ") and passed[name] == occurrence:
            if name == "before commit":
                time.sleep(STALL_SECONDS)
            os.kill(os.getpid(), signal.SIGKILL)

    def surround(owner, attribute, name):
        original = getattr(owner, attribute)

        def surrounded(*args, **kwargs):
            reach(f"before {name}")
            try:
                return original(*args, **kwargs)
            finally:
                reach(f"after {name}")

        setattr(owner, attribute, surrounded)

    # The store gets its own copy of `os`, so that flushing its log does not count as a file's sync.
    database = import_module("yuuki_runtime.store.database")
    database.os = SimpleNamespace(**vars(os))
    surround(database.os, "fsync", "log sync")
    surround(os, "fsync", "file sync")
    surround(os, "replace", "rename")
    surround(os, "unlink", "unlink")
    surround(socket, "send_fds", "command start")
    surround(import_module("yuuki_runtime.system.processes").Child, "_on_answer", "command end")
    watch_commits(reach)


def watch_commits(reach):
    """At the level of SQLite, so that migrations and the search index count too."""

    class Watched:
        committing = False

        def trace(self, sql):
            if sql.strip().startswith("COMMIT"):
                self.committing = True
                reach("before commit")

    def noticing(method):
        def noticed(self, *args):
            result = getattr(super(Watched, self), method)(*args)
            if self.committing:
                self.committing = False
                reach("after commit")
            return result

        return noticed

    for name in "__exit__", "commit", "execute", "executescript":
        setattr(Watched, name, noticing(name))

    def connect(*args, connect=sqlite3.connect, factory=sqlite3.Connection, **kwargs):
        db = connect(*args, factory=type("Watched", (Watched, factory), {}), **kwargs)
        db.set_trace_callback(db.trace)
        return db

    sqlite3.connect = connect


def prepare(kill_at, fault):
    if kill_at:
        arm(*kill_at)
    if fault:
        getattr(faults, fault)()


if __name__ == "__main__":
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    serve(prepare)
