"""A file's bytes: opened without hanging, and replaced all at once or not at all. Everything here blocks."""

import hashlib
import os
import stat
import sys
import threading
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

from yuuki_runtime.config import sealing
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.sandbox.layout import is_stub
from yuuki_runtime.tools.base import ToolError

# A change holds the old text, the new text and their diff in memory.
MAX_CHANGED_BYTES = 16 * MIB
STALE = "The file has changed since you last saw it, so nothing was written. Read it again, then redo the change."

# Sessions that write the same file would share its temporary file, so they take turns.
_TURNS = [threading.Lock() for _ in range(32)]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def stored_digest(data: bytes) -> str:
    """For an intent or a sight, which go into the store."""
    plain = hashlib.sha256(data).digest()
    return (sealing.sealed(plain) if KNOWN.found_in(data) else plain).hex()


def plain_digest(stored: str) -> str:
    """If its key is missing, it fits no content."""
    with suppress(ValueError):
        return sealing.unsealed(bytes.fromhex(stored)).hex()
    return stored


def has_digest(data: bytes | None, stored: str | None) -> bool:
    """None stands for no file."""
    return (None if data is None else digest(data)) == (stored and plain_digest(stored))


def open_regular(path: Path) -> BufferedReader:
    """Looks before it opens, because merely opening a pipe or a device can block or have effects."""
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        raise ToolError("That is a directory, not a file. Use find_files, or ls in shell, to see what it holds.")
    if not stat.S_ISREG(mode):
        raise ToolError("That is a pipe, socket or device, not a regular file.")
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK | os.O_NOFOLLOW))


def current_bytes(path: Path) -> bytes | None:
    """What a change would replace, or None if there is no such file."""
    if is_stub(path):
        return None
    try:
        with open_regular(path) as file:
            if os.fstat(file.fileno()).st_size > MAX_CHANGED_BYTES:
                raise ToolError(f"The file is larger than {MAX_CHANGED_BYTES // MIB} MiB. Change it with shell.")
            return file.read()
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        raise ToolError("One of the folders in that path is a file.") from None


def replaceable(path: Path) -> os.stat_result | None:
    """The file's status, or None if it is new. Refuses a file that a rename would wrong."""
    if is_stub(path):
        return None
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    if status.st_nlink > 1:
        raise ToolError(
            f"The file has {status.st_nlink} hard links, which a safe write would separate. "
            "If all of them should change, change it in place with shell."
        )
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise ToolError("The file is read-only, so nothing was written.")
    return status


def temporary_path(path: Path) -> Path:
    """Where `replace_file` gathers the new bytes. Only a crash leaves it behind."""
    return path.with_name(f".yuuki-{digest(os.fsencode(path.name))[:16]}.tmp")


def unchanged_bytes(path: Path, expected: str | None) -> bytes | None:
    """The file's content, provided that its digest is `expected` (None: no file)."""
    data = current_bytes(path)
    if not has_digest(data, expected):
        raise ToolError(STALE)
    return data


def _require_direct(path: Path) -> None:
    if os.path.realpath(path) != str(path):
        raise ToolError("The path now leads elsewhere through a link, so nothing was written.")


def remove_file(path: Path, expected: str | None) -> None:
    with _TURNS[hash(path) % len(_TURNS)]:
        _require_direct(path)
        unchanged_bytes(path, expected)
        path.unlink()


def replace_file(
    path: Path, data: bytes, expected: str | None, *, executable: bool = False, like: Path | None = None
) -> None:
    """Make `data` the content of the resolved `path`, provided that its digest is `expected` (None: no file).

    Missing folders are created, and a new file may be `executable`, or have the mode and owner of the file `like`.
    A failure leaves everything as it was.
    """
    with _TURNS[hash(path) % len(_TURNS)]:
        _require_direct(path)
        status = replaceable(path)
        temporary = temporary_path(path)
        missing = [] if status else [folder for folder in path.parents if not folder.exists()]
        try:
            for folder in reversed(missing):
                folder.mkdir(exist_ok=True)
            temporary.unlink(missing_ok=True)
            # Private until it has the old file's permissions.
            mode = 0o600 if status or like else 0o777 if executable else 0o666
            with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(data)
                file.flush()
                if status:
                    inherit(file.fileno(), path, status)
                elif like:
                    inherit(file.fileno(), like, os.lstat(like))
                os.fsync(file.fileno())
                # Checked last, to leave another writer the least time to slip in.
                unchanged_bytes(path, expected)
                if not os.path.samestat(os.fstat(file.fileno()), os.lstat(temporary)):
                    raise ToolError("Another process is writing this file, so nothing was written.")
                if is_stub(path):
                    path.rmdir()
                os.replace(temporary, path)
        except BaseException:
            with suppress(OSError):
                temporary.unlink()
            for folder in missing:
                with suppress(OSError):
                    folder.rmdir()
            raise


def inherit(descriptor: int, path: Path, status: os.stat_result) -> None:
    # Only root may give a file away, but its group can often still be kept.
    for owner, group in (-1, status.st_gid), (status.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(path):
                with suppress(OSError):
                    os.setxattr(descriptor, name, os.getxattr(path, name))
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
