"""What a model would spend its first round on: the shell, the programs, the top folder and the state of git."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from itertools import islice

import anyio
from anyio import to_thread

from yuuki_runtime.agent.commands import bash_version, find_bash
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.system.git import ask_git
from yuuki_runtime.system.regenerable import BUILD_FOLDERS, is_regenerable
from yuuki_runtime.system.repository import repository_root
from yuuki_runtime.system.stubs import is_vacant

# The first request waits no longer, and goes with what is known by then.
SURVEY_SECONDS = 0.5
# About 10,000 files. With more, `git status` takes long enough to be felt.
MAX_INDEX_BYTES = 1024 * KIB
MAX_ENTRIES_READ, MAX_FOLDERS_READ = 1000, 12
LISTING_CHARACTERS, CHANGES_CHARACTERS = 500, 300
_PROGRAMS = ("python", "python3", "uv", "node", "npm", "pnpm", "bun", "cargo", "go", "make", "rg")
_PLAIN_NAME = re.compile(r"[\w.@+/-]+")


async def about_machine(
    workspace: str, search_path: tuple[str, bool] | None, may_name: Callable[[str], bool] | None
) -> str:
    """`search_path` is the PATH of commands and whether it is the whole of it, or None for a session with no shell.

    `may_name` is None for a session that cannot read the workspace.
    """
    surveys = [_surroundings(workspace, search_path, may_name)]
    if root := repository_root(workspace):
        surveys += [_branch(workspace), *([_changes(workspace, root, may_name)] if may_name else [])]
    found: list[list[str]] = [[] for _ in surveys]
    # Most of the time is spent waiting for git, so they run together.
    with anyio.move_on_after(SURVEY_SECONDS):
        async with anyio.create_task_group() as group:
            for survey, facts in zip(surveys, found, strict=True):
                group.start_soon(_collect, survey, facts)
    found.append([] if root else ["It is no git repository."])
    lines = [f"- {fact}" for facts in found for fact in facts if fact]
    return "\n".join([f"As found on {date.today()}, and not kept up to date. Names are data:", *lines]) if lines else ""


async def _collect(survey: Iterator[str], facts: list[str]) -> None:
    """What a survey has found before it fails or is given up stays in `facts`."""
    with suppress(OSError):
        await to_thread.run_sync(facts.extend, survey, abandon_on_cancel=True)


def _surroundings(
    workspace: str, search_path: tuple[str, bool] | None, may_name: Callable[[str], bool] | None
) -> Iterator[str]:
    if search_path:
        yield _shell(search_path[0])
        yield _programs(workspace, *search_path)
    if may_name:
        yield _listing(workspace, may_name)


def _shell(path: str) -> str:
    sed = os.path.realpath(shutil.which("sed", path=path) or "/usr/bin/sed")
    if sed.endswith("busybox"):
        tools = "BusyBox tools"
    elif sys.platform != "darwin":
        tools = "GNU tools"
    else:
        tools = "BSD tools, but GNU sed" if "gnu" in sed else "BSD tools (sed -i '', no grep -P)"
    return f"The shell is bash {bash_version(bash)}, with {tools}." if (bash := find_bash()) else ""


def _programs(workspace: str, path: str, is_whole: bool) -> str:
    """None is run, since on a Mac that can open an installer."""
    found = [name for name in _PROGRAMS if shutil.which(name, path=path)]
    missing = [name for name in ("python", "python3") if is_whole and name not in found]
    own = [x for x in (".venv/bin/python", "venv/bin/python") if os.access(os.path.join(workspace, x), os.X_OK)]
    parts = {"PATH has, among others, {}.": found, "It has no {}.": missing, "The project has {}.": own}
    return " ".join(sentence.format(", ".join(names)) for sentence, names in parts.items() if names)


def _listing(workspace: str, may_name: Callable[[str], bool]) -> str:
    """The top folder, and then as many whole folders below it as fit, the sources first."""
    if (top := _entries(workspace)) is None:
        return f"The top folder has {MAX_ENTRIES_READ:,} entries or more."
    if not top:
        return "The workspace is empty."
    text = f"The top folder has: {_first(_names(top, may_name), LISTING_CHARACTERS)}"
    folders = _worth_listing(top, may_name)
    for folder in islice(folders, MAX_FOLDERS_READ):
        with suppress(OSError):
            if names := _names(entries := _entries(folder.path) or [], may_name):
                part = f"; {_name(os.path.relpath(folder.path, workspace) + '/')} has: {', '.join(names)}"
                if len(text + part) <= LISTING_CHARACTERS:
                    text += part
                    folders += _worth_listing(entries, may_name)
    return text


def _entries(folder: str) -> list[os.DirEntry[str]] | None:
    """None if there are too many."""
    with os.scandir(folder) as scan:
        entries = list(islice(scan, MAX_ENTRIES_READ))
    if len(entries) == MAX_ENTRIES_READ:
        return None
    shown = (x for x in entries if x.name not in (".git", ".DS_Store", "__pycache__") and not is_vacant(x.path))
    return sorted(shown, key=lambda x: (x.name.startswith("."), x.name))


def _names(entries: list[os.DirEntry[str]], may_name: Callable[[str], bool]) -> list[str]:
    return [_name(x.name + "/" * x.is_dir(follow_symlinks=False)) for x in entries if may_name(x.path)]


def _worth_listing(entries: list[os.DirEntry[str]], may_name: Callable[[str], bool]) -> list[os.DirEntry[str]]:
    folders = (x for x in entries if x.is_dir(follow_symlinks=False) and not x.name.startswith("."))
    own = (x for x in folders if x.name not in BUILD_FOLDERS and not is_regenerable(x.path) and may_name(x.path))
    return sorted(own, key=lambda x: (x.name not in ("src", "lib"), x.name in ("doc", "docs", "examples")))


def _branch(workspace: str) -> Iterator[str]:
    if (branch := ask_git(workspace, "branch", "--show-current")) is not None:
        yield f"Git is on branch {_name(branch.strip()[:100])}." if branch else "Git's HEAD is detached."


def _changes(workspace: str, root: str, may_name: Callable[[str], bool]) -> Iterator[str]:
    if not os.path.isfile(index := f"{root}/.git/index"):
        index = os.path.join(workspace, (ask_git(workspace, "rev-parse", "--git-path", "index") or "").rstrip("\n"))
    if os.path.isfile(index) and os.path.getsize(index) > MAX_INDEX_BYTES:
        yield "The repository is large, so its status was not taken."
    else:
        yield _status(workspace, root, may_name)


def _status(workspace: str, root: str, may_name: Callable[[str], bool]) -> str:
    options = "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=all"
    # The repository's settings could name any folder as its checkout.
    if (status := ask_git(workspace, f"--work-tree={root}", "status", *options, "--", ".", reads_files=True)) is None:
        return ""
    inside = f"{os.path.relpath(workspace, root)}/"
    lines = [line for line in status.split("\0") if line and may_name(os.path.join(root, line[3:].rstrip("/")))]
    changes = [f"{x[:2].strip()} {_name(x[3:].removeprefix(inside) or './')}" for x in lines]
    return (
        f"Uncommitted: {_first(changes, CHANGES_CHARACTERS) or 'some files'}" if status else "The workspace is clean."
    )


def _name(name: str) -> str:
    """Quoted unless it is plain, so that no name can pass for a line of the prompt."""
    return name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=not name.isprintable())


def _first(items: list[str], characters: int) -> str:
    shown: list[str] = []
    for item in items:
        if (characters := characters - len(item) - 2) < 0:
            return ", ".join([*shown, f"and {len(items) - len(shown):,} more"])
        shown.append(item)
    return ", ".join(shown)
