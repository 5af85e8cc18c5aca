"""The worker process. It imports little, to start fast. A failure's reason is one that the model can act on."""

import marshal
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from io import BufferedWriter
from itertools import chain, cycle, islice

from yuuki_runtime.system.answering import answer_requests
from yuuki_runtime.tools.search.scanner import MAX_RESULTS, Hit, Scanner
from yuuki_runtime.tools.search.walk import Tree

# Importing `typing` would slow the start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


BATCH_PATHS = 200
# The policy takes a few microseconds to judge a path, which for a larger tree would rival the search.
MAX_REPORTED_PATHS = 2000

# Each part reads the ignore files above it again, so there should be neither too few nor too many.
ENOUGH_FOLDERS, MAX_FOLDERS = 32, 1000
MAX_SPLIT_DEPTH = 5
MAX_SPLIT_ENTRIES = 5000
FORKS = min(os.cpu_count() or 1, 8)
# An escape, a choice, an anchor, a repeated wildcard or set, a special group, a named or ranged set, or a count.
_MEANT_AS_REGEX = r"[\\|]|^\^|\$$|[].][*+?]|\(\?|\[[:^]|\[\w-\w|\{\d"


def main() -> None:
    answer_requests(_answer)


def _answer(root: bytes, glob: tuple[str, bool, bool] | None, include_ignored: bool, query: "Any") -> object:
    tree = Tree(os.fsdecode(root), glob, include_ignored)
    paths = tree.matching(tree.below(tree.root)) if os.path.isdir(root) else iter([tree.root])
    answer = find(tree) if query is None else search(paths, *query)
    return answer, tree.skipped


def find(tree: Tree) -> tuple[list[bytes], bool]:
    """The first paths in order, without folders, and whether there are more."""
    paths = _find_in_parallel(tree) if os.path.isdir(tree.root) else [tree.root]
    return [path.encode(errors="surrogateescape") for path in paths[:MAX_RESULTS]], len(paths) > MAX_RESULTS


def search(
    paths: Iterator[str], pattern: str, ignore_case: bool, wanted: int, *options: "Any"
) -> tuple[list[Hit], int, bool, list[bytes] | None]:
    """The first hits in order, the number of binary files, whether the pattern was taken as plain text, and every file
    in reach unless they are too many. The `options` are those of a `Scanner`."""
    compiled = _compile(pattern, re.IGNORECASE if ignore_case else 0)
    scanner, as_text = Scanner(compiled, wanted, *options), compiled.pattern != pattern
    first = list(islice(paths, MAX_REPORTED_PATHS + 1))
    if len(first) <= MAX_REPORTED_PATHS:
        files = sorted(os.fsencode(path) for path in first if not os.path.isdir(path))
        scanner.scan(files)
        return scanner.hits(), scanner.binaries, as_text, files
    hits, binaries = _scan_in_parallel(scanner, chain(first, paths))
    return hits[:wanted], binaries, as_text, None


def _compile(pattern: str, flags: int) -> re.Pattern[str]:
    # Python only warns of [[:alpha:]], and then matches something else.
    warnings.simplefilter("error", FutureWarning)
    try:
        return re.compile(pattern, flags)
    except (re.error, FutureWarning, OverflowError, RecursionError) as error:
        if not re.search(_MEANT_AS_REGEX, pattern):
            return re.compile(re.escape(pattern), flags)
        sys.exit(f"The pattern is not a valid Python regular expression: {error}. Escape literal punctuation with \\.")


def _scan_in_parallel(scanner: Scanner, paths: Iterator[str]) -> tuple[list[Hit], int]:
    """This process goes on walking while its forks scan."""
    scanners = [_fork_scanner(scanner) for _ in range(FORKS)]
    for requests, _ in cycle(scanners):
        if not (batch := "\0".join(islice(paths, BATCH_PATHS))):
            break
        marshal.dump(os.fsencode(batch), requests)
        requests.flush()
    for requests, _ in scanners:
        with requests:
            marshal.dump(b"", requests)
    answers = [answer() for _, answer in scanners]
    return sorted(hit for hits, _ in answers for hit in hits), sum(binaries for _, binaries in answers)


def _fork_scanner(scanner: Scanner) -> tuple[BufferedWriter, Callable[[], tuple[list[Hit], int]]]:
    reading, writing = os.pipe()

    def scan() -> tuple[list[Hit], int]:
        with open(reading, "rb") as requests:
            while batch := marshal.load(requests):
                scanner.scan(batch.split(b"\0"))
        return scanner.hits(), scanner.binaries

    answer = _fork(scan)
    os.close(reading)
    return open(writing, "wb"), answer


def _find_in_parallel(tree: Tree) -> list[str]:
    """One more than `MAX_RESULTS` at most, which shows that there are more.

    Forks take the parts of the tree in order of path, so that they can stop at the limit.
    """
    above, folders = _split(tree)
    # A part's number is one byte, so that the whole queue fits into the pipe and no read can tear an entry.
    size = len(folders) // 256 + 1
    parts = [folders[start : start + size] for start in range(0, len(folders), size)]
    queue, filling = os.pipe()
    os.write(filling, bytes(range(len(parts))))
    os.close(filling)

    def take_parts() -> tuple[list[str], int]:
        found, skipped_before = list[str](), tree.skipped
        while len(found) <= MAX_RESULTS and (number := os.read(queue, 1)):
            found += _first_files(tree.matching(_walk(tree, parts[number[0]])))
        # Whatever nobody has taken yet comes too late.
        os.read(queue, 256)
        return found, tree.skipped - skipped_before

    answers = [_fork(take_parts) for _ in range(FORKS - 1 if len(folders) >= ENOUGH_FOLDERS else 0)]
    found = take_parts()[0] + _first_files(tree.matching(above))
    for theirs, skipped in (answer() for answer in answers):
        found += theirs
        tree.skipped += skipped
    os.close(queue)
    return sorted(found)[: MAX_RESULTS + 1]


def _split(tree: Tree) -> tuple[list[str], list[str]]:
    """The entries of the top levels, and the folders below which all others are, in the order of their contents."""
    above, folders = list[str](), [tree.root]
    for _ in range(MAX_SPLIT_DEPTH):
        skipped_before = tree.skipped
        level = list(islice(_walk(tree, folders, 1), MAX_SPLIT_ENTRIES))
        deeper = [path for path in level if os.path.isdir(path) and not os.path.islink(path)]
        if len(level) == MAX_SPLIT_ENTRIES or len(deeper) > MAX_FOLDERS:
            tree.skipped = skipped_before
            break
        above, folders = above + level, deeper
        if len(folders) >= ENOUGH_FOLDERS:
            break
    return above, sorted(folders, key=lambda folder: f"{folder}/")


def _walk(tree: Tree, folders: list[str], depth: int | None = None) -> Iterator[str]:
    return chain.from_iterable(tree.below(folder, depth) for folder in folders)


def _first_files(paths: Iterable[str]) -> list[str]:
    kept, rest = list[str](), iter(paths)
    while batch := list(islice(rest, 20 * MAX_RESULTS)):
        # Sorting first spares a look at all the paths that come too late anyway.
        kept = list(islice((path for path in sorted(kept + batch) if not os.path.isdir(path)), MAX_RESULTS + 1))
    return kept


def _fork(work: Callable[[], "Any"]) -> Callable[[], "Any"]:
    """Starts `work` in a fork. The function returned waits for its answer, and raises `EOFError` if there is none."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            with open(writing, "wb") as pipe:
                marshal.dump(work(), pipe)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(0)
    os.close(writing)

    def answer() -> "Any":
        with open(reading, "rb") as pipe:
            data = pipe.read()
        os.waitpid(pid, 0)
        return marshal.loads(data)

    return answer
