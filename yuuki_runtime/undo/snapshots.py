"""Keeps a workspace's snapshot in the store, and tells from it what a command changed."""

import heapq
import logging
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, starmap
from pathlib import PurePath
from typing import NamedTuple
from weakref import WeakKeyDictionary

import anyio
from anyio import from_thread, to_thread
from msgspec.structs import replace

from yuuki_runtime.config.sealing import unsealed
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.sandbox.survey import settled_version
from yuuki_runtime.store import snapshots, undo
from yuuki_runtime.store.database import Database
from yuuki_runtime.store.snapshots import FolderRow, OutdatedError
from yuuki_runtime.store.undo import Change, State, UndoStep, UndoUpdate
from yuuki_runtime.system.coverage import (
    MAX_COPIED_BYTES,
    MAX_FILE_BYTES,
    MAX_IGNORED_BYTES,
    MAX_IGNORED_FILE_BYTES,
    MAX_IGNORED_FILES,
    MAX_SPARES,
)
from yuuki_runtime.system.places import Places
from yuuki_runtime.system.rescue import identity_of, packed
from yuuki_runtime.system.tracing import status_of
from yuuki_runtime.undo import contents, states, tracked
from yuuki_runtime.undo.proof import Proof
from yuuki_runtime.undo.spares import Spares, Uncopied
from yuuki_runtime.undo.states import ABSENT, UNSURE, Contents, stamp_of
from yuuki_runtime.undo.survey import IGNORED, Entries, ListedFolder, Look, PathEntry, WorkspaceSurvey, pack, unpack

FAILURES = (OSError, YuukiError)
# Before a command outside git, where every file needs a copy and the command waits for them.
MAX_PLAIN_BYTES = 64 * MIB
MAX_PLAIN_FILES = 10_000
# Other sessions' commits, and a cancel, wait for one transaction.
BATCH_BYTES, BATCH_PATHS = 2 * MIB, 1000
# Each has its rows in memory and its folders watched.
REMEMBERED_WORKSPACES = 8


class _Shared:
    """A workspace's snapshot in this process. It is stored under `name`, where the workspace was before any move."""

    def __init__(self, name: str, workspace: str) -> None:
        self.name = name
        self.survey = WorkspaceSurvey(workspace)
        self.version: bytes | None = None
        self.lock = anyio.Lock(fast_acquire=True)
        # By folder, the files without a copy. Only the folders in `unsearched` have to be looked at again.
        self.uncopied: dict[bytes, list[Uncopied]] = {}
        # The identities of them all, where `uncopied` has only the largest.
        self.identities: dict[bytes, bytes] = {}
        self.unsearched: set[bytes] = set()
        self.largest: list[Uncopied] = []
        # Those of them that git tracks, and what that was asked for.
        self.in_git: tuple[object, set[bytes]] = None, set()

    def search(self, places: Places) -> None:
        changed = False
        for folder in self.unsearched:
            files = (
                Uncopied(x.size, self.survey.absolute(folder + name), x.identity, x.kind == "large")
                for name, x in unpack(self.survey.rows.get(folder)).items()
                if _lacks_copy(x) and x.size
            )
            wanted = [file for file in files if not places.is_secret(file.path)]
            found = heapq.nlargest(MAX_SPARES, wanted)
            changed |= found != self.uncopied.pop(folder, [])
            self.identities.pop(folder, None)
            if found:
                self.uncopied[folder] = found
                self.identities[folder] = b"".join(packed(file.identity) for file in wanted)
        self.unsearched.clear()
        if changed:
            self.largest = heapq.nlargest(MAX_SPARES, chain.from_iterable(self.uncopied.values()))


# They outlast runs and sessions, and go with their store.
_SHARED: WeakKeyDictionary[Database, Callable[[str, str], _Shared]] = WeakKeyDictionary()


class _Difference(NamedTuple):
    path: bytes
    old: PathEntry | None
    new: PathEntry | None
    # Whether it is an ignored file that can be brought back from a copy.
    ignored: bool = False


class _Batch:
    def __init__(self) -> None:
        self.update = UndoUpdate()
        self.copies: list[tuple[bytes, bytes]] = []
        self.rows: list[FolderRow] = []
        self.size = 0

    def is_full(self) -> bool:
        return self.size > BATCH_BYTES or len(self.copies) >= BATCH_PATHS


class Snapshots:
    def __init__(self, database: Database, session_id: str, places: Places, spares: Spares) -> None:
        self._database, self._session_id, self._places, self._spares = database, session_id, places, spares
        self._shared = _SHARED.setdefault(database, lru_cache(REMEMBERED_WORKSPACES)(_Shared))

    async def refresh(self, first: Sequence[str] = ()) -> None:
        """Before a command. What has changed since the last snapshot is not that command's doing.

        The command will remove or overwrite the paths in `first`, so those are copied whatever the budget.
        """
        shared = self._shared(self._places.workspace, self._places.workspace)
        async with shared.lock:
            while True:
                with suppress(OutdatedError):
                    version = await self._take(shared, first, after_command=False)
                    return await self._database.run(snapshots.hold, shared.name, version, self._session_id)

    async def uncopied(self) -> tuple[list[Uncopied], bytes]:
        """Of the files that the last snapshot has no copy of, but for secrets: the largest, and all identities."""
        shared = self._shared(self._places.workspace, self._places.workspace)
        async with shared.lock:
            if shared.unsearched:
                await to_thread.run_sync(shared.search, self._places)
            survey = shared.survey
            inner = {x.path: os.fsencode(x.path).removeprefix(survey.root) for x in shared.largest if x.in_git}
            if inner and shared.in_git[0] != (question := (survey.git_version, inner)):
                has_git = survey.rules.get(b"", (None,))[0] is not None
                found = await tracked.tracked_among(survey.workspace, [*inner.values()]) if has_git else ()
                shared.in_git = question, set(found)
            largest = [x._replace(in_git=inner.get(x.path) in shared.in_git[1]) for x in shared.largest]
            return largest, b"".join(shared.identities.values())

    async def settle(self, step: UndoStep, proof: Proof | None = None) -> None:
        """After a command: store what it changed, or that this is not known."""
        gap, shared = None, self._shared(step.workspace, self._places.workspace)
        try:
            async with shared.lock:
                await self._save_changes(shared.survey, await self._differences(shared), step, proof)
        except FAILURES as error:
            logging.warning("No snapshot of %s after a command: %r", self._places.workspace, error)
            gap = "no_snapshot"
        with anyio.CancelScope(shield=True):
            await self._database.run(undo.close_step, self._session_id, step.pos, gap)
            await self._database.run(snapshots.release, self._session_id)

    async def _take(self, shared: _Shared, first: Sequence[str], *, after_command: bool) -> bytes:
        """Brings the stored snapshot up to date, and returns its version. Raises `OutdatedError`."""
        try:
            return await self._update(shared, first, after_command=after_command)
        except BaseException:
            # Its events are used up, so the next look has to read every folder.
            shared.survey.rules.clear()
            raise

    async def _update(self, shared: _Shared, first: Sequence[str], *, after_command: bool) -> bytes:
        survey = shared.survey
        if stored := await self._database.run(snapshots.load, shared.name, shared.version):
            version, rows = stored
            differing = {folder for folder, _ in rows.items() ^ survey.rows.items()}
            shared.version, survey.rows = version, rows
            survey.stale |= differing
            shared.unsearched |= differing
            if not rows:
                survey.doubt_git()
        assert shared.version is not None
        look = Look(survey, self._places, first, after_command=after_command)
        await look.take()
        batches = _Copier(survey, self._places, look, after_command=after_command).batches()
        while (look.found or look.gone) and (batch := await to_thread.run_sync(next, batches, None)):
            # What is in memory has to stay the same as what is stored.
            with anyio.CancelScope(shield=True):
                if batch.copies:
                    await self._database.run(snapshots.keep_copies, shared.name, batch.copies, self._session_id)
                    await contents.save(self._database, self._session_id, 0, batch.update)
                shared.version = await self._database.run(
                    snapshots.write, shared.name, shared.version, batch.rows, self._session_id
                )
            for folder, entries, _ in batch.rows:
                shared.unsearched.add(folder)
                if entries:
                    survey.rows[folder] = entries
                else:
                    survey.rows.pop(folder, None)
        survey.stale.clear()
        if look.asked_git:
            survey.git_version = look.git_version
        return shared.version

    async def _differences(self, shared: _Shared) -> list[_Difference]:
        while True:
            with suppress(OutdatedError):
                await self._take(shared, (), after_command=True)
                break
        rows = shared.survey.rows
        if (held := await self._database.run(snapshots.held, self._session_id)) is not None:
            return await to_thread.run_sync(
                lambda: _compared({x: unpack(row) for x, row in held.items()}, rows, self._spares)
            )
        if not (files := await self._database.run(snapshots.of_format_7, self._session_id)):
            raise OSError("the snapshot before the command is no longer kept")
        before: dict[bytes, Entries] = {folder: {} for folder in rows}
        for path, state, stamp, identity in files:
            folder, slash, name = path.rpartition(b"/")
            entry = PathEntry(state.kind, state.mode, stamp, identity, 0, state.digest)
            before.setdefault(folder + slash, {})[name] = entry
        # That format had regenerable paths, and nothing inside an ignored folder.
        found = _compared(before, rows, self._spares)
        return [x for x in found if not (x.new and x.new.kind in IGNORED) and (x.new or not self._status(x.path))]

    async def _save_changes(
        self, survey: WorkspaceSurvey, differences: list[_Difference], step: UndoStep, proof: Proof | None
    ) -> None:
        def states_of(some: list[_Difference], blobs: dict[bytes, bytes], keep: Contents) -> list[tuple[State, State]]:
            def state(path: bytes, entry: PathEntry | None) -> State:
                if (
                    entry
                    and entry.kind == "blob"
                    and self._places.is_secret(survey.absolute(path), blobs.get(entry.digest))
                ):
                    return states.stamped("secret", entry.stamp, entry.identity)
                return _state(entry, blobs, keep)

            return [(state(path, old), state(path, new)) for path, old, new, _ in some]

        def judged(some: list[_Difference], pairs: list[tuple[State, State]]) -> UndoUpdate:
            update = UndoUpdate()
            for (path, _, after, ignored), (old, new) in zip(some, pairs, strict=True):
                if old != new:
                    status = self._status(path) if after else None
                    certain = not proof or proof.is_certain(path, old, new, status)
                    foreign = bool(proof and proof.is_foreign(path))
                    unsure = status and step.alive and _since(status, step.alive) and new.kind != "ignored"
                    update.changes.append(Change(path, old, UNSURE if unsure else new, certain, foreign, ignored))
            return update

        database, session_id = self._database, self._session_id
        for some in _in_batches(differences):
            names = [entry.digest for each in some for entry in each[1:3] if entry and entry.kind == "blob"]
            blobs, fetched = await tracked.read_blobs(survey.workspace, names) if names else {}, UndoUpdate()
            pairs = await to_thread.run_sync(states_of, some, blobs, fetched.contents)
            # The proof may read them.
            if fetched.contents:
                # The contents that replaced them are saved already, so those are the bases.
                fetched.earlier = {old.digest: new.digest for old, new in pairs if new.digest not in fetched.contents}
                kept = await to_thread.run_sync(list, starmap(states.stored_name, fetched.contents.items()))
                await database.run(snapshots.keep_fetched, session_id, kept)
                await contents.save(database, session_id, step.pos, fetched)
            await contents.save(database, session_id, step.pos, await to_thread.run_sync(judged, some, pairs))

    def _status(self, path: bytes) -> os.stat_result | None:
        return status_of(os.path.join(self._places.workspace, os.fsdecode(path)))


class _Copier:
    """Gives entries to the files that a look has found new or changed. It belongs on a thread."""

    def __init__(self, survey: WorkspaceSurvey, places: Places, look: Look, *, after_command: bool) -> None:
        self._survey, self._places, self._look = survey, places, look
        self._plain = not after_command and survey.rules[b""].repository is None

    def batches(self) -> Iterator[_Batch]:
        withheld, ignored, batch = self._withheld(), self._ignored_with_room(), _Batch()
        # A row goes before the one that leads to it does, so an interruption leaves none that is out of reach.
        batch.rows += (FolderRow(folder, b"", []) for folder in reversed(self._look.gone))
        for folder in self._look.found:
            for name, status in folder.unread.items():
                from_thread.check_cancelled()
                folder.entries[name] = self._entry(folder, name, status, withheld.get(folder.path + name), batch)
                if batch.is_full():
                    yield batch
                    batch = _Batch()
            for name in ignored.get(folder.path, ()):
                from_thread.check_cancelled()
                folder.entries[name] = self._ignored_entry(folder, name, batch)
                if batch.is_full():
                    yield batch
                    batch = _Batch()
            old, new = folder.old.get(b".gitignore"), folder.entries.get(b".gitignore")
            if (old and old.digest) != (new and new.digest):
                self._survey.doubt_git()
            copies = [entry.digest for entry in folder.entries.values() if entry.digest and entry.kind != "blob"]
            batch.rows.append(row := FolderRow(folder.path, pack(folder.entries), copies))
            batch.size += len(row.entries)
            if batch.is_full():
                yield batch
                batch = _Batch()
        yield batch

    def _entry(
        self, folder: ListedFolder, name: bytes, status: os.stat_result, why_not: str | None, batch: _Batch
    ) -> PathEntry:
        survey, stamp, identity = self._survey, stamp_of(status), identity_of(status)
        if why_not:
            return PathEntry(why_not, status.st_mode, stamp, identity, status.st_size)
        settled, copy = settled_version(status), Contents()
        state = states.read(survey.absolute(folder.path + name), status, copy)
        if not copy:
            return PathEntry(state.kind, status.st_mode, stamp, identity, status.st_size)
        # It is copied again each time, so that the copy never needs a secret that has since been replaced.
        if masked := copy[state.digest].startswith(undo.MASKED):
            assert survey.changes
            survey.changes.again(survey.absolute(folder.path))
        old, stored = folder.old.get(name), states.stored_name(state.digest, copy[state.digest])
        if masked or not old or old.digest != stored:
            batch.update.contents |= copy
            batch.copies.append((folder.path, stored))
            batch.size += len(copy[state.digest])
            if old and old.digest and old.kind in ("file", "ignored"):
                batch.update.earlier[state.digest] = old.digest
        stamp = stamp if settled and not masked else 0
        return PathEntry(state.kind, status.st_mode, stamp, identity, status.st_size, stored)

    def _ignored_entry(self, folder: ListedFolder, name: bytes, batch: _Batch) -> PathEntry:
        listed, path = folder.entries[name], self._survey.absolute(folder.path + name)
        if not (status := status_of(path)) or stamp_of(status) != listed.stamp or self._places.is_secret(path):
            return listed
        entry = self._entry(folder, name, status, None, batch)
        return replace(entry, kind="ignored") if entry.kind == "file" else listed

    def _ignored_with_room(self) -> dict[bytes, list[bytes]]:
        """The new and changed ones that get a copy, by folder. A log would need one at almost every command."""
        wanted = sorted(
            (entry.size, folder.path, name)
            for folder in self._look.found
            for name, entry in folder.entries.items()
            if entry.kind == "ignored"
            and entry != folder.old.get(name)
            and stat.S_ISREG(entry.mode)
            and entry.size <= MAX_IGNORED_FILE_BYTES
            and not name.endswith(b".log")
        )
        found: dict[bytes, list[bytes]] = {}
        budget = MAX_IGNORED_BYTES
        for size, path, name in wanted[:MAX_IGNORED_FILES]:
            if (budget := budget - size) >= 0:
                found.setdefault(path, []).append(name)
        return found

    def _withheld(self) -> dict[bytes, str]:
        """The files that are not copied, and why."""
        found, wanted = self._renamed(), []
        for folder in self._look.found:
            for name, status in folder.unread.items():
                path, old = folder.path + name, folder.old.get(name)
                if (old and old.kind == "secret") or self._places.is_secret(self._survey.absolute(path)):
                    found[path] = "secret"
                elif path not in found and status.st_size <= MAX_FILE_BYTES and not self._look.is_first(path):
                    wanted.append((status.st_size, path))
        budget, files = (MAX_PLAIN_BYTES, MAX_PLAIN_FILES) if self._plain else (MAX_COPIED_BYTES, len(wanted))
        for number, (size, path) in enumerate(sorted(wanted)):
            if (budget := budget - size) < 0 or number >= files:
                found[path] = "large"
        return found

    def _renamed(self) -> dict[bytes, str]:
        """Under a new name a secret is still one, and an ignored file is still the only copy."""
        survey, folders = self._survey, self._look.found
        if not any(folder.unread for folder in folders):
            return {}
        vanished = [(x.path + name, x.old[name]) for x in folders for name in x.old.keys() - {*x.entries, *x.unread}]
        vanished += ((x + name, old) for x in self._look.gone for name, old in unpack(survey.rows.get(x)).items())
        kinds: dict[int, str] = {}
        for path, old in vanished:
            if old.kind == "secret" or (old.kind == "blob" and self._places.is_secret(survey.absolute(path))):
                kinds[old.identity] = "secret"
            elif old.kind in ("ignored", "unlisted"):
                kinds[old.identity] = "ignored"
        found: dict[bytes, str] = {}
        moved: tuple[bytes, ...] = ()
        for folder in folders if kinds else ():
            with suppress(OSError):
                if os.lstat(survey.root + folder.path).st_ino in kinds:
                    moved += (folder.path,)
            for name, status in folder.unread.items():
                if kind := kinds.get(identity_of(status)) or (folder.path.startswith(moved) and "ignored"):
                    found[folder.path + name] = kind
        if "ignored" in found.values():
            survey.doubt_git()
        return found


def _compared(before: dict[bytes, Entries], rows: dict[bytes, bytes], spares: Spares) -> list[_Difference]:
    """The paths that may differ. One whose stamp has stayed does not, even if it is now kept in another way."""
    found = []
    for folder, then in before.items():
        now = unpack(rows.get(folder))
        for name in then.keys() | now.keys():
            old, new = (x if x and x.kind != "skipped" else None for x in (then.get(name), now.get(name)))
            if old != new and not (old and new and _is_unchanged(old, new)):
                found.append(_Difference(folder + name, old, new))
    arrived = {each.new.identity for each in found if each.new}
    found = [_with_ignored_copies(each, arrived) for each in found]
    # Those files need their folders back.
    gone = (x for x in found if x.old and _lacks_copy(x.old) and x.old.identity not in arrived)
    saved = [x for x in found if x.ignored] + [x for x in gone if x.old and spares.has(packed(x.old.identity))]
    needed = {os.fsencode(x) for each in saved for x in PurePath(os.fsdecode(each.path)).parents}
    return [
        x._replace(old=replace(x.old, kind="folder")) if x.old and not x.new and x.path in needed else x for x in found
    ]


def _lacks_copy(entry: PathEntry) -> bool:
    return entry.kind in ("ignored", "large") and stat.S_ISREG(entry.mode) and not entry.digest


def _is_unchanged(old: PathEntry, new: PathEntry) -> bool:
    """A hard link to a file without a copy moves its change time, and so its stamp."""
    if _lacks_copy(old):
        return (old.identity, old.mode) == (new.identity, new.mode)
    return bool(old.stamp) and old.stamp == new.stamp


def _with_ignored_copies(difference: _Difference, arrived: set[int]) -> _Difference:
    """An ignored file's copy is used once the file is destroyed. One that was only renamed is moved back."""
    path, old, new, _ = difference
    if not (old and old.kind == "ignored" and old.digest):
        return difference
    renamed = old.identity in arrived and not (new and new.identity == old.identity)
    if renamed or (new and not (new.kind == "ignored" and new.digest)):
        return difference
    return _Difference(path, replace(old, kind="file"), new and replace(new, kind="file"), ignored=True)


def _in_batches(differences: list[_Difference]) -> Iterator[list[_Difference]]:
    batch: list[_Difference] = []
    size = 0
    for each in differences:
        batch.append(each)
        size += sum(entry.size for entry in each[1:3] if entry and entry.kind == "blob")
        if size > BATCH_BYTES or len(batch) == BATCH_PATHS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _state(entry: PathEntry | None, blobs: dict[bytes, bytes], keep: Contents) -> State:
    """A content that only git has is added to `keep`."""
    if not entry:
        return ABSENT
    kind, digest = entry.kind, unsealed(entry.digest)
    if kind == "blob":
        if (data := blobs.get(digest)) is None or len(data) != entry.size:
            kind = "unreadable"
        else:
            kind, digest = "link" if stat.S_ISLNK(entry.mode) else "file", states.digest_of(data, keep)
    if kind in states.RESTORABLE:
        return State(kind, 0 if kind == "link" else stat.S_IMODE(entry.mode), digest)
    return states.stamped("ignored" if kind in IGNORED else kind, entry.stamp, entry.identity)


def _since(status: os.stat_result, moment: int) -> bool:
    """A folder's time also moves with its entries, so it says nothing."""
    return status.st_ctime_ns > moment and not stat.S_ISDIR(status.st_mode)
