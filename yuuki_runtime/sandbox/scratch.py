"""One process's folder for its sandboxes: the files to mount."""

import fcntl
import os
import shutil
import stat
import threading
from collections import Counter
from contextlib import suppress

from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.sources import Sources
from yuuki_runtime.sandbox.stand_ins import StandIns
from yuuki_runtime.system.git_settings import overwrite
from yuuki_runtime.system.stubs import lock

PREFIX = "yuuki-scratch-"


def remove_tree(folder: str) -> None:
    """Also what a program has made read-only, as Go does."""
    with suppress(RecursionError):
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                with suppress(OSError):
                    if not os.path.islink(path):
                        os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


def own_bytes(folder: str) -> int:
    """A file that is also linked from elsewhere, as uv does from a project, stays on the disk."""
    size, links = 0, Counter[int]()
    with suppress(RecursionError):
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(OSError):
                    status = os.lstat(os.path.join(parent, name))
                    links[status.st_ino] += 1
                    if stat.S_ISREG(status.st_mode) and links[status.st_ino] == status.st_nlink:
                        size += status.st_size
    return size


class Scratch:
    """It is locked while its process lives, so the next process can tell what a killed one has left."""

    def __init__(self, parent: str) -> None:
        os.makedirs(parent, 0o700, exist_ok=True)
        sweep(parent)
        descriptor = None
        while descriptor is None:
            self.path = f"{os.path.realpath(parent)}/{PREFIX}{os.urandom(4).hex()}"
            os.mkdir(self.path, 0o700)
            descriptor = lock(self.path, fcntl.LOCK_EX)
        self._descriptor = descriptor
        self._sources = Sources(self.path)
        self._writing = threading.Lock()
        self.stand_ins = StandIns(self._sources)

    def file(self, layout: Layout, content: bytes) -> str:
        return self._sources.take(layout, content, lambda path: overwrite(path, content))

    def changing_file(self, layout: Layout, subject: str, content: bytes) -> str:
        """The one file for a subject. Commands that have it mounted see each new content."""
        with self._writing:
            overwrite(path := self._sources.take(layout, subject, lambda new: overwrite(new, b"")), content)
        return path

    def program(self, name: str, script: str) -> str:
        """Returns the folder that it is in."""
        folder = os.path.dirname(path := f"{self.path}/{name}")
        with self._writing:
            if not os.path.exists(path):
                os.makedirs(folder, 0o700, exist_ok=True)
                overwrite(path, script.encode())
                os.chmod(path, 0o700)
        return folder

    def empty_repository(self) -> str:
        """A folder that `git clean` and `git stash --all` leave alone."""
        path = f"{self.path}/repository"
        with self._writing:
            if not os.path.exists(f"{path}/.git/HEAD"):
                for name in "objects", "refs":
                    os.makedirs(f"{path}/.git/{name}", exist_ok=True)
                with open(f"{path}/.git/HEAD", "w") as file:
                    file.write("ref: refs/heads/none\n")
        return path

    def close(self) -> None:
        remove_tree(self.path)
        os.close(self._descriptor)


def sweep(parent: str) -> None:
    for name in os.listdir(parent):
        with suppress(OSError):
            path = f"{parent}/{name}"
            mine = name.startswith(PREFIX) and os.lstat(path).st_uid == os.getuid()
            if mine and (descriptor := lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                remove_tree(path)
                os.close(descriptor)
