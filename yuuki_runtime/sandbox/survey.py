"""Finds the names that a sandbox must guard below a folder. A later look lists only the folders that have changed."""

import os
import stat
import threading
import time
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple

from yuuki_runtime.system.places import CODE_LATER, IGNORE_FILES, SECRET_FOLDERS, SECRET_NAMES
from yuuki_runtime.system.watch import FolderChanges

# Packages ship test keys, and a package manager must be able to replace all that it installed.
UNSEARCHED = frozenset((".git", "node_modules", "site-packages", "__pycache__"))
# A user has few watchers to give, and a smaller tree is as quickly checked folder by folder.
WATCHED_FROM_FOLDERS = 50
# A second change within one tick of the file system's clock would leave the time as it was.
SETTLED_NS, SETTLED_WHOLE_SECONDS_NS = 20_000_000, 2_000_000_000

_ENDINGS = tuple(glob.rpartition("*")[2] for glob in SECRET_NAMES if not glob.endswith("*"))
_BEGINNINGS = (
    *(glob[:-1] for glob in SECRET_NAMES if glob.endswith("*")),
    *{p.split("/")[0] for p in CODE_LATER},
    *IGNORE_FILES,
)


class _Listing(NamedTuple):
    version: tuple[int, int] | None
    folders: list[str]
    notable: list[str]


class Findings(NamedTuple):
    """`notable` paths only may matter: `Places` has the last word. `closed` folders could not be searched."""

    notable: list[str]
    closed: list[str]


def settled_version(info: os.stat_result) -> tuple[int, int] | None:
    """What stays the same for as long as a file or a folder's listing does, or None if it is too soon to tell."""
    tick = SETTLED_NS if info.st_ctime_ns % 10**9 else SETTLED_WHOLE_SECONDS_NS
    return (info.st_ino, info.st_ctime_ns) if time.time_ns() - info.st_ctime_ns > tick else None


class Survey:
    def __init__(self, root: str) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._listings: dict[str, _Listing] = {}
        self._notable: dict[str, list[str]] = {}
        self._closed: set[str] = set()
        self._changes: FolderChanges | None = None
        # What the last look skipped, if it was finished.
        self._skipped: set[str] | None = None

    def look(self, skipped: Collection[str], check_cancelled: Callable[[], None]) -> Findings:
        with self._lock:
            changed = self._changes.take() if self._changes else None
            earlier, self._skipped = self._skipped, None
            if changed is None or earlier != set(skipped):
                before, self._listings, self._notable, self._closed = self._listings, {}, {}, set()
                self._walk([self._root], before, skipped, check_cancelled)
            else:
                for folder in sorted(changed | self._closed):
                    if folder in self._listings or folder in self._closed or folder == self._root:
                        self._walk([folder], {}, skipped, check_cancelled)
            self._skipped = set(skipped)
            outer_first = sorted(self._notable, key=lambda folder: (folder.count("/"), folder))
            return Findings([path for folder in outer_first for path in self._notable[folder]], sorted(self._closed))

    def _walk(
        self,
        folders: list[str],
        before: dict[str, _Listing],
        skipped: Collection[str],
        check_cancelled: Callable[[], None],
    ) -> None:
        """Looks at these, and at the folders below them that are not known yet."""
        for folder in folders:
            if folder in skipped:
                continue
            self._watch(folder)
            known = self._listings.get(folder)
            try:
                info, listing = os.lstat(folder), known or before.get(folder)
                if listing is None or listing.version != (info.st_ino, info.st_ctime_ns):
                    check_cancelled()
                    listing = before[folder] = self._list(folder, info)
            except OSError as error:
                self._forget(folder)
                if not isinstance(error, FileNotFoundError | NotADirectoryError):
                    self._closed.add(folder)
                continue
            for gone in set(known.folders).difference(listing.folders) if known else ():
                self._forget(gone)
            self._listings[folder] = listing
            self._closed.discard(folder)
            self._notable.pop(folder, None)
            if listing.notable:
                self._notable[folder] = listing.notable
            folders += (inner for inner in listing.folders if inner not in self._listings)

    def _watch(self, folder: str) -> None:
        if not self._changes and len(self._listings) >= WATCHED_FROM_FOLDERS:
            self._changes = FolderChanges(self._root)
            for unwatched in *self._listings, self._root:
                self._changes.again(unwatched)
        if self._changes:
            self._changes.watch(folder)

    def _forget(self, top: str) -> None:
        folders = [top]
        for folder in folders:
            self._notable.pop(folder, None)
            self._closed.discard(folder)
            if listing := self._listings.pop(folder, None):
                folders += listing.folders

    def _list(self, folder: str, info: os.stat_result) -> _Listing:
        if not stat.S_ISDIR(info.st_mode) and folder != self._root:
            raise NotADirectoryError
        if not os.access(folder, os.R_OK | os.X_OK):
            raise PermissionError
        listing = _Listing(settled_version(info), [], [])
        all_secret = any(name in SECRET_FOLDERS for name in folder.casefold().split("/"))
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name.casefold()
                if all_secret or name.endswith(_ENDINGS) or name.startswith(_BEGINNINGS) or name in SECRET_FOLDERS:
                    listing.notable.append(entry.path)
                if entry.is_dir(follow_symlinks=False) and entry.name not in UNSEARCHED:
                    listing.folders.append(entry.path)
        return listing


survey_of = lru_cache(maxsize=16)(Survey)
