"""Where other agents keep the user's files, and those of their files that restrict what is done in a workspace."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath

from yuuki_runtime.config.home import Home
from yuuki_runtime.protocol.records import Worktree
from yuuki_runtime.system.places import IGNORE_FILES, within
from yuuki_runtime.system.repository import real_user_home, with_folders_above

_MOVED_BY = {".claude": "CLAUDE_CONFIG_DIR", ".codex": "CODEX_HOME"}
# Where an organisation puts the settings that it gives Claude Code.
MANAGED_FOLDER = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"

_SettingsFile = tuple[str, tuple[str, ...], tuple[str, ...]]


def moved_folder(name: str) -> str:
    """Where a variable has moved a folder such as `.claude` to. Empty if it is in the home folder."""
    moved = os.environ.get(_MOVED_BY.get(name, ""))
    return os.path.abspath(os.path.expanduser(moved)) if moved else ""


def users_folder(name: str, user_home: str = "~") -> str:
    return moved_folder(name) or f"{os.path.expanduser(user_home)}/{name}"


def users_hook_files(home: Home) -> list[str]:
    theirs = [] if os.environ.get("YUUKI_HOME") else [f"{users_folder('.claude')}/settings.json"]
    return [f"{home.config}/hooks.json", *theirs]


def claude_settings_files(workspace: str, worktree: Worktree | None = None) -> list[_SettingsFile]:
    """Those that exist, each with the folders where its `/path` and its `./path` patterns start."""
    users = users_folder(".claude")
    here = tuple(dict.fromkeys((workspace, worktree.origin if worktree else workspace)))
    files = [(file, (MANAGED_FOLDER, *here), here) for file in _managed_files()]
    files.append((f"{users}/settings.json", (users,), here))
    for twins in _project_folders(workspace, worktree):
        starts = tuple(dict.fromkeys((*twins, *here)))
        for folder in (folder for folder in twins if _exists(f"{folder}/.claude")):
            names = ("settings.local.json",) if folder == real_user_home() else ("settings.json", "settings.local.json")
            files += [(f"{folder}/.claude/{name}", starts, starts) for name in names]
    return [file for file in files if _exists(file[0])]


def _managed_files() -> Iterator[str]:
    if not _exists(MANAGED_FOLDER):
        return
    yield f"{MANAGED_FOLDER}/managed-settings.json"
    with suppress(OSError):
        names = sorted(os.listdir(folder := f"{MANAGED_FOLDER}/managed-settings.d"))
        yield from (f"{folder}/{name}" for name in names if name.endswith(".json") and not name.startswith("."))


def ignore_files(workspace: str, worktree: Worktree | None = None) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Those that exist, each with the folders where its patterns start."""
    for twins in _project_folders(workspace, worktree):
        yield from ((file, twins) for folder in twins for name in IGNORE_FILES if _exists(file := f"{folder}/{name}"))


def _project_folders(workspace: str, worktree: Worktree | None) -> Iterator[tuple[str, ...]]:
    """A worktree has the rules of its project, which may not be committed, and those of its own copy."""
    upwards = (workspace, *map(str, PurePath(workspace).parents)) if worktree else ()
    copies = [folder for folder in upwards if worktree and within(folder, worktree.path)]
    for depth, original in enumerate(with_folders_above(worktree.origin if worktree else workspace)):
        yield original, *copies[depth : depth + 1]


def _exists(path: str) -> bool:
    return os.access(path, os.F_OK, follow_symlinks=False)
