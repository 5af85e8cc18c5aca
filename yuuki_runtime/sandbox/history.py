"""A backup of a repository's history, mostly hard links, from which what a command destroyed is put back.

A command has to be able to write where git stores its history, so the sandbox cannot make that read-only.

The backup lies in the git folder, so on the same disk, and commands see it read-only. It is locked while in use: one
that is not was left by a killed runtime, and is used up by whoever finds it. Everything here blocks.
"""

import fcntl
import os
import re
import threading
from collections.abc import Iterable
from contextlib import closing, suppress

from yuuki_runtime.sandbox.git_folder import (
    DROPPED_REF,
    Files,
    GitFolder,
    Inventory,
    branch_in,
    is_stored,
    is_valid_ref,
    keep_commits,
    packed_refs,
    ref_tips,
    reflog,
)
from yuuki_runtime.sandbox.repositories import Repository
from yuuki_runtime.sandbox.scratch import remove_tree
from yuuki_runtime.system.git import ask_git
from yuuki_runtime.system.stubs import lock

BACKUPS = "yuuki-kept"
RESTORED = "Git's data was damaged or lost history, and what was missing has been put back."
MAX_NAMED = 5


def recover(repository: Repository) -> list[str]:
    """Use up what killed runtimes have left. Returns sentences on what that did."""
    notes: list[str] = []
    with suppress(OSError):
        for name in os.listdir(parent := f"{repository.common}/{BACKUPS}"):
            with closing(GitFolder(f"{parent}/{name}")) as copy, closing(GitFolder(repository.common)) as git:
                if (held := lock(copy.path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                    try:
                        before, now = (Inventory(each, "[^/]+").take() for each in (copy, git))
                        notes += _Repair(git, copy, before, now).run(reflog(copy, "refs/stash"))
                        _discard(copy.path)
                    finally:
                        os.close(held)
    return notes


def _discard(path: str) -> None:
    # Half a copy must not be taken for a whole one, and without this it is none.
    with suppress(OSError):
        os.unlink(f"{path}/HEAD")
    remove_tree(path)
    with suppress(OSError):
        os.rmdir(os.path.dirname(path))


class HistoryBackup:
    """One session's. `begin` and `end` go around each command, and return sentences on what was saved."""

    def __init__(self, repository: Repository) -> None:
        self._git = GitFolder(repository.common)
        name, held = f"{BACKUPS}/{os.urandom(8).hex()}", None
        try:
            while held is None:
                with suppress(FileNotFoundError), self._git.entered(name, create=True):
                    held = lock(f"{repository.common}/{name}", fcntl.LOCK_EX)
            self._copy = GitFolder(f"{repository.common}/{name}")
        except OSError:
            self._git.close()
            raise
        self._held = held
        linked = repository.own != repository.common
        self._inventory = Inventory(self._git, re.escape(os.path.basename(repository.own)) if linked else "")
        self._files: Files = {}
        # Later ones are the session's own, which it will pop.
        self._stashes = reflog(self._git, "refs/stash")
        self._running = 0
        self._failed = False
        self._turn = threading.Lock()

    def begin(self) -> list[str]:
        with self._turn:
            # What has changed while no command ran is the user's doing.
            notes = self._catch_up(repair=self._running > 0 or self._failed)
            self._running += 1
            return notes

    def end(self) -> list[str]:
        with self._turn:
            self._running -= 1
            return self._catch_up(repair=True)

    def close(self) -> None:
        with self._turn:
            if not self._failed:
                _discard(self._copy.path)
            self._git.close()
            self._copy.close()
            os.close(self._held)

    def _catch_up(self, *, repair: bool) -> list[str]:
        self._failed = repair
        notes, now = list[str](), self._inventory.take()
        if repair and now != self._files:
            notes = _Repair(self._git, self._copy, self._files, now).run(self._stashes)
            now = self._inventory.take() if notes else now
        self._failed = False
        if now == self._files:
            return notes
        # A command that still runs may be halfway through destroying something.
        for name in () if self._running else self._files.keys() - now.keys():
            self._copy.remove(name)
            del self._files[name]
        for name in [name for name, version in now.items() if self._files.get(name) != version]:
            with suppress(FileNotFoundError, IsADirectoryError):
                # A write in place would reach a link too, so the small files are copied.
                self._copy.take(name, self._git, link=not _is_ref(name))
                self._files[name] = now[name]
        return notes


def _is_ref(name: str) -> bool:
    return name.startswith("refs/") or bool(re.fullmatch(r"(worktrees/[^/]+/)?HEAD|packed-refs", name))


class _Repair:
    def __init__(self, git: GitFolder, copy: GitFolder, before: Files, now: Files) -> None:
        self._git, self._copy, self._before, self._now = git, copy, before, now
        self._changed = [name for name, version in before.items() if now.get(name) != version]

    def run(self, stashes: list[str]) -> list[str]:
        if "HEAD" not in self._before or not self._changed:
            return []
        old, new = ref_tips(self._copy, self._before), ref_tips(self._git, self._now)
        labels = dict.fromkeys(reflog(self._copy, DROPPED_REF), "kept earlier") | dict.fromkeys(stashes, "stash")
        labels |= {value: name for name, value in old.items() if not name.startswith(("refs/stash", "refs/remotes/"))}
        notes: list[str] = []
        if spoiled := self._spoiled():
            for name in spoiled:
                self._git.take(name, self._copy, link=not _is_ref(name))
        if spoiled or self._is_broken(old, new) or self._lost_objects(labels):
            self._restore(old, new)
            notes.append(RESTORED)
        if dropped := self._unreachable({value: labels[value] for value in labels.keys() - new.values()}):
            keep_commits(self._git, dropped)
            names = ", ".join(list(dict.fromkeys(dropped.values()))[:MAX_NAMED])
            notes.append(f"Commits that nothing named any more ({names}) are kept in `git reflog {DROPPED_REF}`.")
        return notes

    def _spoiled(self) -> list[str]:
        def is_spoiled(name: str) -> bool:
            if is_stored(name):
                return not self._git.agrees(name, self._copy)
            if name == "packed-refs":
                return not self._git.read(name).startswith(b"# pack-refs") and not self._git.agrees(name, self._copy)
            return _is_ref(name) and not is_valid_ref(self._git.read(name)) and not self._git.agrees(name, self._copy)

        return [name for name in self._changed if name in self._now and is_spoiled(name)]

    def _is_broken(self, old: dict[str, str], new: dict[str, str]) -> bool:
        heads = [name for name in self._before if _is_ref(name) and not name.startswith("refs/")]
        branches = (branch_in(self._git.read(name)) for name in heads if name != "packed-refs")
        folders = (os.path.isdir(f"{self._git.path}/{name}") for name in ("refs", "objects"))
        gone = any(name not in self._now for name in heads) or not all(folders)
        return gone or any(branch in old and branch not in new for branch in branches)

    def _lost_objects(self, labels: dict[str, str]) -> bool:
        """Packing also makes files go, and loses nothing."""
        if not any(name.startswith("objects/") and name not in self._now for name in self._changed):
            return False
        logs = (name.removeprefix("logs/") for name in self._before if name.startswith("logs/"))
        wanted = {*labels, *(commit for name in logs for commit in reflog(self._copy, name))}
        walk = ("rev-list", "--objects", "--quiet", "--all", "--indexed-objects", "--stdin")
        return self._ask(walk, wanted) is None

    def _restore(self, old: dict[str, str], new: dict[str, str]) -> None:
        for name in "refs", "objects":
            with self._git.entered(name, create=True):
                pass
        # Objects first, so that no ref ever names what is not there.
        for name in sorted(self._changed, key=_is_ref):
            if name not in self._now and not name.startswith("refs/"):
                with suppress(FileNotFoundError, IsADirectoryError):
                    self._git.take(name, self._copy, link=not _is_ref(name))
        stale = packed_refs(self._copy.read("packed-refs"))
        for name, value in old.items():
            present = new.get(name) if "packed-refs" in self._now else new.get(name, stale.get(name))
            if present != value and present in (None, stale.get(name)):
                with suppress(IsADirectoryError):
                    self._git.write(name, f"{value}\n".encode())

    def _ask(self, words: Iterable[str], lines: Iterable[str]) -> str | None:
        # Left to search, git would pass over a damaged folder and answer for a repository above it.
        return ask_git(self._git.path, "--git-dir=.", *words, lines=lines)

    def _unreachable(self, labels: dict[str, str]) -> dict[str, str]:
        walk = ("rev-list", "--ignore-missing", "--parents", "--stdin", "--not", "--all", "--reflog")
        listing = self._ask(walk, labels) if labels else None
        rows = [line.split() for line in (listing or "").splitlines()]
        parents = {parent for row in rows for parent in row[1:]}
        return {row[0]: labels.get(row[0], "a tag") for row in rows if row[0] not in parents}
