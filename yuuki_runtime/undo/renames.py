"""Finds what was renamed: both names go back together, and what has no copy is moved. Everything here blocks."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise

from yuuki_runtime.store.undo import Change, State
from yuuki_runtime.system.regenerable import is_regenerable
from yuuki_runtime.system.spelling import Spellings
from yuuki_runtime.undo import states
from yuuki_runtime.undo.history import FileHistory, is_certain
from yuuki_runtime.undo.states import ABSENT, RESTORABLE, same, same_file

EMPTY_DIGEST = hashlib.sha256(b"").digest()


def is_at(path: str, state: State) -> bool:
    """Whether the file that an uncopied `state` stands for is at `path`, unchanged. It is never opened."""
    try:
        return states.is_direct(path) and same_file(states.uncopied(state.kind, os.lstat(path)), state)
    except OSError:
        return False


def renamed_files(history: FileHistory, spellings: Spellings) -> dict[str, str]:
    """From each old name that can be used again to the name that its file has now."""
    vanished = {
        states.identity_in(chain[0].old): path
        for path, chain in history.chains.items()
        if chain[0].old.kind not in RESTORABLE and _can_be_freed(path, chain, spellings)
    }
    found = {}
    for path, chain in history.chains.items() if vanished else ():
        # A folder is known only by its inode, which a new one may have been given.
        if chain[0].old.kind not in RESTORABLE or os.path.isdir(path) or spellings.is_alias(path):
            continue
        with suppress(OSError):
            old = vanished.get(states.identity_in(states.uncopied("", os.lstat(path))))
            if old and is_unbroken(chain) and chain[0].old.kind != "folder" and is_at(path, history.chains[old][0].old):
                found[old] = path
    return found


def _can_be_freed(path: str, chain: list[Change], spellings: Spellings) -> bool:
    """Nothing is there, or a file of the agent's that the rewind can save."""
    if not os.path.lexists(path) or spellings.is_alias(path):
        return True
    latest = chain[-1].new
    return latest.kind == "file" and is_certain(chain) and is_unbroken(chain) and same(states.look(path), latest)


def is_unbroken(chain: list[Change]) -> bool:
    return all(same(x.new, y.old) or same_file(x.new, y.old) for x, y in pairwise(chain))


def lost_folders(renames: Mapping[str, str], history: FileHistory) -> Iterator[tuple[str, State]]:
    """The ignored folders that these files need again. Each takes its mode from the one that took its place."""
    for old, new in renames.items():
        while (old := os.path.dirname(old)) in history.chains and not os.path.lexists(old):
            new = os.path.dirname(new)
            if history.chains[old][0].old.kind == "ignored":
                yield old, states.look(new)


def unlisted_entries(history: FileHistory, going: Collection[str], coming: Collection[str]) -> dict[str, str]:
    """What no snapshot lists, like `.git` and `node_modules`, in renamed folders: from its old path to its present."""
    found: dict[str, str] = {}
    for step in history.steps:
        names: dict[str, set[str]] = defaultdict(set)
        for path in step.changes:
            names[os.path.dirname(path)].add(os.path.basename(path))
        olds: dict[frozenset[str], list[str]] = defaultdict(list)
        for folder in filter(coming.__contains__, names):
            olds[frozenset(names[folder])].append(folder)
        for folder in filter(going.__contains__, names):
            if len(alike := olds[frozenset(names[folder])]) == 1:
                with suppress(OSError):
                    unlisted = (x for x in os.listdir(folder) if x == ".git" or is_regenerable(f"{folder}/{x}"))
                    found |= {f"{alike[0]}/{x}": f"{folder}/{x}" for x in unlisted if x not in names[folder]}
    return found


def with_other_names(history: FileHistory, chosen: set[str]) -> set[str]:
    """Adds the other end of each rename, unless that has further changes which may be someone else's."""
    others: dict[str, list[str]] = defaultdict(list)
    for step in history.steps:
        files = _moved_files(step.changes)
        for old, new in (*files.items(), *_moved_folders(step.changes, files)):
            others[old].append(new)
            others[new].append(old)
    found, waiting = set(chosen), list(chosen)
    while waiting:
        for path in others[waiting.pop()]:
            if path not in found and (len(chain := history.chains[path]) == 1 or is_certain(chain)):
                found.add(path)
                waiting.append(path)
    return found


def _moved_files(changes: Mapping[str, Change]) -> dict[str, str]:
    """Pairs what went with what came by content. The ends of their paths tell equal files apart."""
    went = {path: x.old for path, x in changes.items() if x.old.kind in ("file", "link") and x.new == ABSENT}
    came = {path: x.new for path, x in changes.items() if x.new.kind in ("file", "link")}
    found = {}
    for depth in range(max((path.count("/") for path in went), default=-1), -1, -1):
        alike: dict[tuple[State, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, paths in enumerate((went, came)):
            for path, state in paths.items():
                if depth or state.digest != EMPTY_DIGEST:
                    alike[state, "/".join(path.split("/")[-depth:]) if depth else ""][side].append(path)
        for olds, news in alike.values():
            if len(olds) == len(news) == 1:
                found[olds[0]] = news[0]
                del went[olds[0]], came[news[0]]
    return found


def _moved_folders(changes: Mapping[str, Change], files: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The folders that went along with these files, empty ones included."""
    places = {}
    for old, new in files.items():
        while os.path.basename(old) == os.path.basename(new):
            old, new = os.path.dirname(old), os.path.dirname(new)
            places[old] = new
    for path, change in changes.items():
        if change.old.kind == "folder" and change.new == ABSENT:
            above = path
            while above not in places and above != "/":
                above = os.path.dirname(above)
            twin = places.get(above, above) + path.removeprefix(above)
            if twin in changes and changes[twin].old == ABSENT and changes[twin].new.kind == "folder":
                yield path, twin
