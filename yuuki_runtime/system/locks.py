"""Locks between processes. The kernel releases them when their holder dies, and children never inherit them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path


class LockFile:
    """Each number is a lock. Closing any descriptor of the file frees them all, so open it once per process."""

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def try_lock(self, number: int) -> bool:
        try:
            fcntl.lockf(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def lock(self, number: int, *, shared: bool = False) -> None:
        fcntl.lockf(self.descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX, 1, number)

    def unlock(self, number: int) -> None:
        fcntl.lockf(self.descriptor, fcntl.LOCK_UN, 1, number)

    def close(self) -> None:
        os.close(self.descriptor)


class FileOwner:
    """One of several that keep files named `PREFIX` + `OWNER.json` in a folder. It holds `OWNER.lock` while it lives.

    So no two write the same file, and whoever comes next takes over the files of one that has ended.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._name = folder, os.urandom(16).hex()
        self._lock: ExitStack | None = None

    def own_file(self, prefix: str = "") -> Path:
        self._hold_lock()
        return self._folder / f"{prefix}{self._name}.json"

    def take_over(self, prefix: str = "") -> Iterator[Path]:
        """The files that ended owners have left. Delete each once its contents are saved."""
        for path in list(self._folder.glob(f"{prefix}*.json")):
            if self._has_ended(path.name.removeprefix(prefix).partition(".")[0]):
                taken = self.own_file(prefix).with_suffix(f".{os.urandom(16).hex()}.json")
                try:
                    path.rename(taken)
                except FileNotFoundError:
                    # Of two that start at once, only one can rename it.
                    continue
                yield taken

    def close(self) -> None:
        if self._lock:
            with suppress(OSError):
                (self._folder / f"{self._name}.lock").unlink()
            self._lock.close()
            self._lock = None

    def _hold_lock(self) -> None:
        if not self._lock:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with ExitStack() as opened:
                fcntl.flock(opened.enter_context((self._folder / f"{self._name}.lock").open("w")), fcntl.LOCK_EX)
                self._lock = opened.pop_all()

    def _has_ended(self, owner: str) -> bool:
        path = self._folder / f"{owner}.lock"
        with suppress(FileNotFoundError), path.open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            path.unlink()
        return True
