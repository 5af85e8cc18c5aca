"""Stand-ins for absent paths, since only what exists can be mounted read-only.

A command's supervisor holds them, because it outlives a killed runtime. Removing a stub would undo the mount of every
command that relies on it, so each holds a shared lock and the last one out removes it. The sticky bit tells a stub
from the user's own files, also after a power cut.
"""

import fcntl
import os
import stat

# A path, with a file's content or None for a folder. Git does not see an empty folder.
Stub = tuple[str, bytes | None]

_MARK = stat.S_ISVTX


def is_vacant(path: str) -> bool:
    """Whether nothing is there, or just a folder that is a stub."""
    try:
        mode = os.lstat(path).st_mode
        return stat.S_ISDIR(mode) and bool(mode & _MARK) and not os.listdir(path)
    except OSError:
        return True


def lock(path: str, operation: int) -> int | None:
    """A descriptor that locks what is at `path`, or None if that was removed meanwhile."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(descriptor, operation)
        if os.path.samestat(os.fstat(descriptor), os.lstat(path)):
            return descriptor
    except (FileNotFoundError, BlockingIOError):
        pass
    except OSError:
        os.close(descriptor)
        raise
    os.close(descriptor)
    return None


class Stubs:
    def __init__(self, stubs: list[Stub]) -> None:
        self._stubs = stubs
        self._locks: list[int] = []
        # Some file systems do not keep the mark.
        self._made: set[str] = set()

    def hold(self) -> None:
        for path, content in self._stubs:
            while True:
                try:
                    if not self._is_ours(path):
                        break
                except FileNotFoundError:
                    self._make(path, content)
                if (descriptor := lock(path, fcntl.LOCK_SH)) is not None:
                    self._locks.append(descriptor)
                    break

    def release(self) -> None:
        while self._locks:
            os.close(self._locks.pop())
        for path, content in reversed(self._stubs):
            try:
                if self._is_ours(path) and (descriptor := lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                    try:
                        _remove(path, content, descriptor)
                    finally:
                        os.close(descriptor)
            except OSError:
                continue

    def _is_ours(self, path: str) -> bool:
        return bool(os.lstat(path).st_mode & _MARK) or path in self._made

    def _make(self, path: str, content: bytes | None) -> None:
        try:
            if content is None:
                os.mkdir(path, _MARK | 0o777)
            else:
                _make_file(path, content)
            self._made.add(path)
        except FileExistsError:
            pass


def _make_file(path: str, content: bytes) -> None:
    # The user's own git may read it at any moment, and must not find it half written.
    draft = f"{path}.{os.urandom(4).hex()}" if content else path
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _MARK | 0o666), "wb") as file:
        file.write(content)
    if content:
        try:
            os.link(draft, path)
        except PermissionError:  # A file system without hard links.
            os.rename(draft, path)
        finally:
            if os.path.lexists(draft):
                os.unlink(draft)


def _remove(path: str, content: bytes | None, descriptor: int) -> None:
    if content is None and not os.listdir(descriptor):
        os.rmdir(path)
    elif content is not None and os.read(descriptor, len(content) + 1) == content:
        os.unlink(path)
    else:
        # The user has put something there, so it is theirs now.
        os.chmod(descriptor, stat.S_IMODE(os.fstat(descriptor).st_mode) & ~_MARK)
