"""Ctrl-Z for work that the daemon does in a command's place.

A command that works in its own process begins no call while it is suspended, so neither does the daemon.
"""

import socket
import struct
import sys
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeVar

import anyio

from yuuki_runtime.system.supervisor import is_suspended

T = TypeVar("T")
R = TypeVar("R")

# Only a process's parent is told when it goes on.
POLL_SECONDS = 0.25
# From macOS's <sys/un.h>.
SOL_LOCAL, LOCAL_PEERPID = 0, 2

_OWNER: ContextVar[int | None] = ContextVar("owner", default=None)


def peer_pid(link: socket.socket) -> int | None:
    """None if the process at the other end has already gone."""
    if sys.platform == "darwin":
        option = SOL_LOCAL, LOCAL_PEERPID
    else:
        option = socket.SOL_SOCKET, socket.SO_PEERCRED
    try:
        # Linux's structure begins with the pid too.
        return int(struct.unpack("i", link.getsockopt(*option, struct.calcsize("i")))[0])
    except OSError:
        return None


async def owned_by(pid: int, work: Callable[[T], Awaitable[R]], argument: T) -> R:
    token = _OWNER.set(pid)
    try:
        return await work(argument)
    finally:
        _OWNER.reset(token)


async def wait_while_owner_is_suspended() -> None:
    if (pid := _OWNER.get()) and is_suspended(pid):
        while is_suspended(pid):
            await anyio.sleep(POLL_SECONDS)
        # It may have been woken only to be killed, and then its run is about to end.
        await anyio.sleep(POLL_SECONDS)
