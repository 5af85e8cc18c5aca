"""The files that tell systemd and launchd how to run a home's daemon."""

import os
import plistlib
import re
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from yuuki_runtime.config.folders import find_folders
from yuuki_runtime.config.home import Home
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.daemon.launch import COMMAND

# Longer than the daemon takes to end its runs.
STOP_SECONDS = 15

_FIND_THE_HOME = "YUUKI_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"
# Named one by one, so that no key can get into the file. Paired devices bring no environment of their own.
_CARRIED = (*_FIND_THE_HOME, "XDG_CACHE_HOME", "XDG_STATE_HOME", "PATH", "LANG", "PYTHONPATH")


class Unit(NamedTuple):
    name: str
    home: Home
    command: tuple[str, ...]
    variables: dict[str, str]


def name_for(home: Home) -> str:
    usual = find_folders({"HOME": str(Path.home())})[1]
    return "yuuki" if str(home.data) == usual else f"yuuki-{sha256(os.fsencode(home.data)).hexdigest()[:8]}"


def unit_for(home: Home) -> Unit:
    variables = {name: value for name in _CARRIED if (value := os.environ.get(name))}
    # The service starts in another folder.
    if "YUUKI_HOME" in variables:
        variables["YUUKI_HOME"] = str(home.data)
    if "PYTHONPATH" in variables:
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, variables["PYTHONPATH"].split(os.pathsep)))
    for text in (*COMMAND, str(home.data), *variables.values()):
        if re.search("[\0-\x1f\x7f\ud800-\udfff]", text):
            raise YuukiError("usage", f"A service's file cannot hold {text!a}, which is not plain UTF-8 text.")
    return Unit(name_for(home), home, COMMAND, variables)


def launchd_plist(unit: Unit) -> bytes:
    agent = {
        "Label": unit.name,
        "ProgramArguments": unit.command,
        "EnvironmentVariables": unit.variables,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": STOP_SECONDS,
        # Otherwise launchd kills the supervisors with the daemon, before they have ended their commands.
        "AbandonProcessGroup": True,
        # Otherwise every command that it runs has its CPU and I/O throttled.
        "ProcessType": "Interactive",
        "StandardErrorPath": str(unit.home.log_file),
    }
    return plistlib.dumps(agent)


def systemd_unit(unit: Unit) -> bytes:
    command = unit.command
    if re.search(r"""["'\\$]""", command[0]):
        # systemd has no way to spell these in a program's path, only in its arguments.
        command = ("/bin/sh", "-c", 'exec "$0" "$@"', *command)
    unset = [name for name in _FIND_THE_HOME if name not in unit.variables]
    lines = [
        "[Unit]",
        f"Description=Yuuki's daemon for {_quoted(str(unit.home.data))}",
        "",
        "[Service]",
        f"ExecStart={' '.join(_quoted(word.replace('$', '$$')) for word in command)}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in unit.variables.items()),
        f"UnsetEnvironment={' '.join(unset)}",
        "Restart=on-failure",
        "RestartSec=1",
        "# Each command has a supervisor process, which outlives the daemon to end that command and clean up after it.",
        "KillMode=process",
        f"TimeoutStopSec={STOP_SECONDS}",
        "# One command that runs out of memory must not stop every session.",
        "OOMPolicy=continue",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
