"""`yuuki daemon install` and `uninstall`."""

import sys
import time
from argparse import ArgumentParser
from contextlib import suppress
from hashlib import sha256

from yuuki_runtime.cli.daemon.managers import Launchd, Manager, ManagerError, Systemd, name_for, unit_for
from yuuki_runtime.cli.process import refusal
from yuuki_runtime.config.files import locked, replace_file
from yuuki_runtime.config.home import Home, find_home
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.daemon.process import daemon_pid
from yuuki_runtime.system.text import inert

MANAGER = Launchd if sys.platform == "darwin" else Systemd
START_SECONDS = 20


def make_parser(name: str) -> ArgumentParser:
    parser = ArgumentParser(f"yuuki daemon {name}")
    if name == "install":
        parser.add_argument("--print", action="store_true", help="only show the service's file")
    return parser


def main(name: str, arguments: list[str]) -> int:
    options, home = make_parser(name).parse_args(arguments), find_home()
    manager: Manager = MANAGER(name_for(home))
    try:
        if name == "uninstall":
            print(inert(_uninstall(manager, home)))
        elif options.print:
            sys.stdout.buffer.write(manager.render(unit_for(home)))
        else:
            print(inert(_install(manager, home)))
    except YuukiError as error:
        return refusal(error)
    return 0


def _install(manager: Manager, home: Home) -> str:
    text = manager.render(unit_for(home))
    try:
        manager.check()
    except ManagerError as error:
        raise ManagerError(f"{error} {manager.needs} `yuuki daemon start` works without a service.") from None
    with locked(home.data / "service.lock"):
        running = daemon_pid(home.data)
        earlier = manager.file.read_bytes() if manager.file.exists() else None
        copied = _keep_copy(manager, home, text)
        replace_file(manager.file, text, 0o644)
        try:
            manager.load(daemon_runs=running is not None)
            pid = running or _started(manager, home)
        except BaseException as error:
            _put_back(manager, earlier)
            if isinstance(error, ManagerError):
                raise ManagerError(f"{error} Nothing was installed.") from None
            raise
    installed = f"Installed {manager.file}. The daemon will start at login, and again after a crash.{copied}"
    if not running:
        return f"{installed}\nIt is running as process {pid}."
    return (
        f"{installed}\nThe one that was already running, process {pid}, goes on undisturbed, so this holds from your "
        "next login.\nTo switch now, which interrupts its runs: yuuki daemon stop && yuuki daemon install"
    )


def _keep_copy(manager: Manager, home: Home, own: bytes | None) -> str:
    """A file that is not what Yuuki would write may have been edited by hand. Returns a line to add to the report."""
    if not manager.file.exists() or (earlier := manager.file.read_bytes()) == own:
        return ""
    copy = home.data / f"{manager.file.name}.{sha256(earlier).hexdigest()[:8]}.bak"
    replace_file(copy, earlier)
    return f"\nThe earlier file differed from Yuuki's own, so a copy of it is in {copy}."


def _started(manager: Manager, home: Home) -> int:
    deadline = time.monotonic() + START_SECONDS
    while (pid := daemon_pid(home.data)) is None:
        if time.monotonic() > deadline:
            raise ManagerError(f"The service did not start the daemon within {START_SECONDS} s. See {manager.logs}.")
        time.sleep(0.02)
    return pid


def _put_back(manager: Manager, earlier: bytes | None) -> None:
    if earlier is None:
        with suppress(ManagerError):
            manager.unload()
        manager.file.unlink()
    else:
        replace_file(manager.file, earlier, 0o644)
    with suppress(ManagerError):
        manager.notice_change()


def _uninstall(manager: Manager, home: Home) -> str:
    if not manager.file.exists():
        return "No service is installed for this home."
    with locked(home.data / "service.lock"):
        running = daemon_pid(home.data)
        try:
            manager.check()
            manager.unload()
        except ManagerError as error:
            raise ManagerError(f"{error} {manager.file} is still there.") from None
        own = None
        with suppress(YuukiError):
            own = manager.render(unit_for(home))
        copied = _keep_copy(manager, home, own)
        manager.file.unlink(missing_ok=True)
        with suppress(ManagerError):
            manager.notice_change()
    removed = f"Removed {manager.file}."
    if pid := daemon_pid(home.data):
        return f"{removed} A daemon is still running, as process {pid}. `yuuki daemon stop` ends it.{copied}"
    return f"{removed} The daemon has stopped.{copied}" if running else removed + copied
