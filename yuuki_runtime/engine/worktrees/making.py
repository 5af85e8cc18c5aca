"""A new worktree, on a new branch from the commit that the original has checked out."""

import asyncio
import logging
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.worktrees.git import Git, GitError, git_in
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Worktree

BRANCH_PREFIX = "yuuki-"


@asynccontextmanager
async def new_worktree(home: Home, origin: str) -> AsyncIterator[tuple[Worktree, str]]:
    """It, and the folder in it that matches `origin`. If the block fails, nothing of it stays."""
    try:
        async with git_in(origin) as git:
            top, base = await _survey(git, origin)
            name = os.urandom(5).hex()
            path = str(home.worktrees / "-".join([*Path(top).name[:40].split(), name]))
            worktree = Worktree(origin=origin, path=path, branch=BRANCH_PREFIX + name, base=base)
            try:
                yield worktree, await _check_out(git, worktree, os.path.relpath(origin, top))
            except BaseException:
                with anyio.CancelScope(shield=True):
                    await _discard(git, worktree)
                raise
    except (GitError, OSError) as error:
        raise YuukiError("worktree_failed", N_("The worktree could not be made: {error}").format(error=error)) from None


async def _survey(git: Git, origin: str) -> tuple[str, str]:
    try:
        top = os.path.realpath(await git("rev-parse", "--show-toplevel"))
    except GitError as error:
        raise YuukiError(
            "no_repository",
            N_("A worktree needs a git repository, and {origin} is in none: {error}").format(
                origin=origin, error=error
            ),
        ) from None
    if not Path(origin).is_relative_to(top):
        raise YuukiError(
            "no_repository",
            N_("{origin} is outside its repository's work tree, which is {top}.").format(origin=origin, top=top),
        )
    try:
        return top, await git("rev-parse", "--verify", "HEAD^{commit}")
    except GitError:
        raise YuukiError(
            "no_commit", N_("A worktree starts from a commit, and {top} has none yet. Make one.").format(top=top)
        ) from None


async def _check_out(git: Git, worktree: Worktree, subfolder: str) -> str:
    await git("worktree", "add", "--no-checkout", "-b", worktree.branch, worktree.path, worktree.base)
    # Settings can depend on the branch and the folder, so only there can all of its filters be seen and switched off.
    async with git_in(worktree.path) as inside:
        await inside("reset", "--hard", "--quiet", "--no-recurse-submodules")
    workspace = os.path.normpath(os.path.join(worktree.path, subfolder))
    if not os.path.isdir(workspace) or os.path.realpath(workspace) != workspace:
        raise YuukiError(
            "no_commit",
            N_("{origin} has no committed files, so a worktree would lack it.").format(origin=worktree.origin),
        )
    return workspace


async def _discard(git: Git, worktree: Worktree) -> None:
    await asyncio.to_thread(shutil.rmtree, worktree.path, ignore_errors=True)
    # The failure may have come before either existed.
    with suppress(GitError):
        await git("worktree", "remove", "--force", "--force", worktree.path)
    try:
        await git("update-ref", "-d", f"refs/heads/{worktree.branch}")
    except GitError as error:
        logging.warning("The branch %s could not be removed: %s", worktree.branch, error)
