"""Starts the daemon, in a session of its own."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from yuuki_runtime.interpreter import python_variables
from yuuki_runtime.system.daemon import lock
from yuuki_runtime.system.daemon.address import DialError

# Without -P, a folder named like the package in the current directory would be run in its place.
COMMAND = (sys.executable, "-P", "-m", "yuuki_runtime", "daemon", "run")
START_SECONDS = 30
ROUSE_SECONDS = 0.25
READY = b"\0"
# Who the user is, and where their folders and their keyring are.
_OF_THE_LOGIN = (
    r"HOME|USER|LOGNAME|SHELL|LANG|LC_(ALL|CTYPE)|TZ|XDG_\w+|YUUKI_(HOME|BWRAP|KEYRING_TIMEOUT)"
    r"|DBUS_SESSION_BUS_ADDRESS|(WAYLAND_)?DISPLAY|XAUTHORITY|KDE_\w+|PYTHON_KEYRING_BACKEND"
)


def launch(env: dict[str, str], on_purpose: bool) -> None:
    """Returns once some daemon listens. Until then, the new one's output is its excuse."""
    if not on_purpose:
        # The daemon's own variables go to every host that brings none. With this PATH, the login shell adds the rest.
        kept = {name: value for name, value in env.items() if re.fullmatch(_OF_THE_LOGIN, name)}
        env = kept | python_variables(env) | {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}
    try:
        said = subprocess.run(
            [*COMMAND, "--detach", *([] if on_purpose else ["--for-host"])],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            start_new_session=True,
            timeout=START_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired:
        raise DialError(f"The daemon did not start within {START_SECONDS} s. Try `yuuki daemon run`.") from None
    if not said.endswith(READY):
        raise DialError(f"The daemon did not start. {os.fsdecode(said).strip().removeprefix('yuuki: ')}")


def rouse(data_folder: str) -> bool:
    """Gives a daemon without a socket time to make one. False if there is no daemon."""
    if running := lock.nudge(Path(data_folder)) is not None:
        time.sleep(ROUSE_SECONDS)
    return running
