"""Saves a file that undo has no copy of, while a trace holds the call that is about to destroy it.

This runs in the supervisor. What it leaves in a session's folder of spares is sorted out by `undo/spares.py`.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

# The session's folder of spares, and how many bytes may be copied.
RescueRequest = tuple[str, int]

# Folders: for the running command, and for the copies of files that a command opened and then left as they were.
PENDING, UNCHANGED = "pending", "unchanged"
# Files in the first: the identities of all that has no copy, and the list of what was rescued.
WANTED, _RESCUED = "wanted", "rescued"
IDENTITY_BYTES = 8
# A cancel waits for one of these.
_CHUNK_BYTES = 8 * 1024 * 1024


class StoppedError(Exception):
    """The command is to end, and its file is not saved."""


def identity_of(status: os.stat_result, inode: int | None = None) -> int:
    """A file keeps it when it is renamed. With the `inode` of its original, a whole copy has it too."""
    return hash((inode or status.st_ino, status.st_size, status.st_mtime_ns))


def packed(identity: int) -> bytes:
    return identity.to_bytes(IDENTITY_BYTES, signed=True)


def spare_name(identity: int) -> str:
    return packed(identity).hex()


def rescued_in(pending: str) -> Iterator[tuple[str, tuple[bytes, int]]]:
    """The name of each spare, with its file's path and inode."""
    with suppress(OSError), open(f"{pending}/{_RESCUED}", "rb") as file:
        for name, inode, path in (line.split(b" ", 2) for line in file.read().split(b"\0")[:-1]):
            yield name.decode(), (path, int(inode))


class Rescue:
    """One command's."""

    def __init__(self, request: RescueRequest, is_stopped: Callable[[], bool]) -> None:
        self._folder, self._room = request
        self._pending, self._is_stopped = f"{self._folder}/{PENDING}", is_stopped
        # The identities of the files whose change time a link has moved.
        self.linked: set[int] = set()

    @cached_property
    def _wanted(self) -> set[bytes]:
        with open(f"{self._pending}/{WANTED}", "rb") as file:
            data = file.read()
        return {data[at : at + IDENTITY_BYTES] for at in range(0, len(data), IDENTITY_BYTES)}

    def save(self, path: bytes, *, in_place: bool) -> None:
        """Raises `StoppedError`. After any other failure the file has no spare, and the command's result says so."""
        with suppress(OSError):
            identity = identity_of(status := os.lstat(path))
            if not (stat.S_ISREG(status.st_mode) and packed(identity) in self._wanted):
                return
            spare = f"{self._pending}/{spare_name(identity)}"
            # Also before a copy: the link shows that a rewind can move the spare back, and the command cannot swap it.
            if not os.path.lexists(spare):
                self._note(path, status)
                os.link(path, spare, follow_symlinks=False)
                self.linked.add(identity)
            if in_place and identity_of(os.lstat(spare)) == identity:
                self._note(path, status)
                self._replace_with_copy(spare, status)

    def _note(self, path: bytes, status: os.stat_result) -> None:
        with open(f"{self._pending}/{_RESCUED}", "ab") as file:
            file.write(b"%b %d %b\0" % (spare_name(identity_of(status)).encode(), status.st_ino, path))

    def _replace_with_copy(self, link: str, status: os.stat_result) -> None:
        copy = f"{link}.new"
        try:
            try:
                os.rename(f"{self._folder}/{UNCHANGED}/{os.path.basename(link)}", copy)
            except FileNotFoundError:
                self._copy(link, copy, status.st_size)
            with suppress(PermissionError):
                os.chown(copy, status.st_uid, status.st_gid)
            os.chmod(copy, stat.S_IMODE(status.st_mode))
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
            # A program that had it open already may have written meanwhile.
            if identity_of(os.lstat(link)) == identity_of(status):
                os.replace(copy, link)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(copy)

    def _copy(self, source: str, target: str, size: int) -> None:
        disk = os.statvfs(self._pending)
        # The command needs room for its own write too.
        if size > min(self._room, disk.f_bavail * disk.f_frsize // 2):
            raise OSError("no room")
        self._room -= size
        with open(source, "rb") as original, open(target, "xb") as copy:
            while copy.tell() < size and os.sendfile(copy.fileno(), original.fileno(), copy.tell(), _CHUNK_BYTES):
                if self._is_stopped():
                    raise StoppedError
