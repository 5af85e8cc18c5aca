"""Patterns for `read` and `write`."""

import os
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile

from yuuki_runtime.system.places import Places, within

MAX_ALTERNATIVES = 500
# Of all alternatives together, since each is compiled by itself.
MAX_CHARACTERS = 50_000

_MAGIC = re.compile(r"(?:[^*?\[{\\]|\\.)*+[*?\[{]", re.DOTALL)


def path_pattern(path: str, places: Places) -> str:
    """The pattern for just this path."""
    if within(path, places.workspace) and places.workspace in places.roots:
        path = "." + path.removeprefix(places.workspace)
    return literal(path)


def literal(path: str) -> str:
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", path)


def _folded(path: str) -> str:
    """A Mac's disk takes other case, and an accent that is written apart, for the same name."""
    return unicodedata.normalize("NFC", path).casefold()


@lru_cache(maxsize=1024)
def _glob(pattern: str, *, restricts: bool) -> Callable[[str], object]:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | (glob.IGNORECASE if restricts else glob.CASE)
    patterns = [pattern, f"{pattern}/**"]
    longest = re.sub(r"\{([^{}\\]*)\}", lambda group: max(group[1].split(","), key=len), pattern)
    alternatives = max(1, min(MAX_ALTERNATIVES, MAX_CHARACTERS // (len(longest) + 1)))
    try:
        expressions, _ = glob.translate(patterns, flags=flags | glob.BRACE, limit=len(patterns) * alternatives)
        return re.compile("|".join(expressions)).match
    except Exception:  # Too many alternatives, for which wcmatch does not export its error.
        return lambda path: restricts or within(path, pattern)


class PathPattern:
    """It covers what it matches and all below that. One that `restricts` is read as widely as it can be."""

    def __init__(self, text: str, places: Places, *, restricts: bool) -> None:
        self.text, self._restricts, self._workspace = text, restricts, places.workspace
        text = re.sub(r"(?<=.)/+$", "", text.replace("\0", ""))
        self._anywhere = "/" not in text and text not in ("", "~", ".", "..")
        start = places.user_home if re.match(r"~(/|$)", text) else "/" if text.startswith("/") else places.workspace
        names = ["**", text] if self._anywhere else re.sub(r"^~(?=/|$)|/\*\*$", "", text).split("/")
        fixed = list(takewhile(lambda name: not _MAGIC.match(name), names))
        rest = "/".join(names[len(fixed) :])
        base = os.path.normpath(os.path.join(start, *(re.sub(r"(?s)\\(.)", r"\1", name) for name in fixed)))
        self._bases = {base} if text else set()
        # A link in the workspace is the repository's doing, and must not carry a permission elsewhere.
        if text and (restricts or not within(base, places.workspace)):
            self._bases.add(os.path.realpath(base))
        # Where on the disk to look for what it covers.
        self.starts = {os.path.realpath(each) for each in self._bases} if restricts else set()
        self._bases = {_folded(each) for each in self._bases} if restricts else self._bases
        self._rest = _glob(_folded(rest) if restricts else rest, restricts=restricts) if rest else None
        # The pattern as if it were a path, which shows whether it spells out a protected name.
        self.as_path = os.path.join(base, rest) if rest else base

    def may_cover_below(self, folder: str) -> bool:
        folder = _folded(folder) if self._restricts else folder
        return self._anywhere or any(within(folder, base) or within(base, folder) for base in self._bases)

    def covers(self, path: str) -> bool:
        bases = {"/"} if self._anywhere and self._restricts and not within(path, self._workspace) else self._bases
        path = _folded(path) if self._restricts else path
        for base in bases:
            if within(path, base) and (self._rest is None or self._rest(path[len(base) :].lstrip("/"))):
                return True
        return False
