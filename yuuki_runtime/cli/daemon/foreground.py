"""`yuuki daemon run`: becomes the home's daemon, unless there is one."""

import asyncio
import os
import socket
import tempfile
import time
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from functools import partial

from yuuki_runtime.cli.arguments import CommandParser
from yuuki_runtime.cli.process import complain, run_async
from yuuki_runtime.config.home import Home
from yuuki_runtime.interpreter import OWN_PYTHON
from yuuki_runtime.language import _, message_of
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system import environ
from yuuki_runtime.system.daemon.dial import DialError, socket_path
from yuuki_runtime.system.daemon.process import READY, ask_to_listen, daemon_pid, take_lock
from yuuki_runtime.transports.daemon import DaemonServer

# Longer than a daemon takes to stop.
TAKEOVER_SECONDS = 12


def make_parser(name: str) -> ArgumentParser:
    parser = CommandParser(
        f"yuuki daemon {name}", description=_("Be the daemon until a signal, as a service manager wants.")
    )
    parser.add_argument("--detached", action="store_true", help=SUPPRESS)
    parser.add_argument("--for-host", action="store_true", help=SUPPRESS)
    return parser


def main(name: str, arguments: list[str]) -> int:
    options = make_parser(name).parse_args(arguments)
    if options.for_host:
        # That host lent them only so that Python could start.
        for variable in OWN_PYTHON:
            del os.environ[variable]
    return run_async(partial(_serve, options.detached, options.for_host))


async def _serve(detached: bool, for_host: bool, home: Home, cwd: str) -> int:
    try:
        if not await _take_over(home):
            _announce(detached, _("The daemon is already running, as process {pid}.").format(pid=daemon_pid(home.data)))
            return 0
        server = DaemonServer(home, lacks_variables=for_host)
    except DialError as error:
        raise YuukiError("no_daemon", message_of(error)) from None
    # It must not keep a folder in use.
    os.chdir("/")
    # The library remembers its first answer, which must not be one host's TMPDIR.
    with suppress(OSError):
        tempfile.gettempdir()
    environ.follow_hosts()
    await server.serve(partial(_announce, detached, _("Listening on {socket}.").format(socket=server.state().socket)))
    return 0


async def _take_over(home: Home) -> bool:
    """False if another daemon serves. One that holds the lock and does not listen is starting or stopping."""
    deadline = time.monotonic() + TAKEOVER_SECONDS
    while not take_lock(home.data):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(socket_path(str(home.data))) == 0:
                return False
        holder = ask_to_listen(home.data)
        if time.monotonic() > deadline:
            raise DialError(
                _("Process {holder} is the daemon, but does not answer. Try `yuuki daemon stop`.").format(holder=holder)
            )
        await asyncio.sleep(0.02)
    return True


def _announce(detached: bool, news: str) -> None:
    if not detached:
        complain(news)
        return
    with suppress(OSError):
        os.write(1, READY)
    # The starter reads until these close.
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    os.dup2(null, 2)
    os.close(null)
