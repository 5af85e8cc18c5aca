"""Lets git work in the sandbox, without its hooks and settings being writable or a mask looking like a change."""

import os
import re
import stat
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from yuuki_runtime.sandbox.git_folder import (
    branch_in,
    is_valid_ref,
)
from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.scratch import Scratch
from yuuki_runtime.system.git import ask_git, with_git_setting
from yuuki_runtime.system.places import GIT_CODE_LATER
from yuuki_runtime.system.repository import repository_root
from yuuki_runtime.system.stubs import is_vacant

MAX_FILE_BYTES = 1024 * 1024
# Git stops at a folder in these places. Such a file means the same to it as none.
_NEUTRAL = {"commondir": b"./\n", "config.worktree": b"", "config": b""}
# A mask has the size and the time of its file, so git mostly takes it for unchanged. When git does read one, the
# filter answers with what the index holds.
_MASK_SETTINGS = b"""
[core]
\tcheckStat = minimal
\ttrustctime = false
[filter "yuuki-mask"]
\tclean = git cat-file blob :0:%f
\tsmudge = cat
\trequired = true
"""
# For a git that is run past the wrapper, which cuts this off. Otherwise its switch to a remote's branch would change
# the files, fail to record the upstream, and leave HEAD behind.
NO_UPSTREAMS_MARK = "# Only in the sandbox, where this file is read-only"
_NO_UPSTREAMS = f"{NO_UPSTREAMS_MARK}\n[branch]\n\tautoSetupMerge = false\n".encode()


class Repository(NamedTuple):
    """`own` and `common` are git folders. They differ for a linked worktree."""

    top: str
    own: str
    common: str


def repository_at(top: str) -> Repository | None:
    entry = os.path.join(top, ".git")
    if is_vacant(entry):
        return None
    if os.path.isdir(entry):
        real = os.path.realpath(entry)
        return Repository(top, real, real)
    if not (own := _path_in(entry, rb"\Agitdir: (.+)", top)):
        return None
    # Anyone can write a `.git` file, so the folder that it names has to name it back.
    if _path_in(f"{own}/gitdir", rb"(.+)", own) == entry:
        common = _path_in(f"{own}/commondir", rb"(.+)", own)
        if common and os.path.dirname(own) == f"{common}/worktrees" and os.path.isdir(f"{common}/objects"):
            return Repository(top, own, common)
        return None
    is_submodule = _path_in(f"{own}/config", rb"(?m)^\s*worktree = (.+)", own) == top
    return Repository(top, own, own) if is_submodule else None


def repository_around(folder: str) -> Repository | None:
    """A stub is no repository, so the search goes on above it."""
    top = repository_root(folder, repository_at)
    return repository_at(top) if top else None


def open_for_commits(layout: Layout, repository: Repository) -> None:
    borrowed = repository.own != repository.common and layout.access(repository.common) != "write"
    for folder in dict.fromkeys((repository.common, repository.own)):
        if layout.access(folder) != "write":
            layout.allow(folder, "write")
        is_common = folder == repository.common
        # Submodules and other worktrees keep their settings in the last two.
        for name in (*GIT_CODE_LATER, "modules", "worktrees") if is_common else (*_NEUTRAL, "gitdir", "modules"):
            layout.reserve(folder, name, _NEUTRAL.get(name))
    if borrowed:
        _guard_main_checkout(layout, repository.common)
    hooks = _chosen_hooks_folder(repository)
    if hooks and hooks not in (repository.top, layout.workspace):
        layout.protect(hooks)


def _chosen_hooks_folder(repository: Repository) -> str | None:
    return _path_in(f"{repository.common}/config", rb'(?im)^\s*hooksPath = "?([^"\n]+)', repository.top)


def is_hooks_folder(folder: str) -> bool:
    """Whether git's hooks are kept there, by its settings or by custom. It need not exist."""
    parent, name = os.path.split(folder)
    if name in (".husky", ".githooks") or (name == "hooks" and os.path.isfile(f"{parent}/HEAD")):
        return True
    repository = repository_around(folder)
    # The top of a checkout holds ordinary files too, which are written unasked.
    return repository is not None and folder != repository.top and folder == _chosen_hooks_folder(repository)


def _guard_main_checkout(layout: Layout, common: str) -> None:
    for name in "HEAD", "index":
        layout.protect(f"{common}/{name}")
    if branch := branch_in(read_small(f"{common}/HEAD") or b""):
        tip = read_small(f"{common}/{branch}") or (ask_git(common, "rev-parse", "--verify", branch) or "").encode()
        # A file would outrank the packed ref, so one with the same value takes its place.
        if is_valid_ref(tip) and os.path.isdir(os.path.dirname(f"{common}/{branch}")):
            layout.reserve(common, branch, tip)


def tracked_among(repository: Repository, paths: list[str]) -> frozenset[str]:
    """All of them, if git does not tell."""
    try:
        index = os.stat(f"{repository.own}/index")
    except OSError:
        return frozenset()
    return _tracked_among(repository.top, tuple(paths), (index.st_ino, index.st_mtime_ns))


@lru_cache(maxsize=16)
def _tracked_among(top: str, paths: tuple[str, ...], index_version: object) -> frozenset[str]:
    listing = ask_git(top, "--literal-pathspecs", "ls-files", "-z", "--", *paths)
    return frozenset(paths if listing is None else (f"{top}/{name}" for name in listing.split("\0")))


def ignore_patterns(top: str, paths: list[str], suffix: str = "") -> bytes:
    patterns = (re.sub(r'[\s\\*?\[\]"]', "?", path[len(top) :].lstrip("/")) for path in paths)
    return os.fsencode("".join(f"\n/{pattern}{suffix}" for pattern in patterns) + "\n")


def also_ignoring(patterns: bytes, layout: Layout, scratch: Scratch, env: Mapping[str, str]) -> dict[str, str]:
    """Variables that replace the user's own list of ignored files with a longer one."""
    default = f"{env.get('XDG_CONFIG_HOME') or env.get('HOME', '') + '/.config'}/git/ignore"
    named = (ask_git(layout.workspace, "config", "--path", "core.excludesFile") or "").removesuffix("\n")
    own = os.path.realpath(os.path.join(layout.workspace, named or default))
    file = scratch.file(layout, ((layout.is_visible(own) and read_small(own)) or b"") + patterns)
    layout.rules[file] = "read"
    return with_git_setting(env, "core.excludesFile", file)


def conceal(layout: Layout, scratch: Scratch, repository: Repository, stubs: list[str], masks: list[str]) -> None:
    """Show git copies of its own files, with lines added that make it pass over what the sandbox has put there."""

    def amend(path: str, addition: bytes) -> None:
        original = read_small(path)
        if os.access(info if os.path.exists(info) else repository.common, os.W_OK):
            if original is None and os.path.lexists(path):
                return
            layout.stubs |= {info: None, path: b""}
        elif original is None:
            return
        layout.rules[path], layout.sources[path] = "read", scratch.file(layout, (original or b"") + addition)

    info = f"{repository.common}/info"
    if not layout.is_visible(info) or os.path.islink(info) or os.path.isfile(info):
        return
    if stubs or masks:
        amend(f"{info}/exclude", ignore_patterns(repository.top, stubs + masks))
    if masks:
        amend(f"{info}/attributes", ignore_patterns(repository.top, masks, " filter=yuuki-mask"))
    settings = f"{repository.common}/config"
    if (masks or layout.access(repository.common) == "write") and (content := read_small(settings)) is not None:
        layout.rules[settings] = "read"
        layout.sources[settings] = show_settings(layout, scratch, repository.common, content, masks=bool(masks))


def show_settings(layout: Layout, scratch: Scratch, common: str, content: bytes, *, masks: bool) -> str:
    """The file that commands see as a repository's settings. Those that are running see this content too."""
    shown = content + _MASK_SETTINGS * masks + b"\n" + _NO_UPSTREAMS
    return scratch.changing_file(layout, f"{masks} {common}", shown)


def _path_in(file: str, pattern: bytes, base: str) -> str | None:
    found = re.search(pattern, read_small(file) or b"")
    if not found or b"\0" in found[1]:
        return None
    return os.path.realpath(os.path.join(base, os.fsdecode(found[1].strip())))


def read_small(path: str) -> bytes | None:
    """A command may have put anything there: a link to a secret, a pipe, a huge file."""
    try:
        info = os.lstat(path)
        if not stat.S_ISREG(info.st_mode) or info.st_size > MAX_FILE_BYTES:
            return None
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(MAX_FILE_BYTES)
    except OSError:
        return None
