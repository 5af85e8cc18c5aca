"""Other agents' ignore files. As in those agents, they keep paths from the file tools and do not bind commands."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from pathspec import GitIgnoreSpec

from yuuki_runtime.config.files import current_version, read_bytes, text_of
from yuuki_runtime.language import N_
from yuuki_runtime.policy.rules import Rule, folded
from yuuki_runtime.system.places import within

if TYPE_CHECKING:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern
    from pathspec.util import CheckResult

MAX_BYTES = 256 * 1024
REMEMBERED_PATHS = 2500
# People hide one agent's set-up from another, which is no reason to hide it from its reader.
_SET_UP = {".claude", ".yuuki", ".agents", "agents.md", "agents.override.md", "claude.md", "claude.local.md"}


class IgnoreFile(NamedTuple):
    path: str
    # Where its patterns start: its own folder, and that folder's twin if there is a worktree.
    folders: Sequence[str]
    lines: Sequence[str]
    check: "Callable[[str], CheckResult[str]]"
    left_out: Sequence[str]

    def rule_for(self, path: str) -> Rule | None:
        path = folded(path) + "/" * os.path.isdir(path)
        for folder in map(folded, self.folders):
            below = path[len(folder) :].lstrip("/")
            if below and within(path, folder) and _SET_UP.isdisjoint(below.split("/")):
                found = self.check(below)
                if found.include and found.index is not None:
                    return Rule("ignored", self.lines[found.index], self.path, self.lines[found.index])
        return None


def read_ignore_file(path: str, folders: tuple[str, ...]) -> IgnoreFile:
    """Raises `UnusableError`."""
    return _read(path, current_version(path, MAX_BYTES), folders)


@lru_cache(maxsize=32)
def _read(path: str, version: object, folders: tuple[str, ...]) -> IgnoreFile:
    patterns: list[GitIgnoreSpecPattern] = []
    lines, left_out = [], []
    for number, line in enumerate(text_of(read_bytes(path)).split("\n"), 1):
        if line.strip() and not line.startswith("#"):
            try:
                patterns += GitIgnoreSpec.from_lines([folded(line)]).patterns
                lines.append(line.strip())
            except Exception:  # A bad range in brackets raises the error of `re`, and the rest pathspec's own.
                left_out.append(N_("Line {number} is not a valid pattern.").format(number=number))
    if os.path.basename(path) == ".aiexclude" and not lines:
        left_out.append(N_("It has no pattern. Gemini may take that for every file, but Yuuki does not."))
    # Every pattern is tried on a path, and each search asks about much the same paths.
    check = lru_cache(REMEMBERED_PATHS)(GitIgnoreSpec(patterns).check_file)
    return IgnoreFile(path, folders, lines, check, left_out)
