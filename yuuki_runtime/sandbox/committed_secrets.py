"""Learns the values in secret files that git's history holds, so that they are redacted. No mount can hide those."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO

from yuuki_runtime.config.secret_files import MAX_BYTES, learn_text
from yuuki_runtime.system.git import ask_git
from yuuki_runtime.system.key_files import ENDINGS
from yuuki_runtime.system.places import Places

MAX_OLD_VERSIONS = 200
RECENT_COMMITS = 1000
REMEMBERED_REPOSITORIES = 64


@dataclass
class _Searched:
    """How much of a repository's history has been searched for secrets."""

    recent: bool = False
    # With all that they descend from.
    tips: set[str] = field(default_factory=set)


@lru_cache(maxsize=REMEMBERED_REPOSITORIES)
def _searched(top: str) -> _Searched:
    return _Searched()


@lru_cache(maxsize=128)
def learn_committed(top: str, paths: frozenset[str]) -> None:
    """Once is enough: a version that is checked out later is learned from the disk."""
    names = [os.path.relpath(path, top) for path in paths if "\n" not in path]
    for name, content in _contents(top, {f"HEAD:./{name}": name for name in names}):
        learn_text(os.path.basename(name), content.decode(errors="replace"))


def learn_recent_history(top: str, places: Places) -> None:
    """Once, since a script may run git. A version that is committed later is learned from the disk."""
    if not (searched := _searched(top)).recent:
        if commits := (ask_git(top, "rev-list", f"-{RECENT_COMMITS}", "--all", "--reflog") or "").split():
            _learn_versions(top, places, "--no-walk", commits)
        searched.recent = True


def learn_history(top: str, places: Places) -> None:
    """In all commits that have not been searched yet."""
    tips = {*(ask_git(top, "rev-list", "--no-walk", "--all", "--reflog") or "").split()}
    if not tips <= (searched := _searched(top).tips):
        _learn_versions(top, places, "--do-walk", [*tips, *(f"^{tip}" for tip in searched.copy())])
        # Also if git ran out of time, or every later command would wait as long.
        searched |= tips


def _learn_versions(top: str, places: Places, walking: str, commits: list[str]) -> None:
    """Of the secret files that these commits have changed."""
    walk = ("--ignore-missing", walking, "--stdin", "--root", "-m", "--diff-filter=AMT")
    shape = ("--raw", "-z", "--no-abbrev", "--no-renames", "--format=")
    # Given the names as patterns, git would open every folder of every commit.
    log = ask_git(top, "log", *walk, *shape, lines=commits)
    changes = re.findall(r":\d+ 100\d+ \w+ (\w+) \w\0([^\0]+)\0", log or "")
    # A key file is told by its content.
    secret = {x for x in {name for _, name in changes} if x.endswith(ENDINGS) or places.is_secret(f"{top}/{x}")}
    versions = dict([*{blob: name for blob, name in changes if name in secret}.items()][:MAX_OLD_VERSIONS])
    sizes = ask_git(top, "cat-file", "--batch-check", lines=versions) if versions else ""
    small = {x: versions[x] for x, size in re.findall(r"(\w+) blob (\d+)", sizes or "") if int(size) <= MAX_BYTES}
    for name, content in _contents(top, small):
        if places.is_secret(f"{top}/{name}", content):
            learn_text(os.path.basename(name), content.decode(errors="replace"))


def _contents(top: str, names: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    """`names` has each file's name by what git calls its object."""
    answer = BytesIO(os.fsencode((ask_git(top, "cat-file", "--batch", lines=names) or "") if names else ""))
    for name in names.values():
        # Each object follows a line that ends in its size, or in "missing".
        if (size := answer.readline().rstrip().rpartition(b" ")[2]).isdigit():
            yield name, answer.read(int(size) + 1)[:-1]
