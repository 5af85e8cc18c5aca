"""Saves files that are too large to copy, by giving each a second name while a command runs. Everything here blocks.

A spare is a clone where the disk can make one. Otherwise it is a hard link, which does not survive a write in place,
so a trace turns it into a copy just before one. A trace also links to the files that got no spare beforehand.

A spare is kept only if the command destroys its file, and is named by its identity. A clone or a copy has an
identity of its own, so a symbolic link leads to it from that of its file.
"""

import ctypes
import errno
import fcntl
import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from yuuki_runtime.sandbox.scratch import remove_tree
from yuuki_runtime.store.undo import State
from yuuki_runtime.system.rescue import PENDING, UNCHANGED, WANTED, RescueRequest, identity_of, rescued_in, spare_name
from yuuki_runtime.system.stubs import lock
from yuuki_runtime.system.tracing import status_of
from yuuki_runtime.tools.base import ToolError
from yuuki_runtime.tools.files.disk import open_regular
from yuuki_runtime.undo.states import identity_in, stamped

# A session's folders for the files that were written in place or that went.
_OVERWRITTEN, _GONE = "overwritten", "gone"
_FICLONE, _CLONE_NOFOLLOW = 0x40049409, 1
_DISKS_WITHOUT_CLONES: set[int] = set()
# These refuse a file that has a second hard link.
_COMPRESSOR = re.compile(r"\b(g(un)?zip|b(un)?zip2|(un)?xz)\b")


class Uncopied(NamedTuple):
    """A file that the snapshot has no copy of."""

    size: int
    path: str
    identity: int
    # A link moves the change time, and git would then read the whole file again.
    in_git: bool = False


class Spares:
    """One session's. `folder` lies beside those of the other sessions."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._pending = folder, folder / PENDING
        self._lock: int | None = None
        self.may_link = True
        # Whether the last command ran with hard links.
        self.linked = False
        # Of all spares at the last `trim`, unless more have been kept since.
        self._bytes: int | None = None

    def hold(self, files: Iterable[Uncopied], identities: bytes, command: str, room: int) -> RescueRequest | None:
        """Before a command. The folder is locked until `release`, so that others can tell what a kill has left.

        Returns what a trace needs to save any of `identities`.
        """
        self.linked, compresses = False, _COMPRESSOR.search(command)
        with suppress(OSError):
            self._folder.parent.mkdir(0o700, exist_ok=True)
            self._pending.mkdir(parents=True, exist_ok=True)
            self._lock = lock(str(self._pending), fcntl.LOCK_EX)
            found = [(x, now) for x in files if (now := status_of(x.path)) and identity_of(now) == x.identity]
            paths = {spare_name(file.identity): (os.fsencode(file.path), status.st_ino) for file, status in found}
            (self._pending / "paths").write_bytes(msgspec.msgpack.encode(paths))
            for file, status in found:
                spare = f"{self._pending}/{spare_name(file.identity)}"
                refused = compresses and ("*" in command or os.path.basename(file.path) in command)
                with suppress(OSError):
                    if not _clone(file.path, spare, status) and self.may_link and not (file.in_git or refused):
                        os.link(file.path, spare, follow_symlinks=False)
                        self.linked = True
            (self._pending / WANTED).write_bytes(identities)
            return str(self._folder), room
        return None

    def release(self, renamed: Collection[bytes] = ()) -> None:
        """After the command. `renamed` has the identities of the files that live on under other names."""
        if self._lock is not None:
            if _sort_out(self._folder):
                self._bytes = None
            os.close(self._lock)
            self._lock = None
        for identity in renamed:
            if spare := find([self._folder], identity):
                with suppress(OSError):
                    spare.unlink()

    def recover(self) -> None:
        """Releases what killed runtimes held, for any session."""
        for pending in self._folder.parent.glob(f"*/{PENDING}"):
            with suppress(OSError):
                if (held := lock(str(pending), fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                    _sort_out(pending.parent)
                    os.close(held)

    def in_use(self) -> bool:
        """Whether any session has ever had a spare."""
        return self._folder.parent.exists()

    def has(self, identity: bytes) -> bool:
        return (self._pending / identity.hex()).is_file() or bool(find([self._folder], identity))

    def trim(self, room: int) -> None:
        """Over all sessions. The newest stay, but a database that every command writes must not push out what went."""
        if self._bytes is not None and self._bytes <= room:
            return
        self._bytes = 0
        for kind in _GONE, _OVERWRITTEN, UNCHANGED:
            found = ((status_of(str(path)), path) for path in self._folder.parent.glob(f"*/{kind}/*"))
            files = [(x.st_ctime_ns, x.st_size, path) for x, path in found if x and stat.S_ISREG(x.st_mode)]
            for _, size, path in sorted(files, reverse=True):
                if self._bytes + size <= room:
                    self._bytes += size
                else:
                    with suppress(OSError):
                        path.unlink()


def find(folders: Iterable[Path], identity: bytes) -> Path | None:
    """The spare of this file, if it is kept and unchanged."""
    for path in _names(folders, identity):
        if (status := status_of(str(path))) and spare_name(identity_of(status)) == path.name:
            return path
    return None


def stand_ins(folders: Iterable[Path], state: State) -> set[State]:
    """What a file's spare is known by, also once it has been put back."""
    return {state_of(spare, state.kind) for spare in _names(folders, identity_in(state))}


def state_of(spare: Path, kind: str) -> State:
    return stamped(kind, 0, int.from_bytes(bytes.fromhex(spare.name), signed=True))


def set_aside(path: str, folder: Path) -> None:
    """Makes a spare of the file itself."""
    (folder / _GONE).mkdir(parents=True, exist_ok=True)
    os.rename(path, folder / _GONE / spare_name(identity_of(os.lstat(path))))


def _names(folders: Iterable[Path], identity: bytes) -> Iterator[Path]:
    """A copy that was put back may have got a spare in turn, which then stands for the first file too."""
    places = [folder / kind for folder in folders for kind in (_GONE, _OVERWRITTEN)]
    names = [identity.hex()] if identity else []
    for name in names:
        for path in (place / name for place in places):
            if not path.is_symlink():
                yield path
                continue
            yield path.with_name(own := os.readlink(path))
            if own not in names:
                names.append(own)


def _sort_out(folder: Path) -> bool:
    """Returns whether it may have kept any."""
    pending, held, kept = folder / PENDING, {}, False
    with suppress(OSError, msgspec.DecodeError):
        held = msgspec.msgpack.decode((pending / "paths").read_bytes())
    rescued = dict(rescued_in(str(pending)))
    for name, (path, inode) in (held | rescued).items():
        with suppress(OSError):
            if not ((now := status_of(path)) and spare_name(identity_of(now)) == name):
                _keep(folder, name, path, inode, now, rescued=name in rescued)
                kept = True
            elif name in rescued and os.lstat(pending / name).st_ino != inode:
                # Every command may open a database for writing, and the copy is too dear to make each time.
                (folder / UNCHANGED).mkdir(exist_ok=True)
                (pending / name).rename(folder / UNCHANGED / name)
                kept = True
    remove_tree(str(pending))
    with suppress(OSError):
        folder.rmdir()
    return kept


def _keep(folder: Path, name: str, path: bytes, inode: int, now: os.stat_result | None, *, rescued: bool) -> None:
    spare = os.lstat(source := folder / PENDING / name)
    own = spare_name(identity_of(spare))
    in_place = now and now.st_ino == inode
    grown = now and in_place and now.st_size > spare.st_size and not rescued
    # A hard link has changed with its file, and a power cut can leave a copy short.
    is_whole = spare_name(identity_of(spare, inode)) == name
    # A log that has grown has lost nothing.
    if not is_whole or (grown and path.endswith(b".log")):
        return
    place = folder / (_OVERWRITTEN if in_place else _GONE)
    place.mkdir(exist_ok=True)
    source.rename(place / own)
    if own != name:
        (place / name).unlink(missing_ok=True)
        (place / name).symlink_to(own)


def _clone(path: str, spare: str, status: os.stat_result) -> bool:
    """Whether the disk could make one. It shares the file's blocks until either is written."""
    if status.st_dev in _DISKS_WITHOUT_CLONES:
        return False
    try:
        if sys.platform == "darwin":
            if ctypes.CDLL(None, use_errno=True).clonefile(os.fsencode(path), os.fsencode(spare), _CLONE_NOFOLLOW):
                raise OSError(ctypes.get_errno(), "clonefile")
        else:
            with open_regular(Path(path)) as source, open(spare, "xb") as target:
                fcntl.ioctl(target, _FICLONE, source.fileno())
        os.chmod(spare, stat.S_IMODE(status.st_mode))
        os.utime(spare, ns=(status.st_atime_ns, status.st_mtime_ns))
    except (OSError, ToolError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOTSUP, errno.EXDEV, errno.ENOTTY):
            _DISKS_WITHOUT_CLONES.add(status.st_dev)
        Path(spare).unlink(missing_ok=True)
        return False
    return True
