"""What a git command that is not read-only plainly does. This only ever makes a verdict stricter, so it may guess."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

# Subcommand: what its arguments, each after a space, must hold. Commits that a reflog still names are not discarded.
_DISCARDS = {
    "branch": r" (-[a-zA-Z]*[DMCf]|--force)",
    "tag": r" (-(?=[a-zA-Z]*[df])[a-zA-Z]*+|--delete|--force)( |$)",
    "stash": r"^ (drop|clear)( |$)",
    "reflog": r"^ (expire|delete|drop)( |$)",
    "gc": r" --prune=(?!never)",
    "repack": r" -([b-zA-Z]*+a[a-zA-Z]* ?-?d|[a-ce-zA-Z]*+d[a-zA-Z]* ?-?a)",
    "push": r" (-[a-zA-Z]*[df]|--force|--delete|--mirror|--prune|[+:])",
    **dict.fromkeys(("update-ref", "prune", "filter-branch", "filter-repo"), ""),
}
# These do half of their work before they find the settings read-only.
_SETS = {
    "branch": r" (-[a-zA-Z]*[mMcCut]|--move|--copy|--track|--set-upstream|--unset-upstream)",
    **dict.fromkeys(("switch", "checkout"), r" (-t|--track)"),
}
# Subcommand: the commits between which it changes files, given a revision.
_MOVES = {
    **dict.fromkeys(("switch", "checkout", "rebase", "reset"), "HEAD..{}"),
    "merge": "HEAD...{}",
    **dict.fromkeys(("cherry-pick", "revert"), "{}^!"),
}
_PATCH = r" (-[a-zA-Z]*[puUL]|-c\b|--cc|--patch|--unified|--word-diff|--color-words)"
_PRINTS = {
    **dict.fromkeys(("log", "whatchanged", "reflog", "stash", "diff-tree", "diff-index", "diff-files"), _PATCH),
    **dict.fromkeys(("show", "diff"), rf"{_PATCH}|^(?!.* (--(short|num)?stat|--name-|--quiet|--no-patch|-s\b))"),
    **dict.fromkeys(("archive", "format-patch", "fast-export", "bundle", "cat-file", "grep", "range-diff"), ""),
    **dict.fromkeys(("checkout-index", "unpack-file"), ""),
}
_TAKE_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


class GitCall(NamedTuple):
    folder: str
    name: str
    arguments: tuple[str, ...]

    @classmethod
    def of(cls, arguments: Sequence[str], folder: str) -> "GitCall":
        rest = list(arguments)
        while rest and rest[0].startswith("-"):
            if (option := rest.pop(0)) in _TAKE_A_VALUE and rest:
                value = rest.pop(0)
                folder = os.path.join(folder, value) if option == "-C" else folder
        return cls(folder, "".join(rest[:1]), tuple(rest[1:]))

    @property
    def discards_history(self) -> bool:
        return self._fits(_DISCARDS)

    @property
    def changes_settings(self) -> bool:
        return self._fits(_SETS)

    @property
    def prints_files(self) -> bool:
        return self._fits(_PRINTS)

    def moves(self) -> list[str]:
        """Arguments for `git diff`, to list the files that it would replace. Some may name no revision."""
        paths_only = "--" in self.arguments[:-1] or (self.name == "reset" and "--hard" not in self.arguments)
        if self.name not in _MOVES or paths_only:
            return []
        words = [word for word in self.arguments if word == "-" or not word.startswith("-")][-2:]
        revisions = ["@{-1}" if word == "-" else word for word in words]
        if self.name in ("switch", "checkout") and self.arguments[:1] == (*words,):
            revisions += [f"origin/{word}" for word in words]
        return [_MOVES[self.name].format(revision) for revision in revisions]

    def _fits(self, table: dict[str, str]) -> bool:
        # A word with a space in it is a message.
        text = "".join(f" {word}" for word in self.arguments if " " not in word)
        return self.name in table and re.search(table[self.name], text) is not None
