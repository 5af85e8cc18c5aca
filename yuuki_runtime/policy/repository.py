"""Asks a repository which files a git command would print or replace. Everything here blocks."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache

from yuuki_runtime.policy.shell.git import GitCall, Printing, repository_top
from yuuki_runtime.system.git import ask_git
from yuuki_runtime.system.places import within

_ALL_HISTORY = ("--all", "--reflog")
_NAMES_ONLY = ("--name-only", "-z", "--no-renames", "--no-relative", "--no-textconv", "--ignore-submodules=all")


def printed_by(printing: Printing, *, as_it_is: bool) -> list[str] | None:
    """Absolute paths, or None if git does not tell. `as_it_is`: nothing changes the repository before git runs."""
    folder, limits = printing.folder, printing.limits
    if not ((top := repository_top(folder)) and os.path.isdir(folder)):
        return []
    kinds = _kinds(folder, printing.operands)
    if "blob" in kinds:
        limits = (top,)
    elif not printing.patches:
        return []
    elif printing.command and as_it_is and (names := _names(folder, printing.command)) is not None:
        return _absolute(top, names)
    # A new repository has no HEAD yet.
    present = ask_git(top, "ls-files", "-z", "--with-tree=HEAD") or ask_git(top, "ls-files", "-z")
    past = _ever_added(top) if printing.history or kinds else ""
    if present is None or past is None:
        return None
    return [path for path in _absolute(top, present + past) if any(within(path, limit) for limit in limits)]


def replaced_by(call: GitCall) -> list[str]:
    if not ((moves := call.moves()) and (top := repository_top(os.path.normpath(call.folder)))):
        return []
    listings = (ask_git(top, "diff", *_NAMES_ONLY, move, "--") for move in moves)
    return _absolute(top, next((listing for listing in listings if listing is not None), ""))


def _kinds(folder: str, operands: Iterable[str]) -> set[str]:
    """The types of the objects that they name. One that is named by its path is judged by that."""
    names = [part for operand in operands for part in re.split(r"\.{2,3}", operand) if re.fullmatch(r"[^\s:]+", part)]
    answer = names and ask_git(folder, "cat-file", "--batch-check=%(objecttype)", lines=[f"{n}^{{}}" for n in names])
    return {"blob"} if answer is None else {*(answer or "").splitlines()} & {"blob", "commit", "tree"}


def _names(folder: str, command: tuple[str, ...]) -> str | None:
    """Runs the same read-only command, for names in the place of patches."""
    end = command.index("--") if "--" in command else len(command)
    words = [word for word in command[:end] if word not in ("--graph", "--exit-code")]
    return ask_git(folder, *words, *_NAMES_ONLY, "--format=", *command[end:], reads_files=command[0] == "diff")


def _ever_added(top: str) -> str | None:
    tips = ask_git(top, "rev-list", "--no-walk", *_ALL_HISTORY)
    if tips is None or (names := _added_up_to(top, tips)) is None:
        # A failure may pass, so it is not kept.
        _added_up_to.cache_clear()
        return None
    return names


@lru_cache(maxsize=2)
def _added_up_to(top: str, tips: str) -> str | None:
    """`tips` only keeps an old answer from being given."""
    return ask_git(top, "log", *_ALL_HISTORY, "--root", "-m", "--diff-filter=A", "--format=", *_NAMES_ONLY)


def _absolute(top: str, listing: str) -> list[str]:
    return [os.path.join(top, name) for name in dict.fromkeys(n.lstrip("\n") for n in listing.split("\0")) if name]
