"""Lists a git workspace. Git only says what is ignored, so none of its conversions ever meets a file's bytes."""

import errno
import os
import stat
from collections.abc import Callable
from functools import partial

import anyio
from anyio import from_thread, to_thread

from yuuki_runtime.sandbox.layout import STUB_NAMES, is_stub
from yuuki_runtime.sandbox.survey import settled_version
from yuuki_runtime.system.git import find_git, inert_environment
from yuuki_runtime.system.places import Places
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.system.repository import repository_root
from yuuki_runtime.undo.states import stamp_of

MAX_PATHS = 200_000
GIT_SECONDS = 20
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "DEVELOPER_DIR")
_RESERVED = set(map(os.fsencode, STUB_NAMES))

# By path from the workspace. Nothing below an ignored folder is listed.
Listing = dict[bytes, os.stat_result]


class TooManyPathsError(OSError):
    pass


def in_repository(places: Places) -> bool:
    """A workspace that holds the whole home folder is too much to copy."""
    root = repository_root(places.workspace, lambda top: os.path.lexists(f"{top}/.git"))
    return root is not None and places.workspace in places.roots


class WorkspaceListing:
    def __init__(self, places: Places, launcher: Launcher) -> None:
        self._root = os.fsencode(places.workspace) + b"/"
        self._own = {os.fsencode(folder) for folder in places.own}
        self._workspace, self._launcher = places.workspace, launcher
        self._env: dict[str, str] | None = None
        self._unchanged: dict[bytes, tuple[int, list[bytes]]] = {}

    async def take(self, as_before: Callable[[bytes], bool | None] | None = None) -> tuple[Listing, set[bytes]]:
        """The paths, and which of them are ignored. Raises `OSError`.

        After a command, `as_before` says whether a known path was ignored. That outranks git, since the command may
        have changed the rules or removed the repository.
        """
        listing: Listing = {}
        ignored: set[bytes] = set()
        repositories = [b""]
        for prefix in repositories:
            walk = partial(self._walk, prefix, as_before, listing, ignored, repositories)
            # Most commands make no new path, and then git need not be asked.
            if not (folders := await to_thread.run_sync(walk, [prefix], None) if as_before else [prefix]):
                continue
            try:
                by_git = await self._ignored_in(prefix)
            except OSError:
                if not (as_before or prefix):
                    raise
                if not as_before:
                    ignored.add(prefix[:-1])
                    continue
                by_git = set()
            await to_thread.run_sync(walk, folders, by_git)
        return listing, ignored

    async def _ignored_in(self, prefix: bytes) -> set[bytes]:
        if self._env is None:
            inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
            self._env = await inert_environment(self._launcher, self._workspace, inherited)
        if not (git := find_git(self._workspace, self._env)):
            raise OSError(errno.ENOENT, "git is not installed")
        argv = [git, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
        folder = os.fsdecode(self._root + prefix)
        with anyio.fail_after(GIT_SECONDS), open(os.devnull, "wb") as nowhere:
            async with self._launcher.start(argv, folder, self._env, stderr=nowhere.fileno()) as child:
                output = await child.read_all()
                if (await child.wait()).exit_code != 0 or output == b"./\0":
                    raise OSError(errno.EINVAL, "git cannot read the repository, or ignores the whole folder")
        names = [name.rstrip(b"/") for name in output.split(b"\0")[:-1]]
        # Git also names a folder that merely holds nothing but ignored paths, and then names those too.
        return {prefix + name for name in set(names) - {name.rpartition(b"/")[0] for name in names}}

    def _walk(
        self,
        prefix: bytes,
        as_before: Callable[[bytes], bool | None] | None,
        listing: Listing,
        ignored: set[bytes],
        repositories: list[bytes],
        folders: list[bytes],
        by_git: set[bytes] | None,
    ) -> list[bytes]:
        """Repositories inside have rules of their own, and are only noted. Returns the folders that need `by_git`."""
        undecided, root, known = [], self._root, as_before or _unknown
        for folder in folders:
            from_thread.check_cancelled()
            try:
                paths, holds_git = self._entries(folder, listing.get(folder[:-1]))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except PermissionError:
                if not folder or known(folder[:-1]) is False:
                    raise
                ignored.add(folder[:-1])
                continue
            if holds_git and folder != prefix:
                repositories.append(folder)
                continue
            verdicts = list(map(known, paths))
            if by_git is None and None in verdicts:
                undecided.append(folder)
                continue
            for path, was in zip(paths, verdicts, strict=True):
                try:
                    listing[path] = status = os.lstat(root + path)
                except (FileNotFoundError, NotADirectoryError):
                    continue
                if path in (by_git or ()) if was is None else was:
                    ignored.add(path)
                elif stat.S_ISDIR(status.st_mode) and root + path not in self._own:
                    folders.append(path + b"/")
            if len(listing) > MAX_PATHS:
                raise TooManyPathsError(f"the workspace has more than {MAX_PATHS} paths")
        return undecided

    def _entries(self, folder: bytes, status: os.stat_result | None) -> tuple[list[bytes], bool]:
        """Its paths but for `.git`, and whether it has that. Only a folder that has changed is read again."""
        if status and (remembered := self._unchanged.get(folder)) and remembered[0] == stamp_of(status):
            return remembered[1], False
        settled = status and settled_version(status)
        names = set(os.listdir(self._root + folder))
        reserved = names & _RESERVED
        names -= {name for name in reserved if is_stub(os.fsdecode(self._root + folder + name))}
        paths = [folder + name for name in names if name != b".git"]
        # A stub can become real without a change to the folder that holds it.
        if status and settled and not reserved:
            self._unchanged[folder] = stamp_of(status), paths
        return paths, b".git" in names


def _unknown(path: bytes) -> None:
    return None
