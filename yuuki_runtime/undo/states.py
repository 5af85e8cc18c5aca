"""What is at a path, exactly as the disk has it. Links are never followed. Everything here blocks."""

import hashlib
import os
import stat
import zlib
from pathlib import Path

from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.store.undo import State
from yuuki_runtime.tools.base import ToolError
from yuuki_runtime.tools.files.disk import MAX_CHANGED_BYTES, open_regular

ABSENT = State("absent")
# It changed after its command was cut off, so nobody knows what the command had made of it.
UNSURE = State("unsure")
RESTORABLE = ("absent", "file", "link", "folder")
# The umask decides a new file's mode, so it is known only after the write.
ANY_MODE = -1

Contents = dict[bytes, bytes]


def same(one: State, other: State) -> bool:
    return one == other or (ANY_MODE in (one.mode, other.mode) and one._replace(mode=other.mode) == other)


def stamp_of(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def uncopied(why: str, status: os.stat_result) -> State:
    """Enough to notice a change, and nothing that tells of the content."""
    return State(why, 0, stamp_of(status).to_bytes(8, signed=True))


def is_direct(path: str) -> bool:
    """Whether no link lies on the way to it."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder


def look(path: str, keep: Contents | None = None) -> State:
    try:
        return read(path, os.lstat(path), keep) if is_direct(path) else ABSENT
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return State("unreadable")


def read(path: str, status: os.stat_result, keep: Contents | None) -> State:
    """The content, compressed, is added to `keep`."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return State("folder", mode)
    if status.st_size > MAX_CHANGED_BYTES:
        return uncopied("large", status)
    try:
        if stat.S_ISLNK(status.st_mode):
            kind, mode, data = "link", 0, os.fsencode(os.readlink(path))
        else:
            with open_regular(Path(path)) as file:
                kind, data = "file", file.read(status.st_size)
    except (OSError, ToolError):
        return uncopied("unreadable", status)
    if KNOWN.found_in(data, words=False):
        return uncopied("secret", status)
    digest = hashlib.sha256(data).digest()
    if keep is not None and digest not in keep:
        keep[digest] = zlib.compress(data, 1)
    return State(kind, mode, digest)


def unpacked(content: bytes, state: State) -> bytes:
    try:
        data = zlib.decompress(content)
    except zlib.error:
        data = None
    if data is None or hashlib.sha256(data).digest() != state.digest:
        raise OSError("the saved content is damaged")
    return data
