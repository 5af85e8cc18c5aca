"""One daemon for each home. Its lock goes with its process, so nothing can be stale."""

import fcntl
import os
import signal
from contextlib import suppress
from pathlib import Path

FILE = "daemon.lock"
# Asks the daemon to listen again, after its socket was deleted. Any other process ignores it.
LISTEN_AGAIN = signal.SIGURG


def take(data_folder: Path) -> bool:
    """For the rest of this process's life."""
    data_folder.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(data_folder / FILE, os.O_RDWR | os.O_CREAT, 0o600)
    if not _try(descriptor, fcntl.LOCK_EX):
        os.close(descriptor)
        return False
    os.pwrite(descriptor, b"%-19d\n" % os.getpid(), 0)
    return True


def holder(data_folder: Path) -> int | None:
    """The daemon's process id."""
    try:
        with open(data_folder / FILE, "rb") as file:
            return None if _try(file.fileno(), fcntl.LOCK_SH) else int(file.read())
    except (FileNotFoundError, ValueError):
        return None


def nudge(data_folder: Path) -> int | None:
    """For a daemon that does not answer. Returns its process id, if there is one."""
    if pid := holder(data_folder):
        with suppress(OSError):
            os.kill(pid, LISTEN_AGAIN)
    return pid


def _try(descriptor: int, kind: int) -> bool:
    # Unlike a record lock, this survives the daemon's own tools opening and closing the file.
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
