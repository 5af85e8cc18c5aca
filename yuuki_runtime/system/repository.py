"""Finds the repository around a folder. The search worker uses it too, so it imports almost nothing."""

import os
from collections.abc import Callable
from functools import lru_cache

from yuuki_runtime.system.stubs import is_vacant


def has_git_entry(folder: str) -> bool:
    """Neither a broken link counts, nor the stub that the sandbox puts in place of an absent `.git`."""
    return os.access(entry := f"{folder}/.git", os.F_OK) and not is_vacant(entry)


def repository_root(folder: str, is_root: Callable[[str], object] = has_git_entry) -> str | None:
    """The nearest folder at or above `folder` that passes for the root of a repository."""
    while not is_root(folder):
        if (parent := os.path.dirname(folder)) == folder:
            return None
        folder = parent
    return folder


def from_repository_root(workspace: str) -> list[str]:
    """The folders from the root down to the workspace. Outside a repository, only the workspace."""
    folders, root = [workspace], repository_root(workspace) or workspace
    while folders[-1] != root:
        folders.append(os.path.dirname(folders[-1]))
    return folders[::-1]


def real_user_home() -> str:
    """A prompt asks many times, so its links are followed again only once it has changed."""
    try:
        info = os.stat(path := os.path.expanduser("~"))
    except OSError:
        return os.path.realpath(path)
    return _real(path, (info.st_dev, info.st_ino, info.st_ctime_ns))


@lru_cache(maxsize=4)
def _real(path: str, version: object) -> str:
    return os.path.realpath(path)


def with_folders_above(workspace: str) -> list[str]:
    """The workspace, then each folder above it short of the home folder: where files that only tighten are looked for.

    It does not end at a `.git`, or a command could lift those files' rules by making one.
    """
    folders, user_home = [workspace], real_user_home()
    while not f"{user_home}/".startswith((parent := os.path.dirname(folders[-1])).rstrip("/") + "/"):
        folders.append(parent)
    return folders
