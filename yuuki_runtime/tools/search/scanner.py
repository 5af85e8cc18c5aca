"""Finds the matching lines of files, in bounded memory. Runs in the worker."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from yuuki_runtime.tools.search.literals import Literals

MAX_RESULTS = 10_000
CHUNK_BYTES = 64 * 1024
# A longer line is searched in pieces.
MAX_LINE_BYTES = 16 * 1024 * 1024
_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

# A path, a line's number, a piece of it, where in the line that piece begins, and where the part to show does.
# Last come the starts of the lines around the file's hits, by number.
Hit = tuple[bytes, int, str, int, int, dict[int, str]]


class Scanner:
    """Keeps the first `wanted` hits in order of path and line, whatever order the files come in."""

    def __init__(
        self, pattern: re.Pattern[str], wanted: int, per_file: int, context: int, codec: str, shown: int, margin: int
    ) -> None:
        self._wanted, self._per_file, self._context = wanted, per_file, context
        self._shown, self._margin = shown, margin
        self._codec = codec
        self._search = pattern.search
        self._literals = Literals(pattern)
        self._hits: list[Hit] = []
        self._last_wanted: bytes | None = None
        self._regular_files = lru_cache(maxsize=32)(_regular_files)
        self.binaries = 0

    def hits(self) -> list[Hit]:
        return sorted(self._hits)[: self._wanted]

    def scan(self, paths: Iterable[bytes]) -> None:
        for path in paths:
            folder, _, name = path.rpartition(b"/")
            if (self._last_wanted and path > self._last_wanted) or name not in self._regular_files(folder):
                continue
            try:
                descriptor = os.open(path, _OPEN)
                try:
                    self._scan_file(path, descriptor)
                finally:
                    os.close(descriptor)
            except OSError:
                continue
            if len(self._hits) >= self._wanted * (2 if self._last_wanted else 1):
                self._hits = self.hits()
                self._last_wanted = self._hits[-1][0]

    def _scan_file(self, path: bytes, descriptor: int) -> None:
        data, number, before = os.read(descriptor, CHUNK_BYTES), 1, len(self._hits)
        at_end, full = len(data) < CHUNK_BYTES, before + self._per_file
        around: dict[int, str] = {}
        earlier: list[bytes] = []
        # The lines of context that are still to be taken.
        due: set[int] = set()
        while b"\0" not in data:
            cut = len(data) if at_end else data.rfind(b"\n") + 1 or (len(data) if len(data) > MAX_LINE_BYTES else 0)
            chunk = data[:cut]
            for index, line in self._candidates(chunk):
                if len(self._hits) == full:
                    break
                if match := self._search(line := line.removesuffix("\r")):
                    self._hits.append((path, number + index, *self._piece(line, match.start()), around))
                    if self._context:
                        due.update(range(number + index - self._context, number + index + self._context + 1))
            if due and chunk:
                for at, raw in enumerate(earlier + chunk.removesuffix(b"\n").split(b"\n"), number - len(earlier)):
                    if at in due and at not in around:
                        text = raw.decode(self._codec, "replace").removeprefix("\ufeff").removesuffix("\r")
                        around[at] = self._piece(text, 0)[0]
                due = {later for later in due if later > at}
            if at_end or (len(self._hits) == full and not due):
                return
            if self._context:
                earlier = (earlier + chunk.rsplit(b"\n", self._context + 1)[:-1])[-self._context :]
            number += chunk.count(b"\n")
            # Doubling keeps the work on a very long line linear.
            more = os.read(descriptor, max(CHUNK_BYTES, len(data) - cut))
            data, at_end = data[cut:] + more, not more
        self.binaries += 1
        del self._hits[before:]

    def _piece(self, line: str, at: int) -> tuple[str, int, int]:
        """With a margin, since only the runtime knows the keys that a cut must avoid."""
        start = max(0, at - self._shown // 3) if len(line) > self._shown else 0
        base = max(0, start - self._margin)
        return line[base : start + self._shown + self._margin + 1], base, start

    def _candidates(self, data: bytes) -> Iterable[tuple[int, str]]:
        """The lines that could match, each with its index."""
        haystack, choices = self._literals.clues(data) if self._codec == "utf-8" else (data, [])
        if not choices:
            text = data.decode(self._codec, "replace").removeprefix("\ufeff")
            return enumerate(text.removesuffix("\n").split("\n") if text else ())
        starts = set()
        for choice in choices:
            at = haystack.find(choice)
            while at >= 0:
                starts.add(data.rfind(b"\n", 0, at) + 1)
                at = haystack.find(choice, data.find(b"\n", at) + 1 or len(data))
        return _lines_at(data, sorted(starts)) if starts else ()


def _lines_at(data: bytes, starts: list[int]) -> Iterator[tuple[int, str]]:
    index = counted = 0
    for start in starts:
        index, counted = index + data.count(b"\n", counted, start), start
        end = data.find(b"\n", start)
        yield index, data[start : end if end >= 0 else None].decode(errors="replace").removeprefix("\ufeff")


def _regular_files(folder: bytes) -> set[bytes]:
    """Cheaper than asking about each file. Merely opening a pipe or a device can have effects."""
    try:
        with os.scandir(folder or b"/") as entries:
            return {entry.name for entry in entries if entry.is_file(follow_symlinks=False)}
    except OSError:
        return set()
