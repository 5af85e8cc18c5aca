"""What a sandbox of mounts shows in place of hidden files and folders, and which of those were read. It all blocks."""

import logging
import os
import shutil
import threading
import weakref
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.sources import Sources

if TYPE_CHECKING:
    from inotify_simple import INotify

MASK_NOTICE = b"# Hidden by Yuuki's sandbox, since this file may hold a secret.\n"
# The stand-in of a tracked file has that file's size, so it gets the longest of these that fits.
_NOTICES = (MASK_NOTICE, b"# Hidden by Yuuki\n", b"#hidden", b"#", b"")
MAX_MASK_BYTES = 1024 * 1024
# The limit on watches is the user's, and their editor needs some too.
MAX_WATCHED_FOLDERS = 64


class StandIns:
    """One for a process. No thread waits for events: the kernel queues them until somebody asks."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._lock = threading.Lock()
        self._watched: dict[int, str] = {}
        self._reads: Counter[tuple[int, str]] = Counter()

    def file(self, layout: Layout, path: str, like: os.stat_result | None) -> str:
        """With `like`, it has the size, the time and the executable bit by which git tells that nothing changed."""

        def make(made: str) -> None:
            _write_mask(made, like)
            self._watch(made, path)

        return self._sources.take(layout, (path, like and (like.st_size, like.st_mtime_ns, like.st_mode)), make)

    def folder(self, layout: Layout, path: str, below: Iterable[str], links: Mapping[str, str]) -> str:
        """It has nothing but `links`, and the places to mount on that bubblewrap makes for the paths `below` it."""

        def make(made: str) -> None:
            os.mkdir(made)
            for link, target in links.items():
                os.makedirs(os.path.dirname(inner := made + link.removeprefix(path)), exist_ok=True)
                os.symlink(target, inner)
            self._watch(made, path)

        key = path, frozenset((each, os.path.isdir(each)) for each in below), frozenset(links.items())
        return self._sources.take(layout, key, make)

    def mirror(
        self, layout: Layout, path: str, files: Mapping[str, os.stat_result], secrets: Collection[str], below: list[str]
    ) -> str:
        """A copy of these `files` of a folder, with stand-ins for the `secrets`."""

        def make(made: str) -> None:
            os.mkdir(made)
            for file, info in files.items():
                os.makedirs(os.path.dirname(inner := made + file.removeprefix(path)), exist_ok=True)
                if file in secrets:
                    _write_mask(inner, info)
                else:
                    shutil.copy2(file, inner, follow_symlinks=False)
            for folder in sorted({os.path.dirname(file) for file in secrets})[:MAX_WATCHED_FOLDERS]:
                self._watch(made + folder.removeprefix(path), folder)

        key = path, hash((*files, *(info.st_ctime_ns for info in files.values()), *below, len(secrets)))
        return self._sources.take(layout, key, make)

    def reads(self) -> Counter[str]:
        """How often each hidden path has been read or listed so far, through a stand-in that still exists."""
        with self._lock:
            if self._watched and self._events:
                self._count(self._events)
            counts = Counter[str]()
            for (watch, name), count in self._reads.items():
                counts[f"{self._watched[watch]}/{name}" if name else self._watched[watch]] += count
            return counts

    def _count(self, events: "INotify") -> None:
        from inotify_simple import flags

        for event in events.read(timeout=0):
            # The kernel ends a watch when its stand-in is removed.
            if event.mask & flags.IGNORED:
                self._watched.pop(event.wd, None)
            else:
                self._reads[event.wd, event.name] += 1
        self._reads = Counter({read: count for read, count in self._reads.items() if read[0] in self._watched})

    def _watch(self, made: str, path: str) -> None:
        from inotify_simple import flags

        # Not OPEN, which bubblewrap itself causes on older kernels.
        with self._lock, suppress(OSError):
            if self._events:
                self._watched[self._events.add_watch(made, flags.ACCESS)] = path

    @cached_property
    def _events(self) -> "INotify | None":
        from inotify_simple import INotify

        try:
            events = INotify()
        except OSError as error:
            logging.warning("Reads of hidden files cannot be noticed: %r", error)
            return None
        weakref.finalize(self, events.close)
        return events


def _write_mask(path: str, like: os.stat_result | None) -> None:
    size = like.st_size if like and like.st_size <= MAX_MASK_BYTES else len(MASK_NOTICE)
    with open(path, "xb") as file:
        file.write(next(notice for notice in _NOTICES if len(notice) <= size).ljust(size, b"\n"))
    if like:
        os.chmod(path, 0o600 | like.st_mode & 0o100)
        os.utime(path, ns=(like.st_mtime_ns, like.st_mtime_ns))
