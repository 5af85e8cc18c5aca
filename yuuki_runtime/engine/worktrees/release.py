"""Removes the worktrees of deleted sessions, unless that could lose work."""

import asyncio
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.worktrees.git import Git, GitError, git_in
from yuuki_runtime.engine.worktrees.making import BRANCH_PREFIX
from yuuki_runtime.language import N_, message_of
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Worktree
from yuuki_runtime.protocol.results import KeepReason, KeptWorktree
from yuuki_runtime.store import queries
from yuuki_runtime.store.store import Store
from yuuki_runtime.system.regenerable import BUILD_FOLDERS, is_build_product, is_regenerable

NAMED_FILES = 3

_Hold = tuple[KeepReason, str]
_IN_USE: _Hold = "in_use", N_("another session uses it")
_UNCOMMITTED: _Hold = "uncommitted", N_("it has uncommitted changes")
_UNMERGED: _Hold = "unmerged", N_("it has commits that no other branch has")


async def release(
    home: Home, store: Store, worktrees: Iterable[Worktree], leaving: Collection[str], *, dry_run: bool
) -> list[KeptWorktree]:
    """Those that stay. The sessions in `leaving` do not count as users."""
    kept = []
    for worktree in dict.fromkeys(worktrees):
        hold: _Hold | None = _IN_USE
        try:
            if set(await store.database.run(queries.sessions_within, worktree.path)).issubset(leaving):
                hold = await _release(home, worktree, dry_run)
        except (GitError, OSError, YuukiError) as error:
            hold = (
                "failed",
                N_("git could not check or remove it: {reason}").format(reason=message_of(error).rstrip(".")),
            )
        if hold:
            reason, why = hold
            keeping = N_("Keeping the branch {branch}, because {why}.")
            if os.path.isdir(worktree.path):
                keeping = N_("Keeping the worktree {path} and its branch {branch}, because {why}.")
            text = codec.well_formed(keeping.format(path=worktree.path, branch=worktree.branch, why=why))
            kept.append(KeptWorktree(worktree.path, worktree.branch, reason, text))
    return kept


async def _release(home: Home, worktree: Worktree, dry_run: bool) -> _Hold | None:
    # As in a copy of the data folder, whose sessions still name the original's worktrees.
    if Path(worktree.path).parent not in home.worktree_folders:
        raise GitError(N_("it is not in this data folder"))
    if present := os.path.lexists(worktree.path):
        async with git_in(worktree.path) as inside:
            if await has_changes(inside, worktree.path):
                return _UNCOMMITTED
            if await _is_unmerged(inside, worktree, "HEAD", await inside("branch", "--show-current")):
                return _UNMERGED
            if files := await _ignored_files(inside, worktree.path):
                more = N_(" and more") if files[NAMED_FILES:] else ""
                return "ignored", N_("it holds files that git ignores: {files}{more}").format(
                    files=", ".join(files[:NAMED_FILES]), more=more
                )
    # Another branch may lack the subfolder that the session came from.
    origin = next(str(x) for x in (Path(worktree.origin), *Path(worktree.origin).parents) if x.is_dir())
    async with git_in(origin) as git:
        has_branch = await git("for-each-ref", f"refs/heads/{worktree.branch}")
        if has_branch and await _is_unmerged(git, worktree, f"refs/heads/{worktree.branch}"):
            return _UNMERGED
        if not dry_run:
            await _remove(git, worktree, present)
    return None


async def has_changes(git: Git, folder: str) -> bool:
    if await git("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"):
        return True
    # Status does not look at a file marked assume-unchanged or skip-worktree. A sparse checkout's are absent.
    entries = (await git("ls-files", "-v", "-z")).split("\0")
    return any(os.path.lexists(f"{folder}/{entry[2:]}") for entry in entries if entry and entry[0] != "H")


async def _ignored_files(git: Git, top: str) -> list[str]:
    """The first few that may be the only copy of something. Git itself removes them without a word."""
    listed = await git("status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal")
    paths = (Path(top, entry[3:]) for entry in listed.split("\0") if entry.startswith("!! "))
    # A folder that ignores its own contents is listed by those.
    outside = (x for x in paths if not any(is_regenerable(Path(top, y)) for y in x.relative_to(top).parents[:-1]))
    files = (file for path in outside for file in _not_built(path))
    return await asyncio.to_thread(lambda: [str(file.relative_to(top)) for file in islice(files, NAMED_FILES + 1)])


def _not_built(path: Path) -> Iterator[Path]:
    if path.name not in BUILD_FOLDERS or path.is_symlink() or not path.is_dir():
        return _files_in([path])
    # Cargo marks all of `target` as a cache, but people save things beside its own folders.
    own = ("debug", "release", "doc", "tmp") if is_regenerable(path) else ()
    inside = sorted(entry for entry in path.iterdir() if entry.name not in own)
    return (file for file in _files_in(inside) if not is_build_product(file.name))


def _files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Those with any content. A link holds none, since its target stays."""
    for start in paths:
        waiting = [start]
        while waiting:
            if (path := waiting.pop()).is_symlink() or is_regenerable(path):
                continue
            if path.is_dir():
                waiting += sorted(path.iterdir(), reverse=True)
            elif path.stat().st_size:
                yield path


async def _is_unmerged(git: Git, worktree: Worktree, tip: str, own_branch: str = "") -> bool:
    """The branches of sessions do not count as a home for each other's commits, since any of them may go next."""
    others = [f"--exclude={name}" for name in (f"{BRANCH_PREFIX}{'[0-9a-f]' * 10}", own_branch) if name]
    return bool(await git("rev-list", "--max-count=1", tip, "--not", worktree.base, *others, "--branches", "--"))


async def _remove(git: Git, worktree: Worktree, present: bool) -> None:
    if present:
        # Without --force git checks once more, and also refuses one that is locked or holds submodules.
        async with git_in(worktree.path) as inside:
            await inside("worktree", "remove", worktree.path)
    else:
        with suppress(GitError):
            await git("worktree", "remove", worktree.path)
    # It may be gone already, or checked out by the user. Either way its commits are on another branch.
    with suppress(GitError):
        await git("branch", "--delete", "--force", worktree.branch)
