"""The paths that a person may mean by a few letters. This blocks."""

import heapq
import re
import time
import unicodedata
from functools import lru_cache
from itertools import islice

from yuuki_runtime.tools.search.walk import Tree

MAX_PATHS = 100_000
WALK_SECONDS = 2
# Each key that is typed asks again.
FRESH_SECONDS = 3


def best_paths(folder: str, query: str, limit: int) -> tuple[list[str], bool]:
    """From `folder`, best first, and whether there may be others."""
    paths, cut_short = _listing(folder, time.monotonic() // FRESH_SECONDS)
    wanted = _folded(query.strip().removeprefix("./"))
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted))).match

    def rank(entry: tuple[str, str]) -> tuple[object, ...]:
        path, name = entry[0], entry[0].rpartition("/")[2]
        fits = name.startswith(wanted), wanted in name, wanted in path, bool(in_order(name))
        return *(not fit for fit in fits), path.startswith("."), path.count("/"), len(path), path

    matching = [entry for entry in paths if in_order(entry[0])]
    return [path for _, path in heapq.nsmallest(limit, matching, rank)], cut_short or len(matching) > limit


def forget_listing() -> None:
    _listing.cache_clear()


@lru_cache(maxsize=1)
def _listing(folder: str, period: float) -> tuple[list[tuple[str, str]], bool]:
    start, deadline, paths = len(folder.rstrip("/")) + 1, time.monotonic() + WALK_SECONDS, []
    for path in islice(Tree(folder, None, False).below(folder), MAX_PATHS):
        paths.append((_folded(path[start:]), path[start:]))
        if time.monotonic() > deadline:
            return paths, True
    return paths, len(paths) == MAX_PATHS


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
