"""Finds what `read` rules cover on the disk, and what of that the sandbox can hide. Everything here blocks."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from yuuki_runtime.language import N_
from yuuki_runtime.policy.rules import PathPattern
from yuuki_runtime.sandbox.repositories import repository_around, tracked_among
from yuuki_runtime.sandbox.survey import settled_version
from yuuki_runtime.system.places import Places, within

MAX_FOLDERS = 50_000
# Each is a mount, and bubblewrap takes only so many arguments.
MAX_HIDDEN = 500
TOO_MANY = N_("The `read` rules cover more files than the sandbox can hide or search for, so it could read some.")
_PACKAGES = {"node_modules", "site-packages"}
_GENERATED = {
    *("build", ".build", "_build", "dist", "out", "target", "obj", "coverage", ".next", ".gradle", "vendor", ".venv"),
    *("venv", "node_modules", "__pycache__", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "Cargo.lock"),
    *("uv.lock", "poetry.lock", "go.sum"),
}
# A pattern that matches this name matches any.
_ANY_NAME = "\0" * 40


class Covered(NamedTuple):
    # A folder stands for all that is in it.
    paths: list[str]
    complete: bool


class Hidden(NamedTuple):
    # For each covered path that can be hidden, the mounts that do it.
    paths: dict[str, list[str]]
    # False if a limit leaves some in view.
    complete: bool = True

    @property
    def mounts(self) -> tuple[str, ...]:
        return tuple(sorted(mount for mounts in self.paths.values() for mount in mounts))


class _Listing(NamedTuple):
    version: tuple[int, int] | None
    folders: list[str]
    covered: list[str]


@lru_cache(maxsize=8)
def _listings(texts: tuple[str, ...], workspace: str) -> dict[str, _Listing]:
    """Kept, so that a later search lists only the folders that have changed."""
    return {}


def covered_below(top: str, patterns: Sequence[PathPattern], places: Places) -> Covered:
    def covers(path: str, *, is_folder: bool) -> bool:
        return any(each.covers(f"{path}/{_ANY_NAME}" if is_folder else path) for each in patterns)

    if covers(top, is_folder=os.path.isdir(top)):
        return Covered([top] if os.path.exists(top) else [], True)
    known = _listings(tuple(each.text for each in patterns), places.workspace)
    found: list[str] = []
    folders = [top]
    for count, folder in enumerate(folders):
        if count >= MAX_FOLDERS:
            known.clear()
            return Covered(found, False)
        with suppress(OSError):
            info, listing = os.lstat(folder), known.get(folder)
            if listing is None or listing.version != (info.st_ino, info.st_ctime_ns):
                listing = _Listing(settled_version(info), [], [])
                with os.scandir(folder) as entries:
                    for entry in (entry for entry in entries if not entry.is_symlink()):
                        if covers(entry.path, is_folder=entry.is_dir()):
                            listing.covered.append(entry.path)
                        elif entry.is_dir() and entry.name != ".git" and _may_hold(entry.path, patterns):
                            listing.folders.append(entry.path)
                known[folder] = listing
            folders += listing.folders
            found += listing.covered
    return Covered(found, True)


def _may_hold(folder: str, patterns: Sequence[PathPattern]) -> bool:
    return any(each.may_cover_below(folder) for each in patterns)


def to_hide(patterns: Sequence[PathPattern], places: Places, opened: Iterable[str], *, builds: bool) -> Hidden:
    """A command that `builds` keeps what it needs."""

    def is_needed(path: str) -> bool:
        *folders, name = os.path.relpath(path, places.workspace).split("/")
        needed = name == ".git" or any(within(root, path) for root in (places.workspace, *places.roots))
        return needed or (builds and (name in _GENERATED or not _PACKAGES.isdisjoint(folders)))

    starts = {start for each in patterns for start in each.starts if not within(places.user_home, start)}
    starts.update(opened)
    tops = [*places.roots, *sorted(x for x in starts if not any(within(x, root) for root in places.roots))]
    searches = [covered_below(top, patterns, places) for top in tops]
    paths = [path for path in dict.fromkeys(x for each in searches for x in each.paths) if not is_needed(path)]
    if len(paths) > MAX_HIDDEN:
        paths = _by_whole_folders(paths, lambda folder: folder in tops or is_needed(folder))
    hidden: dict[str, list[str]] = {}
    left = MAX_HIDDEN
    for path in paths:
        if left and len(mounts := _mounts(path)) <= left:
            hidden[path] = mounts
            left -= len(mounts)
    return Hidden(hidden, len(hidden) == len(paths) and all(each.complete for each in searches))


def _by_whole_folders(paths: list[str], stays: Callable[[str], bool]) -> list[str]:
    """A folder that holds nothing else takes the place of what is in it."""
    kept = set(paths)
    folders = {
        str(folder) for parent in {*map(os.path.dirname, paths)} for folder in (parent, *PurePath(parent).parents)
    }
    for folder in sorted(folders, key=len, reverse=True):
        with suppress(OSError):
            if not stays(folder) and (inside := {f"{folder}/{name}" for name in os.listdir(folder)}) <= kept:
                kept -= inside
                kept.add(folder)
    return sorted(kept)


def _mounts(path: str) -> list[str]:
    """Git would take the tracked files of a hidden folder for deleted, so such a folder is hidden piece by piece."""
    repository = repository_around(os.path.dirname(path)) if os.path.isdir(path) else None
    tracked = [each for each in tracked_among(repository, [path]) if within(each, path)] if repository else []
    return list(_pieces(path, {*_folders_above(tracked, path), path})) if tracked else [path]


def _folders_above(paths: Iterable[str], top: str) -> Iterator[str]:
    for path in paths:
        while within(path := os.path.dirname(path), top):
            yield path


def _pieces(path: str, opened: set[str]) -> Iterator[str]:
    if os.path.islink(path):
        return
    if path not in opened:
        yield path
        return
    with suppress(OSError):
        for name in os.listdir(path):
            yield from _pieces(f"{path}/{name}", opened)
