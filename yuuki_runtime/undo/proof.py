"""Tells a command's own changes from those that someone else made while it ran. Everything here blocks."""

import filecmp
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec

from yuuki_runtime.sandbox.repositories import repository_around
from yuuki_runtime.store.undo import State
from yuuki_runtime.system.git import ask_git
from yuuki_runtime.system.spelling import folded
from yuuki_runtime.system.tracing import TraceAnswer, is_traced, stamp_of, status_of
from yuuki_runtime.undo.states import ABSENT, RESTORABLE, identity_in
from yuuki_runtime.undo.words import Words, identity

# What a formatter may add or take away.
_LAYOUT = b" \t\r\n\"'(),;\\"


class Evidence(msgspec.Struct, omit_defaults=True):
    """What is known of a command. Its step holds this until the changes have been looked for."""

    words: Words = msgspec.field(default_factory=Words)
    # The commits of HEAD and of the newest stash, for a command that checks files out.
    head: str = ""
    stash: str = ""
    refs: bytes = b""
    staged: bytes = b""
    # Added once the command has ended, so that they outlast a kill or a cancel during the search for its changes.
    trace: TraceAnswer | None = None
    went_outside: bool = False


def evidence_of(words: Words, workspace: str, since: int) -> Evidence:
    """After the snapshot, which began at `since`."""
    words.look_again(since)

    def commit(name: str) -> str:
        return (ask_git(workspace, "rev-parse", "-q", "--verify", name) or "").strip() if words.checks_out else ""

    return Evidence(words, commit("HEAD"), commit("refs/stash"), _refs_of(workspace), _staged_in(workspace))


def _staged_in(workspace: str) -> bytes:
    """Changes with what is staged, but not when git only refreshes its index. Empty if that is not known."""
    if not (repository := repository_around(workspace)):
        return b""
    index = status_of(f"{repository.own}/index")
    # Not its change time, which moves whenever the copy of the history links to it.
    return _staged_as_of(workspace, stamp_of(index))


@lru_cache(16)
def _staged_as_of(workspace: str, _index_version: int) -> bytes:
    """Git is asked only once for each version of the index."""
    listing = ask_git(workspace, "ls-files", "-z", "--stage", "--", ":/")
    return b"" if listing is None else hashlib.sha256(os.fsencode(listing)).digest()


def _refs_of(workspace: str) -> bytes:
    """Changes when HEAD, a branch, a tag or the stash moves."""
    if not (repository := repository_around(workspace)):
        return b""
    common, digest = repository.common, hashlib.sha256()
    tops = (f"{common}/refs/heads", f"{common}/refs/tags")
    loose = sorted(f"{folder}/{name}" for top in tops for folder, _, names in os.walk(top) for name in names)
    for path in (f"{repository.own}/HEAD", f"{common}/refs/stash", f"{common}/reftable/tables.list", *loose):
        with suppress(OSError):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    digest.update(os.fsencode(path) + file.read(4096))
    packed = status_of(f"{common}/packed-refs")
    return digest.digest() + str(packed.st_size if packed else 0).encode()


class Proof:
    """For one command, which ran no later than `until`. `load` gives a saved content by its digest."""

    def __init__(
        self, workspace: str, evidence: Evidence, until: int, trace: TraceAnswer | None, load: Callable[[bytes], bytes]
    ) -> None:
        self._workspace, self._root = workspace, os.fsencode(workspace)
        self._evidence, self._words = evidence, evidence.words
        self._until, self._load = until, load
        self._traced, self._all_traced = trace[:2] if trace else ({}, False)
        self._lost: list[tuple[bytes, State]] = []
        # The identities of the changed files without a copy, as they are now.
        self.arrived: set[bytes] = set()
        # The files that the command has changed, each with its digest before and after.
        self.rewritten: dict[bytes, tuple[bytes, bytes]] = {}

    def is_certain(self, path: bytes, old: State, new: State, status: os.stat_result | None) -> bool:
        certain = self._is_own(path, old, new, status)
        if certain and old.kind == new.kind == "file":
            self.rewritten[path] = old.digest, new.digest
        # Without a trace, nothing shows that it was a script that removed a file.
        removed = new == ABSENT and old.kind not in RESTORABLE and (certain or not self._all_traced)
        overwritten = certain and old.kind in ("ignored", "large") and new != ABSENT and not path.endswith(b".log")
        if removed or overwritten:
            self._lost.append((path, old))
        if known_as := identity_in(new):
            self.arrived.add(known_as)
        return certain

    def is_foreign(self, path: bytes) -> bool:
        """Whether a complete trace shows that the command touched neither the path nor anything in it."""
        return self._all_traced and is_traced(path) and os.path.join(self._root, path) not in self._touched

    def git_changed(self) -> bool:
        facts = (self._evidence.refs, _refs_of), (self._evidence.staged, _staged_in)
        return any(before and before != now(self._workspace) for before, now in facts)

    def lost(self, has_spare: Callable[[bytes], bool]) -> list[str]:
        """Once all changes have been judged: the files that the command destroyed, and of which there is no copy."""
        lost = ((path, identity_in(old)) for path, old in self._lost)
        return sorted(os.fsdecode(path) for path, x in lost if x not in self.arrived and not has_spare(x))

    def _is_own(self, path: bytes, old: State, new: State, status: os.stat_result | None) -> bool:
        whole = os.path.join(self._root, path)
        if whole in self._traced or (self._all_traced and is_traced(path)):
            return self._traced.get(whole) == (old != ABSENT, stamp_of(status))
        try:
            return self._in_time(whole, new, status) and self._fits_words(path, whole, old, new, status)
        except OSError:
            return False

    def _in_time(self, path: bytes, new: State, status: os.stat_result | None) -> bool:
        """A folder's time moves with its entries, and says nothing.

        A removal has no time of its own. Unless the words ask for it, it goes by the time of the folder above.
        """
        if status is None and self._is_removed_by_words(path):
            return True
        status = status or next(filter(None, map(status_of, _upwards(path))))
        return new.kind == "folder" or status.st_ctime_ns <= self._until

    def _is_removed_by_words(self, path: bytes) -> bool:
        """A folder that is still there shows that its removal never ran to the end."""
        removals = ((top, self._words.removed[top]) for top in _upwards(path) if top in self._words.removed)
        name = os.path.basename(path)
        return any(
            any(fnmatchcase(name, x) for x in patterns) if patterns else not os.path.lexists(top)
            for top, patterns in removals
        )

    def _fits_words(self, path: bytes, whole: bytes, old: State, new: State, status: os.stat_result | None) -> bool:
        words, above = self._words, list(_upwards(whole))
        if whole in words.named:
            # Where the disk ignores case, a new spelling seems to be there before the old one is moved away.
            respelled = old == ABSENT and any(x != whole and _alike(x, whole) for x in words.removed)
            return respelled or words.named[whole] == (old != ABSENT)
        if status is None:
            name = os.path.basename(whole)
            removals = (words.removed[top] for top in above[1:] if top in words.removed)
            if any(not patterns or any(fnmatchcase(name, x) for x in patterns) for patterns in removals):
                return True
            if words.cleaned.intersection(above) and self._index and path not in self._index:
                return True
            return words.checks_out and bool(self._index) and path in self._head and path not in self._index
        if words.moved.get(whole) == identity(status):
            return True
        if any(_is_copy(whole, words.copied[top] + whole[len(top) :]) for top in above if top in words.copied):
            return True
        if words.modes.intersection(above) and old._replace(mode=new.mode) == new:
            return True
        if new.kind == "folder":
            return old == ABSENT and (whole in self._parents or (words.checks_out and path in self._index))
        if old.kind == new.kind == "file" and any(whole.endswith((*words.formatted.get(x, ()),)) for x in above):
            now = _content(whole, new)
            if now is not None and now.translate(None, _LAYOUT) == self._load(old.digest).translate(None, _LAYOUT):
                return True
        return words.checks_out and self._is_from_git(path, whole, new)

    def _is_from_git(self, path: bytes, whole: bytes, new: State) -> bool:
        if (data := _content(whole, new)) is None:
            return False
        blob = b"blob %d\0%b" % (len(data), data)
        names = filter(None, (self._index.get(path), self._stash.get(path)))
        return any(hashlib.new("sha1" if len(name) == 40 else "sha256", blob).hexdigest() == name for name in names)

    @cached_property
    def _touched(self) -> set[bytes]:
        return {*self._traced, *(x for folder in set(map(os.path.dirname, self._traced)) for x in _upwards(folder))}

    @cached_property
    def _parents(self) -> set[bytes]:
        return {folder for path in self._words.named for folder in _upwards(path)}

    @cached_property
    def _index(self) -> dict[bytes, str]:
        return self._listed(1, "ls-files", "-z", "--stage")

    @cached_property
    def _head(self) -> dict[bytes, str]:
        return self._listed(2, "ls-tree", "-rz", self._evidence.head) if self._evidence.head else {}

    @cached_property
    def _stash(self) -> dict[bytes, str]:
        return self._listed(2, "ls-tree", "-rz", self._evidence.stash) if self._evidence.stash else {}

    def _listed(self, column: int, *arguments: str) -> dict[bytes, str]:
        """Each file's blob, and an empty name for each folder."""
        rows = (row.partition("\t") for row in (ask_git(self._workspace, *arguments) or "").split("\0") if row)
        files = {os.fsencode(path): facts.split()[column] for facts, _, path in rows}
        return {folder: "" for each in set(map(os.path.dirname, files)) for folder in _upwards(each)} | files


def _alike(one: bytes, other: bytes) -> bool:
    return folded(os.fsdecode(one)) == folded(os.fsdecode(other))


def _upwards(path: bytes) -> Iterator[bytes]:
    """The path, and then each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


def _content(path: bytes, state: State) -> bytes | None:
    """None unless it is still what the snapshot saw."""
    if state.kind not in ("file", "link"):
        return None
    data = os.readlink(path) if state.kind == "link" else Path(os.fsdecode(path)).read_bytes()
    return data if hashlib.sha256(data).digest() == state.digest else None


def _is_copy(path: bytes, source: bytes) -> bool:
    if os.path.islink(path):
        return os.path.islink(source) and os.readlink(path) == os.readlink(source)
    if os.path.isdir(path):
        return os.path.isdir(source)
    return os.path.exists(source) and filecmp.cmp(path, source, shallow=False)
