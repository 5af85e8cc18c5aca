"""Finds the names that a sandbox must guard below a folder. A later look lists only the folders that have changed."""

import os
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from yuuki_runtime.system.places import CODE_LATER, SECRET_FOLDERS, SECRET_NAMES

# Packages ship test keys, and a package manager must be able to replace all that it installed.
UNSEARCHED = frozenset((".git", "node_modules", "site-packages", "__pycache__"))
# On macOS, listing one of the user's own folders puts up a dialog.
UNSEARCHED_IF_SHALLOW = frozenset(("Library", "Desktop", "Documents", "Downloads", "Movies", "Music", "Pictures"))
SHALLOW_DEPTH, SHALLOW_FOLDERS = 2, 300
# A second change within one tick of the file system's clock would leave the time as it was.
SETTLED_NS, SETTLED_WHOLE_SECONDS_NS = 20_000_000, 2_000_000_000

_ENDINGS = tuple(glob.rpartition("*")[2] for glob in SECRET_NAMES if not glob.endswith("*"))
_BEGINNINGS = (*(glob[:-1] for glob in SECRET_NAMES if glob.endswith("*")), *{p.split("/")[0] for p in CODE_LATER})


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
    def __init__(self, root: str, *, shallow: bool) -> None:
        self._root = root
        self._shallow = shallow
        self._listings: dict[str, _Listing] = {}

    def look(self, skipped: Collection[str], check_cancelled: Callable[[], None]) -> Findings:
        listings: dict[str, _Listing] = {}
        before, found, folders = self._listings, Findings([], []), [self._root]
        for folder in folders:
            if self._shallow and len(listings) >= SHALLOW_FOLDERS:
                break
            if folder in skipped:
                continue
            try:
                info, listing = os.lstat(folder), before.get(folder)
                if listing is None or listing.version != (info.st_ino, info.st_ctime_ns):
                    check_cancelled()
                    listing = before[folder] = self._list(folder, info)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                found.closed.append(folder)
                continue
            listings[folder] = listing
            folders += listing.folders
            found.notable.extend(listing.notable)
        self._listings = listings
        return found

    def _list(self, folder: str, info: os.stat_result) -> _Listing:
        if not os.access(folder, os.R_OK | os.X_OK):
            raise PermissionError
        listing = _Listing(settled_version(info), [], [])
        all_secret = any(name in SECRET_FOLDERS for name in folder.casefold().split("/"))
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name.casefold()
                if all_secret or name.endswith(_ENDINGS) or name.startswith(_BEGINNINGS) or name in SECRET_FOLDERS:
                    listing.notable.append(entry.path)
                if entry.is_dir(follow_symlinks=False) and self._enters(entry):
                    listing.folders.append(entry.path)
        return listing

    def _enters(self, entry: os.DirEntry[str]) -> bool:
        if entry.name in UNSEARCHED:
            return False
        if not self._shallow:
            return True
        near = entry.path.count("/", len(self._root)) <= SHALLOW_DEPTH
        return near and not entry.name.startswith(".") and entry.name not in UNSEARCHED_IF_SHALLOW
