"""systemd and launchd, through their commands."""

import os
import subprocess
from pathlib import Path
from typing import Protocol

from yuuki_runtime.cli.daemon import units
from yuuki_runtime.protocol.errors import YuukiError, os_error_text

ANSWER_SECONDS = 2 * units.STOP_SECONDS


class ManagerError(YuukiError):
    def __init__(self, message: str) -> None:
        super().__init__("service_manager", message)


class Manager(Protocol):
    """For one unit. `needs` says what it takes to work at all, and `logs` where a failed start is explained."""

    file: Path
    needs: str
    logs: str

    def render(self, unit: units.Unit) -> bytes: ...

    def check(self) -> None:
        """Raises `ManagerError` if the manager cannot be reached."""

    def load(self, *, daemon_runs: bool) -> None:
        """Enables and starts what the file says. It never stops a daemon that runs."""

    def unload(self) -> None:
        """Disables the service, and stops the daemon only if the service started it."""

    def notice_change(self) -> None:
        """After the file was removed or put back."""


class Systemd:
    needs = "It takes a systemd user session."
    render = staticmethod(units.systemd_unit)

    def __init__(self, name: str) -> None:
        config = Path(os.environ.get("XDG_CONFIG_HOME", ""))
        self.file = (config if config.is_absolute() else Path.home() / ".config") / f"systemd/user/{name}.service"
        self.logs = f"`journalctl --user -u {name}`"

    def check(self) -> None:
        _systemctl("show", "--property=Version")

    def load(self, *, daemon_runs: bool) -> None:
        # By its path, since the manager's XDG_CONFIG_HOME may not be ours. Enabling also reloads.
        _systemctl("enable", str(self.file))
        _systemctl("start", self.file.name)

    def unload(self) -> None:
        # Disabling may take away the link by which the manager knows the unit.
        if _succeeds("systemctl", "--user", "cat", self.file.name):
            _systemctl("stop", self.file.name)
            _systemctl("disable", self.file.name)

    def notice_change(self) -> None:
        _systemctl("daemon-reload")


class Launchd:
    needs = "It takes a login at this Mac's desktop."
    logs = "yuuki.log in the data folder"
    render = staticmethod(units.launchd_plist)

    def __init__(self, name: str) -> None:
        self.file = Path.home() / f"Library/LaunchAgents/{name}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._service = f"{self._domain}/{name}"

    def check(self) -> None:
        _run("launchctl", "print", self._domain)

    def load(self, *, daemon_runs: bool) -> None:
        # A loaded agent takes a new file only by being stopped.
        if daemon_runs and self._is_loaded():
            return
        self.unload()
        _run("launchctl", "enable", self._service)
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def unload(self) -> None:
        if self._is_loaded():
            _run("launchctl", "bootout", self._service)

    def notice_change(self) -> None:
        pass

    def _is_loaded(self) -> bool:
        return _succeeds("launchctl", "print", self._service)


def _systemctl(*arguments: str) -> None:
    _run("systemctl", "--user", *arguments)


def _succeeds(*command: str) -> bool:
    return _finished(command).returncode == 0


def _run(*command: str) -> None:
    if (finished := _finished(command)).returncode:
        said = finished.stderr.decode(errors="replace").strip()[-500:] or f"status {finished.returncode}"
        raise ManagerError(f"`{' '.join(command)}` failed: {said.rstrip('.')}.")


def _finished(command: tuple[str, ...]) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=ANSWER_SECONDS)
    except OSError as error:
        raise ManagerError(f"The service manager cannot be run: {os_error_text(error)}.") from None
    except subprocess.TimeoutExpired:
        raise ManagerError(f"`{' '.join(command)}` did not finish within {ANSWER_SECONDS} s.") from None
