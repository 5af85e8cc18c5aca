"""The daemon's process: starting it, and the lock that allows one for each home and can never be stale."""

import fcntl
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from yuuki_runtime.interpreter import python_variables
from yuuki_runtime.language import N_

# Without -P, a folder named like the package in the current directory would be run in its place.
COMMAND = (sys.executable, "-P", "-m", "yuuki_runtime", "daemon", "run")
# Starts a command and exits, so that a host has no child to wait for, and ending the host's tree spares the daemon.
# The daemon cannot fork for this: macOS's frameworks, as for proxies and certificates, crash in a fork without an exec.
_ORPHANING = (sys.executable, "-P", "-S", "-c", "import os, sys; os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)")
START_SECONDS = 30
LISTEN_SECONDS = 0.25
READY = b"\0"
LOCK_FILE = "daemon.lock"
# Asks the daemon to listen again, after its socket was deleted. Any other process ignores it.
LISTEN_AGAIN = signal.SIGURG
# Who the user is, and where their folders and their keyring are.
_OF_THE_LOGIN = (
    r"HOME|USER|LOGNAME|SHELL|LANG|LC_(ALL|CTYPE)|TZ|XDG_\w+|YUUKI_(HOME|BWRAP|KEYRING_TIMEOUT)"
    r"|DBUS_SESSION_BUS_ADDRESS|(WAYLAND_)?DISPLAY|XAUTHORITY|KDE_\w+|PYTHON_KEYRING_BACKEND"
)


def launch(env: dict[str, str], on_purpose: bool) -> str | None:
    """Returns None once some daemon listens, or else what went wrong."""
    if not on_purpose:
        # The daemon's own variables go to every host that brings none. With this PATH, the login shell adds the rest.
        kept = {name: value for name, value in env.items() if re.fullmatch(_OF_THE_LOGIN, name)}
        env = kept | python_variables(env) | {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}
    try:
        said = subprocess.run(
            [*_ORPHANING, *COMMAND, "--detached", *([] if on_purpose else ["--for-host"])],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            start_new_session=True,
            timeout=START_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired:
        return N_("The daemon did not start within {start_seconds} s. Try `yuuki daemon run`.").format(
            start_seconds=START_SECONDS
        )
    if not said.endswith(READY):
        return N_("The daemon did not start. {reason}").format(reason=os.fsdecode(said).strip().removeprefix("yuuki: "))
    return None


def wait_for_socket(data_folder: str) -> bool:
    """Gives a daemon without a socket time to make one. False if there is no daemon."""
    if running := ask_to_listen(Path(data_folder)) is not None:
        time.sleep(LISTEN_SECONDS)
    return running


def take_lock(data_folder: Path) -> bool:
    """For the rest of this process's life."""
    data_folder.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(data_folder / LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o600)
    if not _try(descriptor, fcntl.LOCK_EX):
        os.close(descriptor)
        return False
    os.pwrite(descriptor, b"%-19d\n" % os.getpid(), 0)
    return True


def daemon_pid(data_folder: Path) -> int | None:
    """That of the process which holds the lock."""
    try:
        with open(data_folder / LOCK_FILE, "rb") as file:
            return None if _try(file.fileno(), fcntl.LOCK_SH) else int(file.read())
    except (FileNotFoundError, ValueError):
        return None


def ask_to_listen(data_folder: Path) -> int | None:
    """For a daemon that does not answer. Returns its process id, if there is one."""
    if pid := daemon_pid(data_folder):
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
